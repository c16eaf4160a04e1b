// Running a trace on a cluster.
#pragma once

#include "bench/schedule/cluster.hpp"

namespace weft::bench::schedule {

/// How many waiting jobs may start, if the first cannot; and for how long it lets them.
inline constexpr std::size_t backfill_depth = 64;
inline constexpr double backfill_patience_s = 3600;
/// A job that is as long as the time between failures would otherwise never end.
inline constexpr unsigned max_restarts = 8;
/// Nor would one start that needs more than ever works at once.
inline constexpr double hopeless_s = 30 * 86400;

/// The shares are means over the time from the first submission to the last.
struct Outcome {
  std::string policy;
  std::size_t finished = 0;
  std::size_t too_large = 0;
  std::size_t abandoned = 0;
  std::size_t restarts = 0;
  double mean_wait_s = 0;
  double p95_wait_s = 0;
  double mean_turnaround_s = 0;
  double stranded = 0;  ///< of all memory
  double node_use = 0;
  double memory_use = 0;
  double far = 0;         ///< of the leases, those outside their node's rack
  double energy_mwh = 0;  ///< until the last job has ended
};

/// With no policy, all memory is in the nodes. Every policy meets the same faults.
Outcome simulate(const Model& model, const Trace& trace, std::optional<base::PoolPolicy> policy,
                 std::uint64_t seed);

}  // namespace weft::bench::schedule
