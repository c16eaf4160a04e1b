// Small messages on their way to the process that exposes a region.
#pragma once

#include <semaphore.h>
#include <weft/c/region.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <span>

#include "base/error.hpp"

namespace weft::program {

/// A bounded first-in, first-out queue for any threads. Senders never wait.
class Inbox {
 public:
  static constexpr std::size_t capacity = 256;

  Inbox() noexcept;
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox();

  /// Answers WEFT_ERROR_BUSY when full, and WEFT_ERROR_LIMIT_EXCEEDED beyond WEFT_MAX_MESSAGE.
  base::Status push(std::span<const std::byte> message) noexcept;

  /// `buffer` has room for WEFT_MAX_MESSAGE bytes. Answers WEFT_ERROR_TIMED_OUT if none comes.
  base::Status pop(std::byte* buffer, std::uint64_t timeout_ns, std::size_t& size) noexcept;

 private:
  // Message n may be written when `turn` is n, and read when it is n + 1.
  struct Slot {
    std::atomic<std::uint64_t> turn;
    std::size_t size;
    std::array<std::byte, WEFT_MAX_MESSAGE> bytes;
  };

  bool await_message(std::uint64_t timeout_ns) noexcept;

  std::array<Slot, capacity> slots_;
  std::atomic<std::uint64_t> pushed_ = 0;
  std::atomic<std::uint64_t> popped_ = 0;
  sem_t waiting_{};
};

}  // namespace weft::program
