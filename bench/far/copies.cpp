// A mirror beside a plain region, and what a drain costs a holder.
#include <future>
#include <weft/weft.hpp>

#include "base/units.hpp"
#include "bench/far/cases.hpp"
#include "bench/harness/child.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/statistics.hpp"
#include "bench/harness/testbed.hpp"

namespace weft::bench::far {
namespace {

// Both are served by the same server. The plain one does its work `plain_times` for each of the mirror's.
void race_mirror(const std::string& name, const Site& site, Comparison& found, Work::Kind kind,
                 std::size_t size, int plain_times, const std::string& rival, const Target& target) {
  const Region mirror = site.runtime.acquire({.size = 2_MiB, .copies = 2});
  const Region plain = site.runtime.acquire({.size = 2_MiB, .pool = mirror.pool()});
  Queue queue = site.runtime.queue();
  std::vector<std::byte> bytes(size), read(size);
  std::uint64_t seed = 0;
  const auto lane = [&](const Region& region, int times) {
    return Lane{
        region.path_reason(), times == 1 ? "one blocking call" : "blocking calls", [&, times] {
          const std::size_t count = size < 4_KiB ? 32 : 4;
          fill_randomly(std::span(kind == Work::Kind::get ? read : bytes).first(8), ++seed);
          const double time_ns = time_of(count, [&] {
            for (std::size_t i = 0; i < count * times; ++i)
              require(kind == Work::Kind::get ? queue.get(region, 0, read) : queue.put(region, 0, bytes));
          });
          if (kind == Work::Kind::put) require(queue.get(region, 0, read));
          expect_right(read == bytes);
          return time_ns;
        }};
  };
  fill_randomly(bytes, 0);
  for (const Region* region : {&mirror, &plain}) require(queue.put(*region, 0, bytes));
  const std::vector timings = race(site, {lane(mirror, 1), lane(plain, plain_times)});
  found.cases.push_back({name, {}, timings[0], {judge(rival, target, timings[0], timings[1])}});
}

// The holder counts without a pause, from before the command starts until after it has ended.
double longest_stall_ms(const Site& site, const Region& region, Queue& queue, std::uint64_t& count) {
  const std::string pool = region.pool();
  const auto command = [&](Words words) {
    words.insert(words.begin(), {sibling_program("weft"), "--config", "/dev/null", "drain", pool});
    Child("weft drain", words, site.fabric.environment(), site.cores.servers).finish();
  };
  std::atomic<bool> over = false;
  auto drained = std::async(std::launch::async, [&] {
    const std::shared_ptr<void> in_any_case(nullptr, [&](void*) { over = true; });
    command({});
  });
  Clock::duration longest{};
  for (Clock::time_point last = Clock::now(); !over; ++count) {
    std::uint64_t previous = 0;
    require(queue.fetch_add(region, 0, 1, previous));
    expect_right(previous == count);
    const Clock::time_point before = std::exchange(last, Clock::now());
    longest = std::max(longest, last - before);
  }
  drained.get();
  expect_right(region.pool() != pool);
  command({"--cancel"});
  return std::chrono::duration<double, std::milli>(longest).count();
}

void gauge_drain(const std::string& name, const Site& site, Comparison& found,
                 std::optional<Path> transport) {
  constexpr double bound_ms = 50;
  const Runtime runtime = site.fabric.open(transport);
  const Region region = runtime.acquire({.size = site.region_bytes});
  Queue queue = runtime.queue();
  std::vector<std::byte> bytes(1_MiB);
  fill_randomly(bytes, 1);
  for (std::uint64_t offset = bytes.size(); offset < region.size(); offset += bytes.size())
    require(queue.put(region, offset, bytes));
  std::uint64_t count = 0;
  std::vector<double> stalls(heat_rounds(site.schedule.rounds));
  for (double& stall : stalls) stall = longest_stall_ms(site, region, queue, count);
  const double worst = std::ranges::max(stalls);
  found.gauges.push_back({name,
                          worst,
                          "ms",
                          fmt::format("{} drains of {}; the median is {:.0f} ms", stalls.size(),
                                      base::format_size(region.size()), Distribution(stalls).median()),
                          {fmt::format("under {} ms", bound_ms), worst < bound_ms}});
}

}  // namespace

void small_mirrored_get(const std::string& name, const Site& site, Comparison& found) {
  race_mirror(name, site, found, Work::Kind::get, 8, 1, "weft, one copy", ratio(0.95));
}

void large_mirrored_get(const std::string& name, const Site& site, Comparison& found) {
  race_mirror(name, site, found, Work::Kind::get, 1_MiB, 1, "weft, one copy", ratio(0.95));
}

void mirrored_put(const std::string& name, const Site& site, Comparison& found) {
  race_mirror(name, site, found, Work::Kind::put, 8, 2, "weft, two plain puts", ratio(0.95));
}

void drain_mapped(const std::string& name, const Site& site, Comparison& found) {
  gauge_drain(name, site, found, std::nullopt);
}

void drain_remote(const std::string& name, const Site& site, Comparison& found) {
  gauge_drain(name, site, found, Path::fabric);
}

}  // namespace weft::bench::far
