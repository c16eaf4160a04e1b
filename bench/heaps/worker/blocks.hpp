// The seeded sequence of blocks that every allocator is asked for, and the mark that each carries.
#pragma once

#include "bench/heaps/worker/calls.hpp"
#include "bench/heaps/worker/system.hpp"

namespace weft::bench::heaps {

/// One multiplication for each operation, which gives both of its choices. Unlike a table it takes no
/// cache, and it does not repeat for a branch predictor to learn.
class Dice {
 public:
  /// Knuth's constants for MMIX.
  void roll() { state_ = state_ * 6364136223846793005U + 1442695040888963407U; }

  /// Both are below `bound`, and are decided by the top bits of their half, which have the long periods.
  std::size_t first(std::uint32_t bound) const { return (state_ >> 32) * bound >> 32; }
  std::size_t second(std::uint32_t bound) const { return (state_ & UINT32_MAX) * bound >> 32; }

 private:
  std::uint64_t state_ = 1;
};

/// Makes and frees marked blocks. A loop works on a copy, which the compiler keeps in registers.
template <class Calls, bool write_every_page>
class Blocks {
 public:
  Blocks(Calls calls, std::uint32_t max_size)
      : calls_(calls), sizes_(max_size - std::uint32_t{sizeof(Mark)} + 1) {}

  /// No two live blocks have the same `number`.
  void* make(const Dice& dice, std::uint64_t number) const {
    const std::size_t size = sizeof(Mark) + dice.second(sizes_);
    void* block = calls_.allocate(size);
    if (block == nullptr) [[unlikely]]
      quit_exhausted(size);
    if constexpr (write_every_page) {
      auto* bytes = static_cast<volatile char*>(block);
      for (std::size_t at = least_page_size; at < size; at += least_page_size) bytes[at] = 1;
      bytes[size - 1] = 1;
    }
    *static_cast<Mark*>(block) = ~number;
    return block;
  }

  void free(void* block, std::uint64_t number) const {
    if (*static_cast<const Mark*>(block) != ~number) [[unlikely]]
      quit(1, "a live block has lost its mark");
    calls_.release(block);
  }

 private:
  using Mark = std::uint64_t;
  static constexpr std::size_t least_page_size = 4096;

  Calls calls_;
  std::uint32_t sizes_;
};

}  // namespace weft::bench::heaps
