// The table of what the allocators are given to do, and of what weft is expected to reach.
#pragma once

#include "bench/heaps/allocators.hpp"
#include "bench/target.hpp"

namespace weft::bench::heaps {

struct Job {
  enum class Kind {
    worker,
    tenfold,  ///< the workload with ten times the live blocks, beside the workload as it is
    python,
  };

  Kind kind;
  Workload workload{};
  /// About what an operation costs. It sets how many a turn has, which is the same for every allocator.
  std::chrono::nanoseconds pace{};

  bool operator==(const Job&) const = default;
};

struct Rival {
  Who who;
  std::optional<Target> target{};
};

/// One of weft's faces on one job. Neighbours with the same job share a race.
struct Case {
  std::string name;
  Job job;
  Who weft;
  std::vector<Rival> rivals;
  bool in_summary = false;
};

std::vector<Case> all_cases();

/// These three are against mimalloc.
Target resident_target();
Target leased_target();
Target growth_target();

}  // namespace weft::bench::heaps
