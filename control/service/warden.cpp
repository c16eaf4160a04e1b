#include "control/service/warden.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;

// How often it asks after every mirror, and after the copies that are under way.
constexpr auto survey_period = AgentLink::witness_period;
constexpr auto copying_period = 10ms;
// Beyond an agent's time-out: for a server to drain its feeds, or to outwait its primary.
constexpr auto time_to_change_roles = 1500ms;

}  // namespace

void Warden::start() {
  loop_.after(under_way_.empty() && waiters_.empty() ? survey_period : copying_period, [this] {
    start();
    tick();
  });
}

void Warden::tick() {
  const bool surveys = Clock::now() >= next_survey_;
  if (surveys) survey();
  std::set<std::shared_ptr<AgentLink>> agents;
  for (const std::string& id : std::set(surveys ? estate_.tended() : under_way_)) {
    review(id);
    const Chunk* const region = estate_.ledger().find(id);
    if (region == nullptr) continue;
    agents.insert(estate_.home_of(*region).agent);
    for (const std::string& follower : surveys ? region->followers : std::set<std::string>())
      agents.insert(estate_.home_of(*estate_.ledger().find(follower)).agent);
  }
  for (const auto& agent : agents) {
    if (agent->up() && agent->checkers.empty()) estate_.check(agent);
  }
  start_copies();
  wake();
}

// Mirrors that are down to one copy come first.
void Warden::survey() {
  next_survey_ = Clock::now() + survey_period - copying_period;
  Ledger& ledger = estate_.ledger();
  const auto is_gone = [&](const auto& entry) { return ledger.find(entry.first) == nullptr; };
  std::erase_if(intakes_, is_gone);
  std::erase_if(setbacks_,
                [&](const auto& entry) { return is_gone(entry) || !needs_copy(*ledger.find(entry.first)); });
  std::erase_if(handed_over_, [&](const std::string& id) { return !estate_.tended().contains(id); });

  backlog_.clear();
  for (const std::string& id : estate_.tended()) {
    const Chunk& region = *ledger.find(id);
    if (region.copies > 1 && needs_copy(region))
      region.followers.empty() ? backlog_.push_front(id) : backlog_.push_back(id);
  }
  if (std::ranges::none_of(ledger.pools(), [](const auto& entry) {
        return entry.second.is_leaving() && entry.second.used_bytes != 0;
      }))
    return;
  for (const auto& [id, chunk] : ledger.chunks()) {
    if (chunk.copies == 1 && needs_copy(chunk)) backlog_.push_back(id);
  }
}

void Warden::start_copies() {
  std::erase_if(under_way_, [this](const std::string& id) { return !is_under_way(id); });
  for (; !backlog_.empty() && under_way_.size() < max_copies_under_way; backlog_.pop_front()) {
    Chunk* const region = estate_.ledger().find(backlog_.front());
    const auto setback = setbacks_.find(backlog_.front());
    if (region != nullptr && region->state == Chunk::State::live && region->settled && needs_copy(*region) &&
        !busy_.contains(region->id) && estate_.home_of(*region).agent->up() &&
        (setback == setbacks_.end() || Clock::now() >= setback->second.next_try)) {
      add_copy(*region);
    }
  }
}

bool Warden::is_under_way(const std::string& id) {
  const Chunk* const region = estate_.ledger().find(id);
  return region != nullptr && estate_.home_of(*region).agent->up() &&
         std::ranges::any_of(region->followers, [&](const std::string& follower) {
           return region->copies == 1 || !estate_.ledger().find(follower)->whole ||
                  region->followers.size() > 1;
         });
}

const char* Warden::pin_of(const Chunk& region) {
  const Pool& pool = estate_.pool_of(region);
  if (pool.foreign) return "it is in another vendor's pool, which has no server to copy it";
  if (pool.block) return "it is a block region";
  if (region.mappable) return "it was asked for as mappable";
  const auto stays = [&](const std::string& id) { return estate_.leases().find(id)->stays; };
  return std::ranges::any_of(region.leases, stays) ? "a holder has a pointer to it, or has made a ticket"
                                                   : nullptr;
}

std::string Warden::obstacle_of(const Chunk& region) {
  if (const char* const pin = pin_of(region)) return pin;
  if (estate_.home_of(region).agent->failed()) return "the agent of " + region.pool + " does not answer";
  const auto setback = setbacks_.find(region.id);
  return setback != setbacks_.end() && setback->second.next_try != Clock::time_point() && needs_copy(region)
             ? setback->second.text
             : "";
}

bool Warden::should_leave(const Chunk& region) {
  return estate_.pool_of(region).is_leaving() && pin_of(region) == nullptr;
}

