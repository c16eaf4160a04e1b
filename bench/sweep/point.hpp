// What a sweep varies, and what it finds at each point.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace weft::bench::sweep {

struct Point {
  std::string operation;
  std::uint64_t size = 0;
  std::uint64_t depth = 1;
  std::uint64_t threads = 1;
  std::uint64_t extra = 0;  ///< on the test's own axis, if it has one
  std::uint64_t span = 0;   ///< the bytes that each thread works through, if its depth needs no more
  std::optional<std::uint64_t> gap{};  ///< between strided blocks; by default as long as they are
};

using Axis = std::uint64_t Point::*;

struct Percentile {
  const char* name;
  double percent;
  std::size_t least_samples;  ///< with fewer it would only repeat the maximum
};

inline constexpr auto percentiles = std::to_array<Percentile>({{"min", 0, 1},
                                                               {"p50", 50, 1},
                                                               {"p90", 90, 10},
                                                               {"p99", 99, 100},
                                                               {"p99.9", 99.9, 1000},
                                                               {"max", 100, 1}});

struct Finding {
  std::uint64_t operations = 0;  ///< that the means are over
  double mean_ns = 0;            ///< a thread's time over its operations
  double cpu_ns = 0;             ///< the same, of its time on a core
  double operations_per_s = 0;   ///< of all threads
  double bytes_per_s = 0;
  double contention = 0;  ///< the share of the time in which a thread waited for its core
  std::size_t samples = 0;
  /// From the start of an operation to its end.
  std::array<std::optional<double>, percentiles.size()> percentiles_ns{};
};

}  // namespace weft::bench::sweep
