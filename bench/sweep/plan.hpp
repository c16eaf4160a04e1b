// The points that a test's options stand for.
#pragma once

#include "bench/sweep/sweep.hpp"

namespace weft::bench::sweep {

struct Plan {
  static constexpr std::size_t max_points = 10'000;

  /// Throws if an option is wrong, or a point is too large for this host.
  Plan(const Test& of, const Options& options);

  const Test* test;
  const Range* along;
  std::vector<std::vector<Point>> series;
  std::uint64_t most_bytes = 0;  ///< that a point holds
};

}  // namespace weft::bench::sweep
