// What the control plane costs: for one lease, and with very many.
#pragma once

#include "bench/results.hpp"

namespace weft::bench {

struct LeaseOptions {
  static constexpr std::size_t max_leases = 1'000'000;
  static constexpr std::size_t max_clients = 4000;

  std::size_t leases = 100'000;
  std::size_t clients = 1000;
  std::size_t samples = 500;
  /// Longer than a term, so that a lease which was not renewed has expired.
  unsigned hold_seconds = 35;
};

/// On a private fabric, whose service and agent share one core.
std::vector<GaugeResult> measure_leases(const LeaseOptions& options);

}  // namespace weft::bench
