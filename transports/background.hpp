// The library's own threads.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

#include "base/fd.hpp"

namespace weft {

/// While it lasts, this thread takes no signals but those of its own faults.
class SignalsBlocked {
 public:
  SignalsBlocked() noexcept;
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t before_{};
};

/// A descriptor that polls readable from `ring` until `clear`.
class Bell {
 public:
  Bell();

  int fd() const noexcept { return fd_.get(); }
  void ring() const noexcept;
  void clear() const noexcept;

 private:
  base::Fd fd_;
};

/// A thread that takes none of the application's signals. Declare it last in its owner, so that it is
/// joined before what it uses is destroyed.
class Background {
 public:
  Background() = default;
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { stop(); }

  /// `body` sleeps only with `bell()` among its descriptors, and returns once `stopping()`.
  void start(const char* name, std::function<void()> body);
  void stop() noexcept;

  const Bell& bell() const noexcept { return bell_; }
  bool stopping() const noexcept { return stopping_; }

 private:
  Bell bell_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace weft
