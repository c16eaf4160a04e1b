// How libpmemobj is told to cut up its pool.
//
// Left to itself it has some fifty size classes, and each processor's arena sets aside up to 4 MiB for each
// one in use. A few blocks of different sizes then fill a small heap.
#pragma once

#include <libpmemobj.h>

#include <cstddef>
#include <cstdint>

namespace weft::allocator::persistent {

/// Comes before the first allocation, each time that a pool is opened. False if libpmemobj refuses.
bool define_size_classes(PMEMobjpool* pool, std::size_t pool_bytes);

/// What to ask libpmemobj for.
struct Order {
  std::size_t size_bytes;
  std::uint64_t flags;
};

Order order_for(std::size_t size_bytes) noexcept;

}  // namespace weft::allocator::persistent
