// Races with peers that are other people's programs, which run as new processes for each figure.
#pragma once

#include "bench/entrants/entrants.hpp"
#include "bench/target.hpp"

namespace weft::bench {

/// A peer that is ready to be run.
struct Outsider {
  std::string carrier;
  std::string method;
  /// Of the work once, or of a block of it.
  std::function<double()> time_ns;
};

struct OutsideCase {
  std::string name;
  Work work;
  Entrant weft;
  bool per_block;  ///< times are given for one block, not for the whole work

  std::string rival;
  std::optional<Target> target;
  std::function<Outsider(Testbed&)> prepare;
  /// What is left out and why, if this host cannot run it. Else empty.
  std::function<std::string(Cores)> objection;
};

/// The verbs path beside perftest, through one adapter of this host.
std::vector<OutsideCase> perftest_cases();
/// The nvme path beside fio on nbdkit.
std::vector<OutsideCase> fio_cases();

/// Says in `found` why it leaves any out.
void keep_possible(std::vector<OutsideCase>& cases, Comparison& found);
bool is_installed(const std::string& program, Cores cores);

CaseResult run_case(const OutsideCase& row, Testbed& testbed, Schedule schedule);

}  // namespace weft::bench
