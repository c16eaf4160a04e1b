#include "allocator/arena.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::allocator {

Arena::Arena(std::uint64_t size_bytes) : size_bytes_(size_bytes) {
  if (!ranges_.prepare()) throw std::bad_alloc();
  if (size_bytes != 0) ranges_.add({0, size_bytes});
}

std::uint64_t Arena::allocate(std::uint64_t size_bytes, std::uint64_t alignment) {
  if (!std::has_single_bit(alignment)) {
    base::fail(Errc::invalid_argument, "an alignment is a power of two, and {} is not", alignment);
  }
  const std::lock_guard lock(mutex_);
  // An empty block still gets an offset of its own.
  const std::uint64_t taken_bytes = std::max<std::uint64_t>(size_bytes, 1);
  Ranges::Block* block = ranges_.find(taken_bytes, alignment);
  if (block == nullptr) {
    base::fail(Errc::out_of_memory,
               "the arena has no room for {} at a multiple of {}: {} of its {} are free, at most {} in one "
               "piece; free some, or use a larger region",
               base::format_size(size_bytes), alignment, base::format_size(size_bytes_ - used_bytes_),
               base::format_size(size_bytes_), base::format_size(ranges_.largest_free()));
  }
  if (!ranges_.prepare()) throw std::bad_alloc();
  block = ranges_.take(block, taken_bytes, alignment);
  try {
    taken_.emplace(block->range.start, block);
  } catch (const std::bad_alloc&) {
    ranges_.give(block);
    throw;
  }
  used_bytes_ += block->range.size;
  return block->range.start;
}

void Arena::free(std::uint64_t offset) {
  const std::lock_guard lock(mutex_);
  const auto entry = taken_.extract(offset);
  if (entry.empty()) {
    base::fail(Errc::invalid_argument,
               "no block of this arena starts at offset {}: it is freed already, or was never handed out",
               offset);
  }
  used_bytes_ -= entry.mapped()->range.size;
  ranges_.give(entry.mapped());
}

std::uint64_t Arena::used_bytes() const {
  const std::lock_guard lock(mutex_);
  return used_bytes_;
}

}  // namespace weft::allocator
