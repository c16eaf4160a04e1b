#include "bench/compare.hpp"

#include <fnmatch.h>

#include "base/error.hpp"
#include "bench/heaps/contest.hpp"
#include "bench/progress.hpp"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr Schedule full_schedule{.rounds = 31, .turn = 10ms};
constexpr Schedule quick_schedule{.rounds = 7, .turn = 2ms};

void keep_matches(Suite& suite, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return;
  const std::string example = suite.cases.front().name;
  std::vector<bool> used(patterns.size());
  const auto unwanted = [&](const auto& row) {
    bool wanted = false;
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      if (fnmatch(('*' + patterns[i] + '*').c_str(), row.name.c_str(), FNM_CASEFOLD) != 0) continue;
      used[i] = wanted = true;
    }
    return !wanted;
  };
  std::erase_if(suite.cases, unwanted);
  std::erase_if(suite.gauges, unwanted);
  std::erase_if(suite.heap_cases, unwanted);
  std::erase_if(suite.outside_cases, unwanted);
  std::erase_if(suite.job_cases, unwanted);
  std::erase_if(suite.far_cases, unwanted);
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    if (used[i]) continue;
    base::fail(Errc::not_found,
               "no case matches '{}'; give a part of a name such as '{}', with * for any text", patterns[i],
               example);
  }
}

CaseResult run_case(const Case& row, Testbed& testbed, Schedule schedule) {
  std::vector<std::vector<Entry>> competitors{row.weft(testbed, row.work)};
  for (const Rival& rival : row.rivals) competitors.push_back(rival.entrant(testbed, row.work));

  auto timings = race(competitors, testbed.memory(), schedule, [&] { testbed.fabric().await_sleep(); });
  const double blocks = row.per_block ? static_cast<double>(row.work.shape.count) : 1;
  for (Timing& timing : timings) {
    timing.median_ns /= blocks;
    timing.p99_ns /= blocks;
    for (double& round_ns : timing.rounds_ns) round_ns /= blocks;
  }

  CaseResult result{row.name, row.point, timings.front(), {}};
  for (std::size_t i = 0; i < row.rivals.size(); ++i) {
    result.rivals.push_back(judge(row.rivals[i].name, row.rivals[i].target, result.weft, timings[i + 1]));
  }
  return result;
}

}  // namespace

Comparison compare(Suite suite, const CompareOptions& options) {
  keep_matches(suite, options.only);
  if (options.brief) {
    const auto untargeted = [](const auto& rival) { return !rival.target; };
    for (Case& row : suite.cases) std::erase_if(row.rivals, untargeted);
    for (heaps::Case& row : suite.heap_cases) std::erase_if(row.rivals, untargeted);
    std::erase_if(suite.outside_cases, untargeted);
  }

  Testbed testbed(suite.heap_cases.empty() ? 0 : heaps::pool_bytes);
  Comparison found{testbed.cores(), testbed.page_size(), options.quick ? quick_schedule : full_schedule,
                   options.brief};
  if (found.cores.client == found.cores.servers) {
    fmt::print(stderr, "weft-bench: both ends share one core, so a round trip measures the scheduler\n");
  }

  const bool summary = options.quick && options.brief && options.only.empty();
  if (summary && std::erase_if(suite.heap_cases, [](const auto& row) { return !row.in_summary; }) > 0) {
    found.left_out.emplace_back("the other heap cases and their memory, to be short; add --only heap");
  }
  if (summary && !std::exchange(suite.job_cases, {}).empty())
    found.left_out.emplace_back("the MPI and SHMEM cases, to be short; add --only mpi or --only shmem");
  if (summary && !std::exchange(suite.far_cases, {}).empty())
    found.left_out.emplace_back(
        "far memory, mirrors and drains, to be short; add --only far, --only mirror or --only drain");
  for (Case& row : suite.cases)
    std::erase_if(row.rivals, [&](const Rival& rival) { return found.leaves_out(rival.objection()); });
  far::keep_possible(suite.far_cases, found);
  heaps::keep_possible(suite.heap_cases, found);
  jobs::keep_possible(suite.job_cases, found);
  keep_possible(suite.outside_cases, found);

  Progress progress(suite.cases.size() + suite.outside_cases.size() + suite.gauges.size() +
                    suite.heap_cases.size() + suite.far_cases.size() + (suite.job_cases.empty() ? 0 : 1));
  const auto run_all = [&](const auto& rows) {
    for (const auto& row : rows) {
      progress.begin(row.name);
      try {
        found.cases.push_back(run_case(row, testbed, found.schedule));
      } catch (const Error& error) {
        base::fail(base::code_of(error), "{}: {}", row.name, error.what());
      }
    }
  };
  run_all(suite.cases);
  run_all(suite.outside_cases);
  for (const Gauge& gauge : suite.gauges) {
    progress.begin(gauge.name);
    const auto [value, over] = gauge.read(testbed, found.schedule);
    found.gauges.push_back({gauge.name, value, gauge.unit, over, {gauge.target, value < gauge.bound}});
  }
  // From here on this thread only waits for the workers, which it has just woken on its own core.
  if (!found.cases.empty() || !found.gauges.empty()) found.contention = contention();
  if (!suite.job_cases.empty()) {
    progress.begin("MPI and SHMEM");
    jobs::run_cases(suite.job_cases, found);
  }
  far::run_cases(suite.far_cases, options.quick, progress, found);
  heaps::run_cases(suite.heap_cases, !summary, testbed, progress, found);
  return found;
}

}  // namespace weft::bench
