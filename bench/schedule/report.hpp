// weft-bench schedule
#pragma once

#include "bench/results.hpp"
#include "bench/schedule/cluster.hpp"

namespace weft::bench::schedule {

struct Options {
  Model model;
  std::string trace_file;  ///< empty: generated jobs
  unsigned cores_of_node = 64;
  std::size_t jobs = 20'000;
  double load = 0.8;
  std::uint64_t seed = 1;
  unsigned runs = 1;  ///< each with the next seed
};

/// Of each policy, and of fixed memory.
std::string report(const Options& options, Format format);

}  // namespace weft::bench::schedule
