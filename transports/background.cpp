#include "transports/background.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/error.hpp"

namespace weft {

SignalsBlocked::SignalsBlocked() noexcept {
  sigset_t all;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &before_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

Bell::Bell() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_) base::fail_system("make an eventfd");
}

void Bell::ring() const noexcept { eventfd_write(fd_.get(), 1); }

void Bell::clear() const noexcept {
  eventfd_t rings = 0;
  eventfd_read(fd_.get(), &rings);
}

void Background::start(const char* name, std::function<void()> body) {
  // A new thread inherits its maker's mask, which leaves no moment in which it could take a signal.
  const SignalsBlocked blocked;
  thread_ = std::thread(std::move(body));
  pthread_setname_np(thread_.native_handle(), name);
}

void Background::stop() noexcept {
  if (!thread_.joinable()) return;
  stopping_ = true;
  bell_.ring();
  thread_.join();
}

}  // namespace weft
