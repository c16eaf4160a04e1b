// Splitting and coalescing ranges of numbers: a heap's addresses, or an arena's offsets.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "allocator/recycler.hpp"

namespace weft::allocator {

struct Range {
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const noexcept { return start + size; }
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
  struct alignas(64) Block {
    Range range;
    /// How much of its front may have been written. Beyond that it is as it was added, or last cleaned.
    std::uint64_t dirty = 0;
    Block* below = nullptr;  ///< its neighbours within one added range
    Block* above = nullptr;
    Block* previous = nullptr;  ///< in its bin, while it is free
    Block* next = nullptr;
    std::uint16_t bin = taken;

    bool free() const noexcept { return bin != taken; }
    /// Whether it is all of a range that was added.
    bool whole() const noexcept { return below == nullptr && above == nullptr; }
  };

  /// Whether there are records for the next call of `add`, `take` or `resize`. It must come before each.
  [[nodiscard]] bool prepare() noexcept { return blocks_.reserve(2); }

  /// A range that is not empty, and never merges with another. The block stays its lowest until `remove`.
  Block* add(Range range) noexcept;
  /// Forgets a block that is free and whole.
  void remove(Block* block) noexcept;

  /// A free block that can hold such a request, or null. `size` is not 0.
  Block* find(std::uint64_t size, std::uint64_t alignment) const noexcept;
  /// Cuts the request from the block that `find` gave.
  Block* take(Block* found, std::uint64_t size, std::uint64_t alignment) noexcept;
  /// Moves the end of a block that is taken. False if what lies above is in the way.
  bool resize(Block* block, std::uint64_t size) noexcept;
  /// Returns the free block that it has become part of.
  Block* give(Block* block) noexcept;

  std::uint64_t largest_free() const noexcept;
  /// In constant time, and so to within a sixteenth.
  bool has_about(std::uint64_t size) const noexcept { return first_filled_bin(bin_of(size)) != bin_count; }

  /// Visits the free blocks of about `size` or more, the largest first, for as long as `visit` says true.
  template <class Visit>
  void each_free(std::uint64_t size, Visit visit) const noexcept {
    for (unsigned bin = bin_count; bin-- > bin_of(size);) {
      for (Block* block = bins_[bin]; block != nullptr; block = block->next) {
        if (!visit(*block)) return;
      }
    }
  }

 private:
  static constexpr unsigned bin_count = 1024;
  static constexpr std::uint16_t taken = bin_count;

  /// The exponent, and the four bits after the leading one.
  static unsigned bin_of(std::uint64_t size) noexcept {
    const unsigned shift = 59 - std::countl_zero(size | 16);
    return shift * 16 + static_cast<unsigned>(size >> shift);
  }

  unsigned first_filled_bin(unsigned from) const noexcept {
    for (; from < bin_count; from = (from / 64 + 1) * 64) {
      if (const std::uint64_t rest = filled_[from / 64] >> from % 64; rest != 0) {
        return from + std::countr_zero(rest);
      }
    }
    return bin_count;
  }

  void list(Block* block) noexcept;
  void unlist(Block* block) noexcept;
  Block* split(Block* block, std::uint64_t lower_size) noexcept;
  void absorb_above(Block* block) noexcept;

  Recycler<Block> blocks_;
  std::array<std::uint64_t, bin_count / 64> filled_{};
  std::array<Block*, bin_count> bins_{};
};

}  // namespace weft::allocator
