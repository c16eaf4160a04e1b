// The jobs that a simulated cluster is given.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace weft::bench::schedule {

struct Job {
  double submitted_s = 0;
  double run_s = 0;  ///< in memory of its own nodes
  unsigned nodes = 1;
  std::uint64_t node_bytes = 0;  ///< that it needs on each
};

/// The same numbers with every C++ library, whose own distributions differ.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  /// Above 0, and at most 1.
  double uniform() { return static_cast<double>((engine_() >> 11) + 1) * 0x1p-53; }
  std::size_t below(std::size_t count) { return engine_() % count; }
  double exponential(double mean) { return -mean * std::log(uniform()); }
  double log_uniform(double low, double high) { return low * std::pow(high / low, uniform()); }

 private:
  std::mt19937_64 engine_;
};

struct Trace {
  std::string origin;              ///< in words
  std::vector<Job> jobs{};         ///< in the order of their submission
  std::size_t unusable = 0;        ///< records with no time or no processors
  std::size_t without_memory = 0;  ///< jobs whose need is drawn as the generator does
};

inline constexpr std::size_t max_jobs = 10'000'000;

/// So many jobs that they ask for this share of the nodes' time.
Trace generate(std::size_t jobs, unsigned nodes, double load, std::uint64_t seed);

/// In the Standard Workload Format. Throws, naming the line.
Trace read_swf(const std::string& file, unsigned cores_of_node, std::uint64_t seed);

}  // namespace weft::bench::schedule
