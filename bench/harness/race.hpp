// Times several ways of doing a piece of work against each other.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "bench/harness/server.hpp"
#include "bench/harness/work.hpp"

namespace weft::bench {

/// One way of doing the work.
struct Entry {
  Work work;
  std::string carrier;  ///< what carries the traffic
  std::string method;
  /// Does the work so many times. When it returns, the last is visible at its destination.
  std::function<void(std::size_t times)> run;
  const Server* target = nullptr;  ///< frozen, except during this entry's turns
};

/// Of doing the work once.
struct Timing {
  std::string carrier;
  std::string method;
  double median_ns;  ///< the median of the rounds' medians
  double spread;     ///< the range of the rounds' medians, as a share of that
  double p99_ns;     ///< over all samples
  std::size_t samples;
  std::size_t batch;              ///< operations in each sample: 1 unless the clock's own cost would show
  std::size_t checks;             ///< times that the bytes were compared, and were right
  std::vector<double> rounds_ns;  ///< each round's median
};

/// The median over the rounds of the rival's time over weft's. A shared machine changes its pace from one
/// second to the next, so only times of the same round are comparable.
double paired_ratio(const Timing& weft, const Timing& rival);

struct Schedule {
  int rounds;
  std::chrono::nanoseconds turn;
};

/// Each competitor offers one entry for each of its settings, and races with the fastest. They take turns
/// in every round, and `clear_cores` runs before each turn. Throws if an entry leaves a wrong byte.
std::vector<Timing> race(const std::vector<std::vector<Entry>>& competitors, Memory memory, Schedule schedule,
                         const std::function<void()>& clear_cores);

}  // namespace weft::bench
