// A heap's extents, and the runs of pages cut from them.
#pragma once

#include <map>
#include <utility>

#include "allocator/extent.hpp"
#include "allocator/ranges.hpp"

namespace weft::allocator {

/// One empty extent is kept as a spare, so that a program that hovers at an extent's edge does not lease
/// on every swing. Any other becomes surplus. Not thread-safe.
class Pages {
 public:
  /// By address.
  using Extents = std::map<std::uintptr_t, Extent>;

  static constexpr std::uint64_t max_spare_bytes = 64 << 20;

  /// It becomes the spare. Throws std::bad_alloc.
  void add(Extent extent);

  /// Null if there is no room. Throws std::bad_alloc.
  Ranges::Block* take(std::uint64_t size_bytes, std::uint64_t alignment);
  void give(Ranges::Block* block) noexcept;

  void drop_spare() noexcept;
  /// For the caller to destroy once it holds no lock.
  Extents take_surplus() noexcept { return std::exchange(surplus_, {}); }

  std::uint64_t size_bytes() const noexcept { return size_bytes_; }

 private:
  void drop(Range extent) noexcept;

  Ranges ranges_;
  Extents extents_;
  Extents surplus_;
  Range spare_;  ///< outside `ranges_`, so that it is used last; empty if there is none
  std::uint64_t size_bytes_ = 0;
};

}  // namespace weft::allocator
