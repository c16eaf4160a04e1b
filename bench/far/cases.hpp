// Paged views, mirrors and drains, over tcp, on a fabric of two servers.
#pragma once

#include "bench/harness/private_fabric.hpp"
#include "bench/progress.hpp"
#include "bench/target.hpp"

namespace weft::bench::far {

/// Both servers are on the servers' core.
struct Site {
  PrivateFabric& fabric;
  const Runtime& runtime;  ///< takes the fabric path
  Cores cores;
  Schedule schedule;
  std::uint64_t region_bytes;  ///< of what is scanned, and of what is drained
};

struct Case {
  std::string name;
  bool pages;  ///< whether it needs userfaultfd
  /// Adds one row of that name.
  void (*run)(const std::string& name, const Site& site, Comparison& found);
};

std::vector<Case> all_cases();

/// Says in `found` why it leaves any out.
void keep_possible(std::vector<Case>& cases, Comparison& found);
void run_cases(const std::vector<Case>& cases, bool quick, Progress& progress, Comparison& found);

// For the cases.

/// One way of doing a piece of work.
struct Lane {
  std::string carrier;
  std::string method;
  /// Does the work, checks what it has read, and returns the nanoseconds that one unit of it took.
  std::function<double()> sample;
};

/// They take turns in every round.
std::vector<Timing> race(const Site& site, const std::vector<Lane>& lanes);

template <class Work>
double time_of(std::size_t units, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
         static_cast<double>(units);
}

void expect_right(bool right);

// In paging.cpp.
void scan(const std::string& name, const Site& site, Comparison& found);
void random_faults(const std::string& name, const Site& site, Comparison& found);
void cached_pages(const std::string& name, const Site& site, Comparison& found);

// In copies.cpp.
void small_mirrored_get(const std::string& name, const Site& site, Comparison& found);
void large_mirrored_get(const std::string& name, const Site& site, Comparison& found);
void mirrored_put(const std::string& name, const Site& site, Comparison& found);
void drain_mapped(const std::string& name, const Site& site, Comparison& found);
void drain_remote(const std::string& name, const Site& site, Comparison& found);

}  // namespace weft::bench::far