bool Warden::needs_copy(const Chunk& region) {
  if (region.state == Chunk::State::ended || !region.primary.empty()) return false;
  if (region.copies == 1)
    return region.state == Chunk::State::live && region.followers.empty() && should_leave(region);
  return std::ranges::none_of(region.followers,
                              [&](const std::string& id) { return is_good(*estate_.ledger().find(id)); });
}

void Warden::tend(const std::string& region, const Loop::Task& then) {
  waiters_.push_back(then);
  review(region);
}

void Warden::wake() {
  for (Loop::Task& waiter : std::exchange(waiters_, {})) loop_.post(std::move(waiter));
}

void Warden::establish(Chunk& region, const std::function<void(std::exception_ptr)>& done) {
  const auto setback = setbacks_.find(region.id);
  if (setback != setbacks_.end() && setback->second.next_try != Clock::time_point())
    return done(setback->second.error);
  if (region.settled && region.ordered && estate_.whole_follower(region) != nullptr) return done(nullptr);
  if (region.followers.empty() && !busy_.contains(region.id)) add_copy(region);
  tend(region.id, [this, id = region.id, done] {
    Chunk* const still = estate_.ledger().find(id);
    if (still != nullptr && still->state == Chunk::State::pending && estate_.home_of(*still).agent->up())
      return establish(*still, done);
    done(std::make_exception_ptr(Error(Errc::peer_lost, "an agent has failed")));
  });
}

void Warden::review(const std::string& id) {
  if (!estate_.tended().contains(id) || busy_.contains(id)) return;
  Chunk& region = *estate_.ledger().find(id);
  if (!estate_.home_of(region).agent->up()) return estate_.fail_over(region);
  review_copies(region);

  const bool handed = !region.ordered && estate_.whole_follower(region) != nullptr;
  const bool ordered = region.copies > 1 || (!region.followers.empty() && !handed);
  if (std::exchange(region.ordered, ordered) != ordered) estate_.unsettle(region);
  if (!region.settled) return lead(region);
  if (region.state != Chunk::State::live || !should_leave(region)) return;
  if (const Chunk* const heir =
          estate_.whole_follower(region, [this](const Chunk& follower) { return is_good(follower); }))
    hand_over(region, *heir);
}

// What a region that is no mirror has just left behind stays until its new server has agreed to lead.
void Warden::review_copies(Chunk& region) {
  const bool replaced =
      estate_.whole_follower(region, [this](const Chunk& follower) { return is_good(follower); }) != nullptr;
  for (const std::string& id : std::set(region.followers)) {
    Chunk& follower = *estate_.ledger().find(id);
    const bool unwanted = region.copies > 1 ? !is_good(follower) && (replaced || !follower.whole)
                                            : (region.ordered || !follower.whole) &&
                                                  (!is_good(follower) || !should_leave(region));
    const AgentLink& agent = *estate_.home_of(follower).agent;
    if (follower.broken ||
        (follower.whole ? agent.is_lost_beside(*estate_.home_of(region).agent) : agent.failed())) {
      if (!follower.whole)
        note_setback(region,
                     Error(Errc::peer_lost, fmt::format("its server cannot copy it to {}", follower.pool)),
                     follower.pool);
      estate_.give_up(follower);
    } else if (unwanted) {
      estate_.end(follower, ending::released);
    }
  }
}

void Warden::add_copy(Chunk& region) {
  Chunk* follower = nullptr;
  try {
    const auto setback = setbacks_.find(region.id);
    follower = &estate_.add_follower(
        region, setback != setbacks_.end() ? setback->second.tried : std::set<std::string>());
  } catch (const Error& error) {
    return note_setback(region, error);
  }
  if (setbacks_.contains(region.id)) setbacks_.at(region.id).next_try = {};
  under_way_.insert(region.id);
  estate_.venture(*follower);
  // Null unless it has obeyed.
  const auto follower_after = [this, id = follower->id](Chunk& same, const Answer& answer) -> Chunk* {
    Chunk* const made = same.followers.contains(id) ? estate_.ledger().find(id) : nullptr;
    if (made == nullptr || answer.ok()) return made;
    note_setback(same, error_of(answer, "the agent of " + made->pool), made->pool);
    estate_.end(*made, ending::lost);
    return nullptr;
  };
  order(region, *follower, estate_.chunk_call(*follower, ""), [=, this](Chunk& same, const Answer& created) {
    const Chunk* const made = follower_after(same, created);
    if (made == nullptr) return;
    order(same, *made, action(*made, "Follow", Json::object()),
          [=, this](Chunk& primary, const Answer& answer) {
            Chunk* const ready = follower_after(primary, answer);
            if (ready == nullptr) return;
            intakes_[ready->id] = Fields(parse_object(answer.body)).text("Descriptor");
            ready->state = Chunk::State::live;
            ready->tentative = false;
            primary.settled = false;
            // Nobody has written to a region that is not yet leased.
            if (primary.state == Chunk::State::pending) estate_.accept(*ready);
          });
  });
}

