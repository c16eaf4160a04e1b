// What a thread can wait on: a completion queue, a counter or an event queue.
#pragma once

#include <rdma/fi_eq.h>

#include <functional>
#include <mutex>
#include <optional>

#include "transports/background.hpp"

namespace weft::provider {

/// Thread-safe. Nothing moves unless somebody calls, so its descriptor is readable when it is time to.
class Waitable {
 public:
  static bool offers(fi_wait_obj kind) noexcept {
    return kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD || kind == FI_WAIT_YIELD;
  }

  bool has_descriptor() const noexcept { return static_cast<bool>(epoll_); }
  /// Makes `fd` one of those that wake it.
  void watch(int fd);
  void unwatch(int fd) noexcept;
  void wake() noexcept;

  /// fi_trywait: whether the descriptor will poll readable when there is something to do.
  bool try_wait();

 protected:
  /// Without a descriptor, a wait polls and naps.
  explicit Waitable(bool with_descriptor);
  ~Waitable() = default;

  /// False if nothing happened.
  virtual bool advance() = 0;
  /// Arms what wakes it. False if there is something to do or to read.
  virtual bool may_sleep() = 0;

  /// Advances until `is_done`. False if it never was. A negative time is for ever.
  bool block(int timeout_ms, const std::function<bool()>& is_done);
  int control_wait(int command, void* argument) const noexcept;

 private:
  bool arm(unsigned new_sleepers);

  base::Fd epoll_;
  std::optional<Bell> bell_;
  std::mutex mutex_;
  bool armed_ = false;
  bool rung_ = false;
  unsigned sleepers_ = 0;
};

}  // namespace weft::provider
