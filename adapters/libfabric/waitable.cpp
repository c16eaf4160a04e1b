#include "adapters/libfabric/waitable.hpp"

#include <poll.h>
#include <rdma/fi_errno.h>
#include <sys/epoll.h>

#include "base/error.hpp"
#include "transports/patience.hpp"

namespace weft::provider {
namespace {

using namespace std::chrono_literals;

constexpr auto polling_limit = 2ms;
constexpr auto longest_nap = 1ms;

}  // namespace

Waitable::Waitable(bool with_descriptor) {
  if (!with_descriptor) return;
  epoll_ = base::Fd(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_) base::fail_system("make a descriptor to wait on");
  watch(bell_.emplace().fd());
}

void Waitable::watch(int fd) {
  epoll_event readable{.events = EPOLLIN};
  if (epoll_ && epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &readable) != 0 && errno != EEXIST)
    base::fail_system("make a descriptor to wait on");
}

void Waitable::unwatch(int fd) noexcept {
  if (epoll_) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

void Waitable::wake() noexcept {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(armed_, false) || !bell_) return;
  rung_ = true;
  bell_->ring();
}

bool Waitable::arm(unsigned new_sleepers) {
  const std::scoped_lock lock(mutex_);
  // Each thread that slept has to hear the bell.
  if (rung_ && sleepers_ != 0) return false;
  if (std::exchange(rung_, false) && bell_) bell_->clear();
  armed_ = true;
  sleepers_ += new_sleepers;
  return true;
}

bool Waitable::try_wait() { return arm(0) && may_sleep(); }

bool Waitable::block(int timeout_ms, const std::function<bool()>& is_done) {
  const Clock::time_point deadline =
      timeout_ms < 0 ? deadline_after(UINT64_MAX) : Clock::now() + std::chrono::milliseconds(timeout_ms);
  for (Patience patience(polling_limit);;) {
    if (advance()) patience.renew();
    if (is_done()) return true;
    const Clock::time_point now = Clock::now();
    if (now >= deadline) return false;
    if (patience.keep_polling(now) || !arm(1)) continue;

    const bool idle = may_sleep();
    const bool done = is_done();
    if (idle && !done) {
      pollfd readable{epoll_.get(), POLLIN, 0};
      const timespec limit =
          to_timespec(epoll_ ? deadline - now : std::min<Clock::duration>(deadline - now, longest_nap));
      ppoll(&readable, 1, &limit, nullptr);
    }
    const std::scoped_lock lock(mutex_);
    --sleepers_;
    if (done) return true;
  }
}

int Waitable::control_wait(int command, void* argument) const noexcept {
  if (command != FI_GETWAIT && command != FI_GETWAITOBJ) return -FI_ENOSYS;
  if (command == FI_GETWAITOBJ) {
    *static_cast<fi_wait_obj*>(argument) = epoll_ ? FI_WAIT_FD : FI_WAIT_NONE;
    return 0;
  }
  if (!epoll_) return -FI_ENODATA;
  *static_cast<int*>(argument) = epoll_.get();
  return 0;
}

}  // namespace weft::provider
