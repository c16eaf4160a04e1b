#include "allocator/ranges.hpp"

#include <algorithm>
#include <bit>

#include "allocator/list.hpp"
#include "base/error.hpp"

namespace weft::allocator {
namespace {

/// The exponent, and the four bits after the leading one.
unsigned bin_of(std::uint64_t size) noexcept {
  const unsigned shift = std::max(64 - std::countl_zero(size), 5) - 5;
  return shift * 16 + static_cast<unsigned>(size >> shift);
}

}  // namespace

void Ranges::add(Range range) {
  blocks_.reserve(1);
  Block* block = blocks_.take();
  block->range = range;
  list(block);
}

void Ranges::remove(Block* block) noexcept {
  unlist(block);
  blocks_.give(block);
}

Ranges::Block* Ranges::take(std::uint64_t size, std::uint64_t alignment) {
  Block* block = find(size, alignment);
  if (block == nullptr) return nullptr;
  blocks_.reserve(2);
  unlist(block);
  if (const std::uint64_t padding = block->range.padding(alignment); padding != 0) {
    block = split(block, padding);
    list(block->below);
  }
  if (block->range.size > size) list(split(block, size));
  return block;
}

Ranges::Block* Ranges::give(Block* block) noexcept {
  if (block->above != nullptr && block->above->free) {
    unlist(block->above);
    absorb_above(block);
  }
  if (block->below != nullptr && block->below->free) {
    block = block->below;
    unlist(block);
    absorb_above(block);
  }
  list(block);
  return block;
}

std::uint64_t Ranges::largest_free() const noexcept {
  std::uint64_t largest = 0;
  for (auto bin = bins_.rbegin(); bin != bins_.rend() && largest == 0; ++bin) {
    for (const Block* block = *bin; block != nullptr; block = block->next) {
      largest = std::max(largest, block->range.size);
    }
  }
  return largest;
}

unsigned Ranges::first_filled_bin(unsigned from) const noexcept {
  for (; from < bin_count; from = (from / 64 + 1) * 64) {
    if (const std::uint64_t rest = filled_[from / 64] >> from % 64; rest != 0) {
      return from + std::countr_zero(rest);
    }
  }
  return bin_count;
}

Ranges::Block* Ranges::find(std::uint64_t size, std::uint64_t alignment) const noexcept {
  const unsigned first = first_filled_bin(bin_of(size));
  for (unsigned bin = first; bin < bin_count; bin = first_filled_bin(bin + 1)) {
    if (bins_[bin]->range.holds(size, alignment)) return bins_[bin];
  }
  for (unsigned bin = first; bin < bin_count; bin = first_filled_bin(bin + 1)) {
    for (Block* block = bins_[bin]->next; block != nullptr; block = block->next) {
      if (block->range.holds(size, alignment)) return block;
    }
  }
  return nullptr;
}

void Ranges::list(Block* block) noexcept {
  const unsigned bin = bin_of(block->range.size);
  push_front(bins_[bin], block);
  filled_[bin / 64] |= std::uint64_t{1} << bin % 64;
  block->free = true;
}

void Ranges::unlist(Block* block) noexcept {
  const unsigned bin = bin_of(block->range.size);
  erase(bins_[bin], block);
  if (bins_[bin] == nullptr) filled_[bin / 64] &= ~(std::uint64_t{1} << bin % 64);
  block->free = false;
}

/// Returns the upper part.
Ranges::Block* Ranges::split(Block* block, std::uint64_t lower_size) noexcept {
  Block* upper = blocks_.take();
  upper->range = {block->range.start + lower_size, block->range.size - lower_size};
  upper->below = block;
  upper->above = block->above;
  if (upper->above != nullptr) upper->above->below = upper;
  block->range.size = lower_size;
  block->above = upper;
  return upper;
}

void Ranges::absorb_above(Block* block) noexcept {
  Block* upper = block->above;
  block->range.size += upper->range.size;
  block->above = upper->above;
  if (block->above != nullptr) block->above->below = block;
  blocks_.give(upper);
}

void check_alignment(std::uint64_t alignment) {
  if (!std::has_single_bit(alignment)) {
    base::fail(Errc::invalid_argument, "an alignment is a power of two, and {} is not", alignment);
  }
}

}  // namespace weft::allocator
