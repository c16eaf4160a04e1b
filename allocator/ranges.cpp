#include "allocator/ranges.hpp"

#include <algorithm>

#include "allocator/list.hpp"

namespace weft::allocator {

[[gnu::always_inline]] inline void Ranges::list(Block* block) noexcept {
  const unsigned bin = bin_of(block->range.size);
  push_front(bins_[bin], block);
  filled_[bin / 64] |= std::uint64_t{1} << bin % 64;
  block->bin = static_cast<std::uint16_t>(bin);
}

[[gnu::always_inline]] inline void Ranges::unlist(Block* block) noexcept {
  const unsigned bin = std::exchange(block->bin, taken);
  erase(bins_[bin], block);
  if (bins_[bin] == nullptr) filled_[bin / 64] &= ~(std::uint64_t{1} << bin % 64);
}

/// Returns the upper part.
[[gnu::always_inline]] inline Ranges::Block* Ranges::split(Block* block, std::uint64_t lower_size) noexcept {
  Block* upper = blocks_.take();
  upper->range = {block->range.start + lower_size, block->range.size - lower_size};
  upper->dirty = block->dirty - std::min(block->dirty, lower_size);
  block->dirty -= upper->dirty;
  upper->below = block;
  upper->above = block->above;
  if (upper->above != nullptr) upper->above->below = upper;
  block->range.size = lower_size;
  block->above = upper;
  return upper;
}

[[gnu::always_inline]] inline void Ranges::absorb_above(Block* block) noexcept {
  Block* upper = block->above;
  if (upper->dirty != 0) block->dirty = block->range.size + upper->dirty;
  block->range.size += upper->range.size;
  block->above = upper->above;
  if (block->above != nullptr) block->above->below = block;
  blocks_.give(upper);
}

Ranges::Block* Ranges::add(Range range) noexcept {
  Block* block = blocks_.take();
  block->range = range;
  list(block);
  return block;
}

void Ranges::remove(Block* block) noexcept {
  unlist(block);
  blocks_.give(block);
}

Ranges::Block* Ranges::take(Block* found, std::uint64_t size, std::uint64_t alignment) noexcept {
  unlist(found);
  if (const std::uint64_t padding = found->range.padding(alignment); padding != 0) {
    found = split(found, padding);
    list(found->below);
  }
  if (found->range.size > size) list(split(found, size));
  return found;
}

bool Ranges::resize(Block* block, std::uint64_t size) noexcept {
  Block* above = block->above != nullptr && block->above->free() ? block->above : nullptr;
  if (size > block->range.size + (above != nullptr ? above->range.size : 0)) return false;
  block->dirty = block->range.size;
  if (above != nullptr) {
    unlist(above);
    absorb_above(block);
  }
  if (block->range.size > size) list(split(block, size));
  return true;
}

Ranges::Block* Ranges::give(Block* block) noexcept {
  block->dirty = block->range.size;
  if (block->above != nullptr && block->above->free()) {
    unlist(block->above);
    absorb_above(block);
  }
  if (block->below != nullptr && block->below->free()) {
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

}  // namespace weft::allocator
