// What a server says of a region's memory to each holder that attaches.
#pragma once

#include <array>
#include <cstdint>

namespace weft::mapped {

/// Part of the tether's messages, so it has their version. Zeros stand for ordinary memory.
struct Terms {
  std::array<std::uint64_t, 8> reserved{};
};
static_assert(sizeof(Terms) == 64);

}  // namespace weft::mapped
