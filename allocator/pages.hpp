// A zone's extents, and the runs of pages cut from them.
#pragma once

#include "allocator/ranges.hpp"
#include "allocator/size_classes.hpp"
#include "allocator/source.hpp"

namespace weft::allocator {

/// An extent that empties becomes surplus, unless the allowance for idle ones has room for it. That is one
/// huge page at first, and grows for a program that keeps needing again what it has just given back. Not
/// thread-safe.
class Pages {
 public:
  struct Holding {
    Extent extent;
    Ranges::Block* lowest = nullptr;
    Holding* previous = nullptr;
    Holding* next = nullptr;

    bool empty() const noexcept { return lowest->free() && lowest->whole(); }
  };

  /// Memory that is only lent is never surplus, and is not known to be zeros.
  explicit Pages(bool lent) noexcept : lent_(lent) {}

  /// `needed_bytes` is the request that had found no room. False if there is no memory for the records.
  [[nodiscard]] bool add(const Extent& extent, std::size_t needed_bytes) noexcept;

  bool has_records() noexcept { return ranges_.prepare(); }
  /// Null if there is no room, or no memory for the records.
  Ranges::Block* take(std::size_t size_bytes, std::size_t alignment) noexcept;
  bool resize(Ranges::Block* block, std::size_t size_bytes) noexcept;
  void give(Ranges::Block* block) noexcept;

  /// Ends an allowance that has not been of use for some seconds.
  void age() noexcept {
    if (allowance_bytes_ != huge_page_bytes && ++calls_ % 16 == 0) [[unlikely]]
      age_allowance();
  }
  /// Makes every empty extent surplus.
  void drop_idle() noexcept { drop_idle_beyond(0); }
  /// Makes every extent surplus, whatever is in it. Nothing may be taken or given afterwards.
  void drop_all() noexcept;
  /// Lets the kernel have free pages of private memory, until that is `bytes` or more. Returns how much.
  std::size_t purge(std::size_t bytes) noexcept;

  /// A list for the caller to give to the source, and to destroy, once it holds no lock.
  Holding* take_surplus() noexcept { return std::exchange(surplus_, nullptr); }

  const Holding* holdings() const noexcept { return holdings_; }
  std::size_t size_bytes() const noexcept { return size_bytes_; }
  bool has_about(std::size_t size_bytes) const noexcept { return ranges_.has_about(size_bytes); }

 private:
  void age_allowance() noexcept;
  void drop_idle_beyond(std::size_t kept_bytes) noexcept;

  const bool lent_;
  unsigned calls_ = 0;  ///< of `age`, few of which read the clock
  Holding* holdings_ = nullptr;
  Holding* surplus_ = nullptr;
  std::size_t size_bytes_ = 0;
  std::size_t idle_bytes_ = 0;  ///< in empty extents
  std::size_t allowance_bytes_ = huge_page_bytes;
  std::size_t largest_dropped_bytes_ = 0;  ///< since `dropped_at_s_` was last long ago
  std::int64_t dropped_at_s_ = 0;
  std::int64_t allowance_used_at_s_ = 0;
  Ranges ranges_;
};

}  // namespace weft::allocator
