// Deciding whether a region is a shared heap's, or may become one.
#pragma once

#include "allocator/shared/memory.hpp"

namespace weft::allocator::shared {

/// Signs a writable region that is all zeros. Throws, with nothing changed, if the region cannot hold a heap,
/// or holds anything but zeros or a heap of this version. False if it stays unsigned.
bool claim_region(const Memory& memory, bool writable);

/// The offset of the first word in the range that is not zero, or else `end`.
std::uint64_t first_data(const Memory& memory, std::uint64_t begin, std::uint64_t end);

}  // namespace weft::allocator::shared
