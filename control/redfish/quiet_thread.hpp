// Threads that an application's signals never land on.
#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace weft::control {

/// A SIGPIPE that the thread's own writes raise stays pending on it, and so harms nobody.
template <class Body>
std::thread start_quiet_thread(Body body) {
  struct Blocked {
    Blocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const blocked;
  return std::thread(std::move(body));
}

}  // namespace weft::control
