// Plain loops, each compiled for one shape.
#pragma once

#include <algorithm>
#include <array>

#include "bench/harness/work.hpp"

namespace weft::bench {

inline constexpr Shape column{.block = 8, .count = 1024, .stride = 64};

inline constexpr auto swept_blocks = std::to_array<std::size_t>(
    {4, 8, 12, 16, 32, 64, 100, 256, 1 << 10, 4 << 10, 8 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20});

/// Gaps as long as the blocks, and 256 KiB in all where 3 to 1024 blocks come to that.
constexpr Shape swept_shape(std::size_t block) {
  return {block, std::clamp<std::size_t>((256 << 10) / block, 3, 1024), 2 * block};
}

struct Loops {
  void (*scatter)(std::byte* strided, const std::byte* packed);
  void (*gather)(std::byte* packed, const std::byte* strided);
};

/// For `column` and the swept shapes. Throws for any other.
Loops loops_for(const Shape& shape);

/// Follows `count` offsets from `at`, and returns the last.
inline std::uint64_t chase(const std::byte* region, std::uint64_t at, std::size_t count) {
  for (; count > 0; --count) at = *reinterpret_cast<const std::uint64_t*>(region + at);
  return at;
}

}  // namespace weft::bench