void Warden::lead(Chunk& region) {
  Json terms = {{"Epoch", region.epoch},
                {"Ordering", region.copies > 1 ? "Mirrored"
                             : region.ordered  ? "Moving"
                                               : "None"},
                {"HandedOver", handed_over_.contains(region.id)},
                {"Followers", Json::array()}};
  for (const std::string& id : region.ordered ? region.followers : std::set<std::string>()) {
    Json& follower =
        terms["Followers"].emplace_back(Json{{"Id", id}, {"Whole", estate_.ledger().find(id)->whole}});
    if (const auto intake = intakes_.extract(id)) follower["Descriptor"] = intake.mapped();
  }
  if (estate_.pool_of(region).persistent && region.keep)
    terms.update({{"Name", region.name}, {"Tenant", region.tenant}, {"Request", region.request}});

  order(region, region, action(region, "Lead", std::move(terms)),
        [this, told = region.followers](Chunk& same, const Answer& answer) {
          handed_over_.erase(same.id);
          if (answer.failure == Answer::Failure::none && !answer.ok())
            estate_.home_of(same).agent->take_down(error_of(answer, "it").what());
          if (!answer.ok() || same.followers != told) return;
          for (const std::string& id : same.ordered ? std::set<std::string>() : told)
            estate_.end(*estate_.ledger().find(id), ending::released);
          estate_.settle(same);
        });
}

void Warden::hand_over(Chunk& region, const Chunk& heir) {
  estate_.unsettle(region);
  order(region, region, action(region, "Follow", Json::object()),
        [this, id = heir.id](Chunk& same, const Answer& answer) {
          if (!answer.ok() || !same.followers.contains(id) || pin_of(same) != nullptr) return;
          intakes_[same.id] = Fields(parse_object(answer.body)).text("Descriptor");
          handed_over_.insert(id);
          estate_.promote(same, *estate_.ledger().find(id));
          review(id);
        });
}

Call Warden::action(const Chunk& chunk, std::string_view name, Json terms) const {
  terms["Oem"] = weft_oem("MemoryChunks", {{"Generation", estate_.home_of(chunk).agent->generation()}});
  return {"POST", uri::action(estate_.path_of(chunk), name), to_text(terms), time_to_change_roles};
}

void Warden::order(const Chunk& region, const Chunk& at, const Call& call, const Obeyed& obeyed) {
  busy_.insert(region.id);
  const std::shared_ptr<AgentLink>& agent = estate_.home_of(at).agent;
  const AgentLink::Done done = [this, id = region.id, obeyed, agent, subject = at.id,
                                path = estate_.path_of(at)](const Answer& answer) {
    busy_.erase(id);
    // A chunk's end may have overtaken its making.
    if (const Chunk* const chunk = estate_.ledger().find(subject);
        answer.ok() && (chunk == nullptr || chunk->state == Chunk::State::ended))
      agent->order({"DELETE", path}, [](const Answer&) {});
    Chunk* const same = estate_.tended().contains(id) ? estate_.ledger().find(id) : nullptr;
    try {
      if (same != nullptr) obeyed(*same, answer);
    } catch (const Error& error) {
      base::log(base::LogLevel::warning, "an agent's answer is of no use: {}", error.what());
      for (const std::string& follower : std::set(same->followers)) {
        if (!estate_.ledger().find(follower)->whole) estate_.give_up(*estate_.ledger().find(follower));
      }
    }
    if (answer.ok()) review(id);
    wake();
  };
  try {
    journal_.commit();
  } catch (const Error&) {
    // The service logs why. To the region it is an order that was lost.
    return loop_.after(survey_period, [done] {
      done({Answer::Failure::unreachable, 0, "the store has failed"});
    });
  }
  estate_.order(at, call, done);
}

// A pool that has failed it is left out until no other will do either. Many setbacks slow each other's tries.
void Warden::note_setback(const Chunk& region, const Error& error, const std::string& pool) {
  Setback& setback = setbacks_[region.id];
  if (!pool.empty() || setback.tried.empty()) {
    setback.error = std::make_exception_ptr(error);
    setback.text = error.what();
  }
  if (!pool.empty()) return void(setback.tried.insert(pool));
  setback.tried.clear();
  setback.next_try = Clock::now() + survey_period + setbacks_.size() * 1ms;
}

}  // namespace weft::control
