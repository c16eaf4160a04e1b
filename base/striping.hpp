// How a block region lies across several targets. Stored regions depend on every figure and name here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace weft::base {

/// Unit number `u` of the region lies in stripe `u % count`.
struct Striping {
  static constexpr std::uint64_t unit_bytes = 1U << 20;
  static constexpr unsigned max_count = 8;

  unsigned count = 1;

  unsigned stripe_at(std::uint64_t offset) const noexcept {
    return static_cast<unsigned>(offset / unit_bytes % count);
  }

  /// How many of the region's bytes before `offset` lie in the stripe. In its own stripe, that is its place.
  std::uint64_t bytes_before(std::uint64_t offset, unsigned stripe) const noexcept {
    const std::uint64_t row_bytes = unit_bytes * count;
    const std::uint64_t rest = offset % row_bytes;
    return offset / row_bytes * unit_bytes + std::min(rest - std::min(rest, stripe * unit_bytes), unit_bytes);
  }

  /// Each stripe is a region of its own, such as `scratch#1of3`.
  std::string name_of(const std::string& region, unsigned stripe) const {
    return count == 1 ? region : region + '#' + std::to_string(stripe + 1) + "of" + std::to_string(count);
  }
};

}  // namespace weft::base
