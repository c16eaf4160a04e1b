// The time of single blocking calls.
#pragma once

#include <weft/types.hpp>

#include "bench/results.hpp"

namespace weft::bench {

struct LatencyOptions {
  static constexpr std::uint64_t max_size = 1_GiB;
  static constexpr std::size_t max_samples = 100'000'000;

  std::optional<Path> path{};  ///< by default the best that is open
  std::vector<std::string> operations{"get", "put", "atomic"};
  std::vector<std::uint64_t> sizes{8, 64, 512, 4_KiB, 32_KiB, 256_KiB, 1_MiB};
  std::size_t samples = 10'000;
};

/// On the configured service if there is one, else on a private fabric.
Latencies measure_latencies(const LatencyOptions& options);

}  // namespace weft::bench
