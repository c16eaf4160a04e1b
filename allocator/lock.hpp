// The heap's mutex.
#pragma once

#include <sys/single_threaded.h>

#include <atomic>
#include <cstdint>

namespace weft::allocator {

/// Unlike std::mutex it needs no C++ library, spins through the short holds that a heap makes, and orders
/// `unlock` before later loads, which Zone relies on. A forked child may unlock what its parent locked.
class Lock {
 public:
  bool try_lock() noexcept {
    if (state_ != open) return false;
    if (__libc_single_threaded) {
      // Relaxed, here and below, with no partner: starting a thread orders it before all that the thread
      // does.
      state_.store(held, std::memory_order_relaxed);
      return true;
    }
    std::uint32_t expected = open;
    return state_.compare_exchange_strong(expected, held);
  }

  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      wait();
  }

  void unlock() noexcept {
    if (__libc_single_threaded) {
      state_.store(open, std::memory_order_relaxed);
    } else if (state_.exchange(open) == awaited) [[unlikely]] {
      wake();
    }
  }

 private:
  static constexpr std::uint32_t open = 0;
  static constexpr std::uint32_t held = 1;
  static constexpr std::uint32_t awaited = 2;

  void wait() noexcept;
  void wake() noexcept;

  std::atomic<std::uint32_t> state_ = open;
};

/// As std::lock_guard, whose header is heavy.
class [[nodiscard]] Held {
 public:
  explicit Held(Lock& lock) noexcept : lock_(lock) { lock_.lock(); }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { lock_.unlock(); }

 private:
  Lock& lock_;
};

}  // namespace weft::allocator
