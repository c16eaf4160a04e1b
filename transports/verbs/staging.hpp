// The three ways in which a caller's buffer reaches an adapter: copied, pinned, or registered for the moment.
#pragma once

#include <array>
#include <optional>

#include "transports/link/pins.hpp"
#include "transports/verbs/buffers.hpp"

namespace weft::verbs {

/// Registered bytes to copy through, which are given back in the order in which they were taken.
class Staging {
 public:
  static constexpr std::size_t bytes = std::size_t{256} << 10;
  static constexpr std::size_t max_piece_bytes = bytes / 4;

  explicit Staging(std::byte* memory) noexcept : memory_(memory) {}

  /// Null if there is no room just now.
  std::byte* take(std::size_t size) noexcept {
    size = (size + line_bytes - 1) / line_bytes * line_bytes;
    const std::uint64_t start = taken_ % bytes + size > bytes ? taken_ - taken_ % bytes + bytes : taken_;
    if (start + size - given_ > bytes) return nullptr;
    taken_ = start + size;
    return memory_ + start % bytes;
  }
  /// What `give_up_to` needs to free all that is taken so far.
  std::uint64_t mark() const noexcept { return taken_; }
  void give_up_to(std::uint64_t mark) noexcept { given_ = mark; }

 private:
  static constexpr std::size_t line_bytes = 64;

  std::byte* const memory_;
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
};

class Pins {
 public:
  Pins(link::PinTable& table, ibv_pd* domain) noexcept;

  /// The local key of a pin that covers the buffer, and lets the adapter write it if `incoming`.
  std::optional<std::uint32_t> key_for(std::span<const std::byte> buffer, bool incoming) noexcept {
    const Pinned* pinned = cache_.find(buffer);
    return pinned != nullptr && (pinned->writable || !incoming) ? std::optional(pinned->key) : std::nullopt;
  }

 private:
  struct Pinned {
    std::uint32_t key;
    bool writable;
  };

  link::PinCache<Pinned> cache_;
};

/// Registrations that last only as long as the work requests that use them, and so can never be stale.
class Loans {
 public:
  /// Four of these fit the usual locked-memory limit beside a few sessions.
  static constexpr std::size_t max_bytes = std::size_t{1} << 20;

  struct Loan {
    Registration registration;
    std::span<std::byte> memory;
    const void* borrower = nullptr;
    bool incoming = false;
    std::uint64_t last_use = 0;  ///< the number of a work request
  };

  explicit Loans(ibv_pd* domain) noexcept : domain_(domain) {}

  bool empty() const noexcept { return oldest_ == next_; }
  bool full() const noexcept { return next_ - oldest_ == loans_.size(); }

  /// The newest, if it is the borrower's and has that byte.
  Loan* find(const void* borrower, const std::byte* first, bool incoming) noexcept;
  /// Null if it is refused. If no other loan stands in the way, it logs why, once.
  Loan* open(const void* borrower, std::span<std::byte> memory, bool incoming) noexcept;
  /// Ends those that no work request from `number` on uses.
  void end_before(std::uint64_t number) noexcept {
    for (; !empty() && loans_[oldest_ % loans_.size()].last_use < number; ++oldest_)
      loans_[oldest_ % loans_.size()].registration.reset();
  }

 private:
  ibv_pd* const domain_;
  std::array<Loan, 4> loans_;
  std::uint64_t oldest_ = 0;
  std::uint64_t next_ = 0;
};

}  // namespace weft::verbs
