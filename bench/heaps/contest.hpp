// Races the allocators, and weighs them.
#pragma once

#include "bench/harness/testbed.hpp"
#include "bench/heaps/cases.hpp"
#include "bench/progress.hpp"

namespace weft::bench::heaps {

/// What the testbed's pool must have to spare. It is taken only as it is leased.
inline constexpr std::uint64_t pool_bytes = 1_GiB;

/// Drops the cases and rivals that cannot run here, and says why in `found`.
void keep_possible(std::vector<Case>& cases, Comparison& found);

/// Adds the cases' times to `found`, and their memory if `with_memory`.
void run_cases(const std::vector<Case>& cases, bool with_memory, const Testbed& testbed, Progress& progress,
               Comparison& found);

}  // namespace weft::bench::heaps
