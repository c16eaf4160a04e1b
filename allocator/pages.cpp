#include "allocator/pages.hpp"

namespace weft::allocator {

void Pages::add(Extent extent) {
  const Range range{reinterpret_cast<std::uintptr_t>(extent.memory.data()), extent.memory.size()};
  extents_.emplace(range.start, std::move(extent));
  size_bytes_ += range.size;
  drop_spare();
  spare_ = range;
}

Ranges::Block* Pages::take(std::uint64_t size_bytes, std::uint64_t alignment) {
  Ranges::Block* block = ranges_.take(size_bytes, alignment);
  if (block != nullptr || !spare_.holds(size_bytes, alignment)) return block;
  ranges_.add(spare_);
  spare_ = {};
  return ranges_.take(size_bytes, alignment);
}

void Pages::give(Ranges::Block* block) noexcept {
  block = ranges_.give(block);
  if (!block->whole() || !extents_.find(block->range.start)->second.lease) return;
  Range empty = block->range;
  ranges_.remove(block);
  if (empty.size <= max_spare_bytes && empty.size > spare_.size) std::swap(empty, spare_);
  drop(empty);
}

void Pages::drop_spare() noexcept {
  if (spare_.size != 0 && extents_.find(spare_.start)->second.lease) drop(std::exchange(spare_, {}));
}

void Pages::drop(Range extent) noexcept {
  if (extent.size == 0) return;
  surplus_.insert(extents_.extract(extent.start));
  size_bytes_ -= extent.size;
}

}  // namespace weft::allocator
