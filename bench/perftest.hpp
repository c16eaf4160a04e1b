// The verbs path beside perftest, through one adapter of this host.
#pragma once

#include "bench/entrants/entrants.hpp"
#include "bench/results.hpp"

namespace weft::bench {

struct AdapterCase {
  std::string name;
  Work work;
  Entrant weft;
  bool per_block;  ///< times are given for one block, not for the whole work

  std::vector<std::string> command;  ///< of both of perftest's ends
  double factor;                     ///< how many of its operations do the work, or a block
  std::string method;
};

std::vector<AdapterCase> adapter_cases();

/// Says in `found` why it leaves them out, if it does.
void keep_possible(std::vector<AdapterCase>& cases, Comparison& found);

CaseResult run_case(const AdapterCase& row, Testbed& testbed, Schedule schedule);

}  // namespace weft::bench
