// Interleaving by weights. The kernel has only one set of weights for the whole host, so a heap cuts its
// extents into stripes and places each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "allocator/size_classes.hpp"

namespace weft::allocator {

/// One of the things that take turns.
struct Share {
  unsigned index = 0;
  unsigned weight = 1;
  std::int64_t credit = 0;  ///< how far it is behind its part of the whole
};

/// Whose turn the next stripe is. Turns are spread evenly, and stripes may differ in size.
const Share& next_turn(std::span<Share> shares, std::size_t stripe_bytes) noexcept;

/// Each stripe is a mapping of its own, and vm.max_map_count limits those. So stripes grow from a huge page
/// as the process's allowance runs low.
struct Stripes {
  std::size_t each_bytes = 0;  ///< the last may be shorter
  std::size_t count = 0;
};

/// Both are thread-safe, and take no lock.
Stripes claim_stripes(std::size_t extent_bytes) noexcept;
void release_stripes(std::size_t count) noexcept;

}  // namespace weft::allocator
