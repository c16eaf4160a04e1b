#include "bench/far/cases.hpp"

#include "base/error.hpp"
#include "base/userfault.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/statistics.hpp"

namespace weft::bench::far {

std::vector<Case> all_cases() {
  return {{"far memory, a scan of 8 times the cache, for each MiB", true, scan},
          {"far memory, a random fault", true, random_faults},
          {"far memory, cached pages, for each MiB", true, cached_pages},
          {"mirrored 8-byte get", false, small_mirrored_get},
          {"mirrored 1 MiB get", false, large_mirrored_get},
          {"mirrored 8-byte put", false, mirrored_put},
          {"drain, longest stall of a holder that maps", false, drain_mapped},
          {"drain, longest stall of a holder on tcp", false, drain_remote}};
}

void keep_possible(std::vector<Case>& cases, Comparison& found) {
  if (!base::open_userfault(false) && std::erase_if(cases, [](const Case& row) { return row.pages; }) != 0)
    found.left_out.emplace_back("far memory, because the process may not have a userfaultfd");
}

void run_cases(const std::vector<Case>& cases, bool quick, Progress& progress, Comparison& found) {
  if (cases.empty()) return;
  const std::uint64_t region_bytes = quick ? 32_MiB : 256_MiB;
  PrivateFabric fabric(region_bytes + 16_MiB, "tcp", found.cores.servers, 0);
  fabric.add_agent("second", region_bytes + 16_MiB, found.cores.servers);
  const Runtime runtime = fabric.open(Path::fabric);
  for (const Case& row : cases) {
    progress.begin(row.name);
    row.run(row.name, {fabric, runtime, found.cores, found.schedule, region_bytes}, found);
  }
}

std::vector<Timing> race(const Site& site, const std::vector<Lane>& lanes) {
  std::vector<Tally> tallies(lanes.size());
  std::vector<std::size_t> checks(lanes.size());
  for (const Lane& lane : lanes) lane.sample();
  interleave(lanes.size(), site.schedule.rounds, [&](std::size_t index) {
    stop_if_interrupted();
    site.fabric.await_sleep();
    std::vector<double> samples;
    for (const auto end = Clock::now() + site.schedule.turn; samples.empty() || Clock::now() < end;)
      samples.push_back(lanes[index].sample());
    checks[index] += samples.size();
    tallies[index].add(Distribution(samples).median(), samples);
  });
  std::vector<Timing> timings;
  timings.reserve(lanes.size());
  for (std::size_t index = 0; index < lanes.size(); ++index)
    timings.push_back(tallies[index].timing(lanes[index].carrier, lanes[index].method, 1, checks[index]));
  return timings;
}

void expect_right(bool right) {
  if (!right) base::fail(Errc::malformed, "wrong bytes have been read");
}

}  // namespace weft::bench::far
