// Times one point.
#pragma once

#include <span>

#include "bench/sweep/task.hpp"

namespace weft::bench::sweep {

struct Effort {
  static constexpr std::size_t max_samples = 10'000'000;

  std::chrono::nanoseconds time = std::chrono::milliseconds(100);  ///< for the means, and again for samples
  std::size_t samples = 100'000;                                   ///< the most that a thread keeps
};

/// The threads take the cores in turn. Throws what one of them threw, or that the memory is not right.
Finding run_trial(const Cast& cast, std::size_t depth, Effort effort, std::span<const int> cores);

/// What reading the clock adds to every sample.
double clock_cost_ns();

}  // namespace weft::bench::sweep
