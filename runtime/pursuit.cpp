// How a region finds its way again, when it is moved or its mirror's primary is replaced.
#include "runtime/region.hpp"
#include "runtime/visitors.hpp"

namespace weft::runtime {
namespace {

// Each takes a further change at the service, between its answer and the server's.
constexpr int max_setbacks = 4;

}  // namespace

void Region::open_lease(control::Lease& lease) {
  const std::scoped_lock routing(routing_);
  for (int setbacks = 0;; ++setbacks) {
    try {
      Route first = open(lease.descriptor);
      first.pool = lease.pool;
      descriptor_ = lease.descriptor;
      return adopt(std::move(first));
    } catch (const Error& error) {
      const bool may_have_left =
          (can_move_ && error.code() == Errc::lease_ended) ||
          (mirrored_ && (error.code() == Errc::peer_lost || error.code() == Errc::timed_out));
      if (setbacks == max_setbacks || (error.code() != Errc::stale_epoch && !may_have_left)) throw;
    }
    const control::Lease found = runtime_->leases().locate(lease.id, false);
    lease.descriptor = found.descriptor;
    if (!found.pool.empty()) lease.pool = found.pool;
  }
}

void Region::pursue(Clock::duration delay) const noexcept {
  if (can_move_) runtime_->pursuer().pursue(const_cast<Region&>(*this), delay);
}

bool Region::catch_up() noexcept {
  const std::scoped_lock routing(routing_);
  if (ended_ || !route().attachments) return true;
  bool located = false;
  try {
    control::Lease lease = runtime_->leases().locate(lease_.value(), false);
    located = true;
    reroute(std::move(lease));
    return true;
  } catch (const std::exception& error) {
    const auto* const known = dynamic_cast<const Error*>(&error);
    if (!located && known != nullptr && known->code() == Errc::lease_ended) {
      const std::scoped_lock lock(mutex_);
      lose("the service has ended the lease", true);
      return true;
    }
    base::log(base::LogLevel::info, "a region cannot be reached yet: {}", error.what());
    return false;
  }
}

// The old route serves until the new one is open. Its server waits for it to be let go, and only then copies.
void Region::reroute(control::Lease lease) {
  Route& old = *route_;
  if (lease.descriptor == descriptor_ && !old.attachments->outdated()) {
    ++turn_;
    return;
  }
  Route fresh = open(lease.descriptor);
  const program::Bounds &was = old.memory.bounds, &is = fresh.memory.bounds;
  if (is.size != was.size || is.writable != was.writable)
    base::fail(Errc::malformed, "the region's new server gives it another size or other rights");
  fresh.pool = lease.pool;
  descriptor_ = std::move(lease.descriptor);
  // The view has one base for all who have entered it.
  if (old.is_mapped() && fresh.is_mapped()) {
    set_view(0, 0);
    outwait_visitors(view);
  }
  adopt(std::move(fresh));
  ++turn_;
  if (old.is_mapped()) outwait_visitors(view);
  old.unmap();
  old.attachments->retire();

  const std::scoped_lock lock(mutex_);
  server_gone_ = false;
  if (route().pool != old.pool) {
    runtime_->events().post(
        WEFT_EVENT_MOVED, id_,
        fmt::format("the region is served from {}, in place of {}", route().pool, old.pool));
  } else if (route().path != old.path) {
    runtime_->events().post(WEFT_EVENT_PATH_CHANGED, id_, route().reason);
  }
}

}  // namespace weft::runtime
