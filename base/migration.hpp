// Where this process's pages are, and moving them.
#pragma once

#include <cstddef>
#include <span>

namespace weft::base {

/// The NUMA node of the page at an address. Throws Errc::not_found if there is no page yet, and
/// Errc::invalid_argument if the address is not mapped.
unsigned node_at(const void* address);

/// Moves the pages that a range touches to the first of `nodes` that has room, unless they are on one of them
/// already. It moves all that it can, and then throws why the others stay.
void move_to_nodes(const void* address, std::size_t size_bytes, std::span<const unsigned> nodes);

}  // namespace weft::base
