// The tables of what is measured, and of what weft is expected to reach.
#pragma once

#include <optional>

#include "bench/entrants/entrants.hpp"
#include "bench/far/cases.hpp"
#include "bench/heaps/cases.hpp"
#include "bench/jobs/cases.hpp"
#include "bench/outside.hpp"
#include "bench/target.hpp"

namespace weft::bench {

struct Rival {
  std::string name;
  Entrant entrant;
  std::optional<Target> target{};
  /// What is left out and why, if this host cannot run it. Else empty.
  std::function<std::string()> objection = [] { return ""; };
};

/// A race between weft and its rivals.
struct Case {
  std::string name;
  Work work;
  Entrant weft;
  std::vector<Rival> rivals;
  bool per_block = false;  ///< times are given for one block, not for the whole work
  std::optional<SweepPoint> point{};
};

/// A figure that is not a time.
struct Gauge {
  struct Reading {
    double value;
    std::string over;  ///< what it was taken over
  };

  std::string name;
  std::string unit;
  std::string target;
  double bound;  ///< the target is met below this
  std::function<Reading(Testbed&, Schedule)> read;
};

struct Suite {
  std::vector<Case> cases;
  std::vector<Gauge> gauges;
  std::vector<heaps::Case> heap_cases;
  std::vector<OutsideCase> outside_cases;
  std::vector<jobs::Case> job_cases;
  std::vector<far::Case> far_cases;
};

/// `weft-bench compare`
Suite headline_suite();
/// `weft-bench packing`
Suite packing_suite();

}  // namespace weft::bench
