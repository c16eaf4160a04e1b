#include "transports/nvme/host/controller.hpp"

#include <poll.h>

#include "base/text.hpp"
#include "transports/nvme/host/discovery.hpp"

namespace weft::nvme {
namespace {

using namespace std::chrono_literals;
using News = tether::Attachments::News;

constexpr std::size_t max_rails = 16;
constexpr std::size_t max_names_told = 4;

std::string describe(const base::Rail& rail) {
  return fmt::format("the NVMe/{} target at {}", rail.kind == base::Rail::Kind::nvme_rdma ? "RDMA" : "TCP",
                     rail.address);
}

// Noticing a silent address takes one of these and outlasting its controller up to three more, so that a
// write can still go elsewhere within the time-out. Linux counts them in whole seconds.
std::chrono::seconds keep_alive_time(Clock::duration timeout) {
  return std::clamp(std::chrono::floor<std::chrono::seconds>(timeout / 5), 1s, 30s);
}

/// Tries each rail, starting from `first`, and returns why those failed that came before one that works. If
/// none does it throws that, under the code of the one that says most.
template <class Attempt>
std::string try_each(const std::vector<base::Rail>& rails, std::size_t first, Attempt attempt) {
  std::string reasons;
  Errc code = Errc::no_path;
  for (std::size_t count = 0; count < rails.size(); ++count) {
    const std::size_t index = (first + count) % rails.size();
    try {
      attempt(index);
      return reasons;
    } catch (const Error& error) {
      reasons +=
          fmt::format("{}cannot use {}: {}", count == 0 ? "" : "; ", describe(rails[index]), error.what());
      if (code == Errc::no_path || code == Errc::peer_lost || code == Errc::timed_out)
        code = base::code_of(error);
    }
  }
  throw Error(code, reasons);
}

}  // namespace

Controller::Controller(Options options, verbs::Domains& domains)
    : options_(std::move(options)), domains_(domains) {
  base::Namespace& names = options_.copy.space.value();
  // A wrong key is found, and libcrypto loaded, before any timer runs at the target.
  for (const std::string& key : {names.key, names.controller_key}) {
    if (!key.empty()) static_cast<void>(chap::Key(key));
  }
  if (names.subsystem.empty()) find_subsystem();
  passed_over_ = associate();
  names.id = space_.id;
  first_copy_ = options_.copy;
  carrier_ = describe(association_->rail());
  thread_.start("weft-nvme", [this] { run(); });
}

// A silent address holds up those behind it for its share of the time.
Approach Controller::approach(const base::Rail& rail) const {
  const auto share = options_.timeout / std::min<std::size_t>(options_.copy.rails.size(), 4);
  return {rail, *options_.copy.space, domains_, share, thread_};
}

void Controller::find_subsystem() {
  base::Copy& copy = options_.copy;
  std::map<std::string, std::vector<base::Rail>> found;
  try_each(copy.rails, 0, [&](std::size_t rail) {
    found = discover(approach(copy.rails[rail]));
    if (found.empty()) base::fail(Errc::not_found, "it offers this host no subsystem");
    if (found.size() == 1) return;
    std::string names;
    std::size_t count = 0;
    for (auto each = found.begin(); each != found.end() && count++ < max_names_told; ++each)
      names += (names.empty() ? "" : ", ") + base::printable(each->first);
    base::fail(Errc::invalid_argument, "it offers {} subsystems; name one, such as {}", found.size(), names);
  });
  copy.space->subsystem = found.begin()->first;
  copy.rails = std::move(found.begin()->second);
  copy.rails.resize(std::min(copy.rails.size(), max_rails));
}

// After a loss, the address that failed comes last.
std::string Controller::associate() {
  return try_each(options_.copy.rails, next_rail_, [this](std::size_t rail) {
    adopt(std::make_unique<Association>(approach(options_.copy.rails[rail]),
                                        keep_alive_time(options_.timeout)));
    next_rail_ = rail + 1;
  });
}

void Controller::adopt(std::unique_ptr<Association> association) {
  const bool first = space_.id == 0;
  if (!first && !association->space().continues(space_))
    base::fail(Errc::not_found, "namespace {} is not the one that it was", space_.id);
  IoQueue queue = association->open_queue();
  if (first) space_ = association->space();
  if (const std::string before = std::exchange(cache_life_, association->cache_life());
      !before.empty() && before != cache_life_)
    ++cache_losses;
  association_ = std::move(association);
  const std::scoped_lock lock(mutex_);
  spares_.push_back(std::move(queue));
  wanted_ = false;
  refusal_ = WEFT_OK;
}

void Controller::close() noexcept {
  thread_.stop();
  association_.reset();
  const std::scoped_lock lock(mutex_);
  spares_.clear();
}

void Controller::end_lease() noexcept {
  lease_ended_ = true;
  thread_.bell().ring();
}

IoQueue Controller::take_queue(base::Status& refusal) noexcept {
  const std::scoped_lock lock(mutex_);
  refusal = lease_ended_ ? WEFT_ERROR_LEASE_ENDED : spares_.empty() ? refusal_ : WEFT_OK;
  if (refusal != WEFT_OK) return {};
  if (spares_.empty() || spares_.back().bond->ended) {
    if (!std::exchange(wanted_, true)) thread_.bell().ring();
    return {};
  }
  IoQueue queue = std::move(spares_.back());
  spares_.pop_back();
  return queue;
}

// To close one I/O queue may end the whole association, so it is kept for the next that is asked for.
void Controller::give_back(IoQueue queue) noexcept try {
  const std::scoped_lock lock(mutex_);
  if (!queue.bond->ended) spares_.push_back(std::move(queue));
} catch (const std::bad_alloc&) {
}

void Controller::report(Bond& bond, const Fault& fault) noexcept {
  const std::scoped_lock lock(mutex_);
  if (bond.ended.exchange(true)) return;
  reported_ = fault;
  thread_.bell().ring();
}

void Controller::haunt(Clock::time_point until) noexcept {
  const std::scoped_lock lock(mutex_);
  haunted_until_ = std::max(haunted_until_.load(), until);
}

void Controller::run() noexcept {
  while (!thread_.stopping() && !lease_ended_) {
    try {
      serve();
    } catch (const std::exception& error) {
      drop(error.what());
      reconnect();
    }
  }
  association_.reset();
}

void Controller::serve() {
  for (; !thread_.stopping() && !lease_ended_; association_->sleep()) {
    if (const std::optional<std::string> news = association_->tend())
      options_.listener(News::path_changed, fmt::format("{}: {}", describe(association_->rail()), *news));
    std::unique_lock lock(mutex_);
    if (association_->bond().ended) throw Error(reported_.code(), reported_.text());
    if (!wanted_ || !spares_.empty()) {
      wanted_ = false;
    } else if (!association_->has_queues_left()) {
      refusal_ = WEFT_ERROR_LIMIT_EXCEEDED;
    } else {
      lock.unlock();
      IoQueue queue = association_->open_queue();
      lock.lock();
      spares_.push_back(std::move(queue));
      wanted_ = false;
    }
  }
}

void Controller::drop(const std::string& reason) {
  const std::string text =
      fmt::format("the connection to {} has ended: {}", describe(association_->rail()), reason);
  association_.reset();
  {
    const std::scoped_lock lock(mutex_);
    spares_.clear();
    refusal_ = WEFT_OK;
  }
  if (!thread_.stopping()) options_.listener(News::path_changed, text);
}

// It goes on for as long as the region is held. Each operation has a deadline of its own.
void Controller::reconnect() {
  bool told = false;
  for (auto pause = 5ms; !thread_.stopping() && !lease_ended_; pause = std::min(2 * pause, 250ms)) {
    try {
      associate();
      return options_.listener(News::path_changed,
                               "the region is reached again, at " + describe(association_->rail()));
    } catch (const std::exception& failure) {
      const auto* const error = dynamic_cast<const Error*>(&failure);
      const Errc code = error != nullptr ? base::code_of(*error) : Errc::out_of_memory;
      absence_ = base::status_of(code == Errc::timed_out || code == Errc::malformed ? code : Errc::peer_lost);
      if (!thread_.stopping() && !std::exchange(told, true))
        options_.listener(News::server_gone, failure.what());
      // With no service to ask, the target's word is final until it changes its mind.
      const std::scoped_lock lock(mutex_);
      refusal_ = code == Errc::denied && !options_.look_up ? WEFT_ERROR_DENIED : WEFT_OK;
    }
    try {
      if (options_.look_up && !thread_.stopping()) options_.copy = options_.look_up();
    } catch (const Error& error) {
      if (error.code() == Errc::lease_ended)
        return end_lease(), options_.listener(News::revoked, error.what());
    }
    pollfd bell{thread_.bell().fd(), POLLIN};
    if (poll(&bell, 1, static_cast<int>(pause.count())) > 0) thread_.bell().clear();
  }
}

}  // namespace weft::nvme
