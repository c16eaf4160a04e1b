// Runs a suite on a testbed of its own.
#pragma once

#include "bench/cases.hpp"
#include "bench/results.hpp"

namespace weft::bench {

struct CompareOptions {
  bool quick = false;
  bool brief = false;               ///< leaves out the rivals that have no target
  std::vector<std::string> only{};  ///< shell patterns, of which a name must hold one
};

Comparison compare(Suite suite, const CompareOptions& options);

}  // namespace weft::bench
