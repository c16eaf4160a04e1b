#include "control/service/foreign/works.hpp"

#include "base/error.hpp"
#include "control/service/foreign/lenient.hpp"

namespace weft::control {

NLOHMANN_JSON_SERIALIZE_ENUM(Work::State, {{Work::State::sent, "sent"},
                                           {Work::State::made, "made"},
                                           {Work::State::doomed, "doomed"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Peer::Place, path, manager, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Work, source, place, state, seen, watched_until, needs, notes)

namespace {

using Clock = std::chrono::steady_clock;
using Presence = Peer::Presence;
using State = Work::State;

/// How long a create that had no answer is watched for.
constexpr std::int64_t watch_seconds = 600;
constexpr unsigned failures_to_warn_at = 3;

std::int64_t unix_time() { return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()); }

}  // namespace

Works::Works(Loop& loop, Store& store, Journal& journal, Atlas& atlas, const StockList& list,
             const std::string& service_id)
    : loop_(loop),
      journal_(journal),
      atlas_(atlas),
      list_(list),
      prefix_("weft-" + service_id.substr(0, 8) + '-') {
  for (const auto& [path, document] : store.load(Store::Kind::work)) {
    Work& work = works_[path] = parse_object(document).get<Work>();
    // Whoever asked for a forwarded one was told nothing, and so takes it for not made.
    if (work.state == State::sent || work.notes.contains("Forwarded")) work.state = State::doomed;
  }
}

Work* Works::find(const std::string& path) {
  const auto found = works_.find(path);
  return found == works_.end() ? nullptr : &found->second;
}

bool Works::is_own(const Source& source, const std::string& theirs) const {
  // A stock server goes on listing what is deleted. Anywhere else, a stray of this service's is to be seen
  // and counted.
  if (source.dialect == Dialect::stock_server && theirs.find('/' + prefix_) != std::string::npos) return true;
  return std::any_of(works_.begin(), works_.end(), [&](const auto& entry) {
    return entry.second.source == source.id && uri::within(theirs, entry.second.place.path);
  });
}

Json Works::for_source(const Source& source, Json body) const {
  return Atlas::relinked(std::move(body), [&](const std::string& path) {
    const auto work = works_.find(path);
    return work != works_.end() && work->second.source == source.id ? work->second.place.path
                                                                    : Atlas::theirs(source, path);
  });
}

void Works::create(const std::string& path, const Json& body, Work work, const Made& done) {
  const std::string parent = uri::parent(uri::parent(path));
  const Source* const source = atlas_.owner(parent);
  if (source == nullptr || !source->agent->up())
    base::fail(Errc::service_unavailable, "the agent of {} does not answer; start it again", parent);
  if (works_.contains(path))
    base::fail(Errc::busy, "an earlier create of {} is not settled yet; choose another Id", path);
  work.source = source->id;
  work.place = {Atlas::theirs(*source, path), Peer::manager_of(atlas_.read(parent))};
  work.watched_until = unix_time() + watch_seconds;
  work.busy = true;
  const Peer::Place place = (works_[path] = std::move(work)).place;
  save(path);
  try {
    journal_.commit();
  } catch (const Error&) {
    forget(path);
    throw;
  }
  peer(*source).create(place, for_source(*source, body),
                       [this, path, done](Presence presence, const Json& made, const Answer& answer) {
                         created(path, presence, made, answer, done);
                       });
}

void Works::created(const std::string& path, Presence presence, const Json& made, const Answer& answer,
                    const Made& done) {
  Work* const work = find(path);
  if (work != nullptr) {
    work->busy = false;
    work->seen = presence == Presence::present;
    if (presence != Presence::unknown) work->watched_until = 0;
    if (work->seen && work->place.path != lenient::link(made)) relocate(*work, made);
    if (work->state == State::sent) work->state = work->seen ? State::made : State::doomed;
    save(path);
    if (work->state == State::made) return done(nullptr, made);
    presence == Presence::absent ? removed(path, true) : remove(path);
  }
  const std::string sentence =
      fmt::format("the agent of {} has not made {}: {}", uri::parent(uri::parent(path)),
                  uri::last_segment(path), reason_of(answer));
  done(std::make_exception_ptr(Error(
           presence == Presence::absent ? Errc::invalid_argument : Errc::service_unavailable, sentence)),
       {});
}

void Works::relocate(Work& work, const Json& made) {
  const std::string place = lenient::link(made);
  // Whatever had that path before is gone.
  for (const auto& [path, other] : std::map(works_)) {
    if (other.source == work.source && other.place.path == place && other.state == State::doomed)
      forget(path);
  }
  work.place = {place, work.place.manager, lenient::text(lenient::at(made, "/Name"))};
}

void Works::save(const std::string& path) { journal_.put(Store::Kind::work, path, to_text(works_.at(path))); }

void Works::doom(const std::string& path, const std::function<void(bool)>& done) {
  Work* const work = find(path);
  if (work == nullptr || work->absent) return loop_.post([done] { done(true); });
  work->state = State::doomed;
  work->waiters.push_back(done);
  save(path);
  loop_.post([this, path] { remove(path); });
}

void Works::forget(const std::string& path) {
  journal_.erase(Store::Kind::work, path);
  const auto gone = works_.extract(path);
  if (!gone) return;
  for (const auto& waiter : gone.mapped().waiters) loop_.post([waiter] { waiter(true); });
}

void Works::doubt(const Source& source, const std::string& theirs) const {
  for (const auto& [path, work] : works_) {
    if (work.source == source.id && work.place.path == theirs && work.state == State::made)
      return source.agent->take_down("it has removed " + path);
  }
}

void Works::settle() {
  for (auto& [path, work] : works_) {
    if (work.state == State::doomed && Clock::now() >= work.next_try)
      loop_.post([this, due = path] { remove(due); });
  }
}

bool Works::is_needed(const std::string& path) const {
  return std::any_of(works_.begin(), works_.end(), [&](const auto& entry) {
    const Work& other = entry.second;
    return !other.absent && std::find(other.needs.begin(), other.needs.end(), path) != other.needs.end();
  });
}

void Works::remove(const std::string& path) {
  Work* const work = find(path);
  if (work == nullptr || work->state != State::doomed || work->busy || is_needed(path)) return;
  Source* const source = atlas_.find(work->source);
  if (source == nullptr) return forget(path);
  // What bears a client's Id or Name may be older than the request. So it is shown, for the client to judge.
  const bool anyones = work->notes.contains("Forwarded") && !work->seen;
  if (anyones) source->crawled = {};
  if (anyones && work->notes.at("Forwarded") == "ClientsId") return forget(path);
  try {
    // Or a restart could bring back a lease whose memory is gone.
    journal_.commit();
  } catch (const Error&) {
    return removed(path, false);
  }
  work->busy = true;
  const Peer::Found finish = [this, path](Presence presence, const Json&) {
    removed(path, presence == Presence::absent);
  };
  const Peer agent = peer(*source);
  if (work->seen || anyones) return agent.erase(work->place, finish);
  agent.find_named(uri::parent(work->place.path), uri::last_segment(path),
                   [=, place = work->place](Presence presence, const Json& link) {
                     if (presence == Presence::unknown) return finish(presence, {});
                     agent.erase(
                         {presence == Presence::present ? lenient::link(link) : place.path, place.manager},
                         finish);
                   });
}

void Works::removed(const std::string& path, bool gone) {
  Work* const work = find(path);
  if (work == nullptr) return;
  work->busy = false;
  work->absent |= gone;
  work->next_try = Clock::now() + std::chrono::seconds(1U << std::min(work->failures++, 5U)) / 2;
  if (!work->absent && work->failures == failures_to_warn_at) {
    base::log(base::LogLevel::warning,
              "cannot make sure that {} is deleted, and will go on trying; if a stock server has it, list "
              "its agents under `sunfish` too",
              path);
  }
  for (const auto& waiter : std::exchange(work->waiters, {})) loop_.post([waiter, gone] { waiter(gone); });
  const std::vector<std::string> needs = work->needs;
  if (gone && unix_time() >= work->watched_until) forget(path);
  // Whoever waits for what this needs would otherwise wait for as long as this cannot be deleted.
  for (const std::string& needed : needs) {
    if (gone) {
      remove(needed);
    } else if (Work* const held = find(needed)) {
      for (const auto& waiter : std::exchange(held->waiters, {})) loop_.post([waiter] { waiter(false); });
    }
  }
}

}  // namespace weft::control
