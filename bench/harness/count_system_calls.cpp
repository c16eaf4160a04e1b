// A seccomp filter on the measured thread hands each of its system calls to the calling thread, which
// counts it and lets it go on. That needs no privilege, and Linux 5.9.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <future>
#include <thread>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "bench/harness/counters.hpp"

namespace weft::bench {
namespace {

/// The listener's descriptor, or minus the errno.
int report_own_calls() {
  sock_filter notify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  const sock_fprog filter{1, &notify};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return -errno;
  const long listener =
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
  return listener < 0 ? -errno : static_cast<int>(listener);
}

/// Returns when the filtered thread has ended.
void count_and_allow(const base::Fd& listener, std::atomic<std::uint64_t>& calls) {
  for (pollfd state{listener.get(), POLLIN, 0}; (state.revents & POLLHUP) == 0;) {
    seccomp_notif call{};
    if (poll(&state, 1, -1) != 1 || (state.revents & POLLIN) == 0) continue;
    if (ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    ++calls;
    seccomp_notif_resp verdict{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &verdict);
  }
}

}  // namespace

std::uint64_t count_system_calls(const std::function<void()>& body) {
  constexpr int pending = INT32_MIN;
  std::atomic<int> listener = pending;
  std::atomic<std::uint64_t> calls = 0;

  auto counted = std::async(std::launch::async, [&] {
    // Waking the other thread would be a system call, which nobody is there to allow yet. So it polls.
    listener = report_own_calls();
    if (listener < 0) base::fail_system("count system calls with seccomp", -listener);
    const std::uint64_t before = calls;
    syscall(SYS_getppid);
    const std::uint64_t start = calls;
    if (start == before) base::fail(Errc::unsupported, "cannot count system calls: seccomp reports none");
    body();
    return calls - start;
  });
  while (listener == pending) std::this_thread::yield();
  if (listener >= 0) count_and_allow(base::Fd(listener), calls);
  return counted.get();
}

}  // namespace weft::bench
