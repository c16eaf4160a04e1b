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
  /// For an entry whose region is not the one that is checked: these copy that there, and back.
  std::function<void()> before_turn = [] {};
  std::function<void()> before_check = [] {};
};

/// Of doing the work once.
struct Timing {
  std::string carrier;
  std::string method;
  double median_ns;  ///< of the rounds
  double spread;     ///< the range of the rounds, as a share of that
  double p99_ns;     ///< over all samples
  std::size_t samples;
  std::size_t batch;              ///< operations in each sample: 1 unless the clock's own cost would show
  std::size_t checks;             ///< times that the bytes were compared, and were right
  std::vector<double> rounds_ns;  ///< each round's median, or for an allocator its mean
};

/// What the turns of one entrant have shown.
class Tally {
 public:
  void add(double round_ns, const std::vector<double>& samples_ns);
  Timing timing(std::string carrier, std::string method, std::size_t batch, std::size_t checks) const;

 private:
  std::vector<double> samples_;
  std::vector<double> rounds_;
};

/// The median over the rounds of the rival's time over weft's. A shared machine changes its pace from one
/// second to the next, so only times of the same round are comparable.
double paired_ratio(const Timing& weft, const Timing& rival);

struct Schedule {
  int rounds;
  std::chrono::nanoseconds turn;
};

/// Gives each of so many lanes one turn in every round.
void interleave(std::size_t lanes, int rounds, const std::function<void(std::size_t lane)>& take_turn);

/// Heats choose among a competitor's settings. Their figures are then dropped: the least of several noisy
/// ones would flatter whoever has most settings.
constexpr int heat_rounds(int rounds) { return (rounds + 2) / 3; }
std::size_t fastest(const std::vector<Timing>& heats);

/// Each competitor offers one entry for each of its settings, and races with the fastest. They take turns
/// in every round, and `clear_cores` runs before each turn. Throws if an entry leaves a wrong byte.
std::vector<Timing> race(const std::vector<std::vector<Entry>>& competitors, Memory memory, Schedule schedule,
                         const std::function<void()>& clear_cores);

}  // namespace weft::bench
