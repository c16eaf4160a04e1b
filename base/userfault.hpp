// Opening a userfaultfd, with nothing but the C library.
#pragma once

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/fd.hpp"

namespace weft::base {

/// How to be allowed one that also hears of the kernel's faults.
inline constexpr const char* userfault_cure =
    "run `sysctl vm.unprivileged_userfaultfd=1`, or give the user access to /dev/userfaultfd";

/// For this process's memory. No descriptor, with errno set, if it may have none.
inline Fd open_userfault(bool kernel_too) noexcept {
  const int flags = O_CLOEXEC | O_NONBLOCK | (kernel_too ? 0 : UFFD_USER_MODE_ONLY);
  if (Fd fd(static_cast<int>(::syscall(SYS_userfaultfd, flags))); fd) return fd;
  const Fd device(::open("/dev/userfaultfd", O_RDWR | O_CLOEXEC));
  return device ? Fd(::ioctl(device.get(), USERFAULTFD_IOC_NEW, flags)) : Fd();
}

}  // namespace weft::base
