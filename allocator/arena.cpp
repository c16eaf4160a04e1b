#include "allocator/arena.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::allocator {

Arena::Arena(std::uint64_t size_bytes) : size_bytes_(size_bytes) {
  if (size_bytes != 0) ranges_.add({0, size_bytes});
}

std::uint64_t Arena::allocate(std::uint64_t size_bytes, std::uint64_t alignment) {
  check_alignment(alignment);
  const std::lock_guard lock(mutex_);
  // An empty block still gets an offset of its own.
  Ranges::Block* block = ranges_.take(std::max<std::uint64_t>(size_bytes, 1), alignment);
  if (block == nullptr) {
    base::fail(Errc::out_of_memory,
               "the arena has no room for {} at a multiple of {}: {} of its {} are free, at most {} in one "
               "piece; free some, or use a larger region",
               base::format_size(size_bytes), alignment, base::format_size(size_bytes_ - used_bytes_),
               base::format_size(size_bytes_), base::format_size(ranges_.largest_free()));
  }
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
