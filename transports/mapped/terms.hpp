// What a server says of a region's memory to each holder that attaches.
#pragma once

#include <array>
#include <cstdint>

namespace weft::mapped {

/// Part of the tether's messages, so it has their version. Zeros stand for ordinary memory.
struct Terms {
  enum Flag : std::uint64_t {
    stored = 1,  ///< the region starts the `length` bytes at `offset` of its file, which libpmem2 maps
    persistent = 2,
    on_device = 4,  ///< the file holds more than this region
  };

  std::uint64_t flags = 0;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::array<std::uint64_t, 5> reserved{};

  bool has(Flag flag) const noexcept { return (flags & flag) != 0; }
};
static_assert(sizeof(Terms) == 64);

}  // namespace weft::mapped
