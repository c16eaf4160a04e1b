#include "bench/outside.hpp"

#include "base/error.hpp"
#include "bench/harness/child.hpp"

namespace weft::bench {

bool is_installed(const std::string& program, Cores cores) {
  try {
    Child(program, {"sh", "-c", "command -v \"$0\"", program}, {}, cores.client).finish();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void keep_possible(std::vector<OutsideCase>& cases, Comparison& found) {
  std::erase_if(cases, [&](const OutsideCase& row) { return found.leaves_out(row.objection(found.cores)); });
}

// Starting the peer takes long, so there are as few rounds as in a heat.
CaseResult run_case(const OutsideCase& row, Testbed& testbed, Schedule schedule) {
  const Outsider outsider = row.prepare(testbed);
  const std::vector<Entry> entries = row.weft(testbed, row.work);
  const double blocks = row.per_block ? static_cast<double>(row.work.shape.count) : 1;
  Tally ours;
  Tally theirs;
  Timing last{};
  std::size_t checks = 0;
  interleave(2, heat_rounds(schedule.rounds), [&](std::size_t lane) {
    if (lane == 0) {
      last = race({entries}, testbed.memory(), {1, schedule.turn}, [] {}).front();
      ours.add(last.median_ns / blocks, {last.p99_ns / blocks});
      checks += last.checks;
    } else {
      testbed.fabric().await_sleep();
      const double time_ns = outsider.time_ns();
      theirs.add(time_ns, {time_ns});
    }
  });
  const Timing weft = ours.timing(last.carrier, last.method, last.batch, checks);
  return {row.name,
          {},
          weft,
          {judge(row.rival, row.target, weft, theirs.timing(outsider.carrier, outsider.method, 1, 0))}};
}

}  // namespace weft::bench
