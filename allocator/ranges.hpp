// Splitting and coalescing ranges of numbers: a heap's addresses, or an arena's offsets.
#pragma once

#include <array>
#include <cstdint>

#include "allocator/recycler.hpp"

namespace weft::allocator {

struct Range {
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  /// What lies before the first multiple of `alignment`, a power of two.
  std::uint64_t padding(std::uint64_t alignment) const noexcept { return -start & (alignment - 1); }
  bool holds(std::uint64_t wanted, std::uint64_t alignment) const noexcept {
    return wanted <= size && padding(alignment) <= size - wanted;
  }
};

/// Segregated fit in constant time, with 16 bins for each power of two. Only a request that no bin's first
/// block can hold searches further, so that it fails only if there is no room at all. Not thread-safe.
class Ranges {
 public:
  struct Block {
    Range range;
    Block* below = nullptr;  ///< its neighbours within one added range
    Block* above = nullptr;
    Block* previous = nullptr;  ///< in its bin, while it is free
    Block* next = nullptr;
    bool free = false;

    /// Whether it is all of a range that was added.
    bool whole() const noexcept { return below == nullptr && above == nullptr; }
  };

  /// A range that is not empty. It never merges with another that was added. Throws std::bad_alloc.
  void add(Range range);
  /// Forgets a block that is free and whole.
  void remove(Block* block) noexcept;

  /// Null if there is no room. `size` is not 0. Throws std::bad_alloc, and then changes nothing.
  Block* take(std::uint64_t size, std::uint64_t alignment);
  /// Returns the free block that it has become part of.
  Block* give(Block* block) noexcept;

  std::uint64_t largest_free() const noexcept;

 private:
  static constexpr unsigned bin_count = 1024;

  unsigned first_filled_bin(unsigned from) const noexcept;
  Block* find(std::uint64_t size, std::uint64_t alignment) const noexcept;
  void list(Block* block) noexcept;
  void unlist(Block* block) noexcept;
  Block* split(Block* block, std::uint64_t lower_size) noexcept;
  void absorb_above(Block* block) noexcept;

  std::array<Block*, bin_count> bins_{};
  std::array<std::uint64_t, bin_count / 64> filled_{};
  Recycler<Block> blocks_;
};

/// Throws Errc::invalid_argument unless it is a power of two.
void check_alignment(std::uint64_t alignment);

}  // namespace weft::allocator
