// Mixed clients on every path, under kills, freezes and partitions, with every byte checked.
//
// The clients work in two shifts: a short one with no faults, which loads all that is loaded on first need,
// and the soak itself. After each they let go of everything, and the site must then be as it was.
#include <gtest/gtest.h>

#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/units.hpp"
#include "tests/soak/census.hpp"
#include "tests/soak/nemesis.hpp"
#include "tests/soak/report.hpp"

namespace weft::soak {
namespace {

constexpr const char* usage = R"(Usage: ./dev soak [--duration TIME] [--seed NUMBER] [--timeout TIME]

  --duration  How long the faults go on (default: 30min), and as long again on an RDMA adapter if there is one
  --seed      Decides the faults and each client's operations, but not how they interleave (default: a new one)
  --timeout   weft's own (default: 2s). A lease's term, the faults' lengths and the clients' pauses follow it.
              Raise it on a busy or emulated machine.
)";

constexpr std::uint64_t warming_rounds = 32;
// A burst of requests opens more connections between the service and an agent, which last this long unused:
// `idle_time` in control/redfish/loop.cpp.
constexpr auto idle_connection_time = 120s;

Settings settings;

bool has_adapter() {
  std::error_code none;
  return !std::filesystem::is_empty("/sys/class/infiniband", none) && !none;
}

void begin_shift(Site& site) {
  std::memset(static_cast<void*>(&site.board().shared), 0, sizeof(Board::Shared));
  site.weft({"acquire", "--size", "1M", "--pool", "steady", "--name", std::string(commons[0])});
  site.weft({"acquire", "--size", "1M", "--copies", "2", "--name", std::string(commons[1])});
  site.weft({"acquire", "--size", "8M", "--pool", "steady", "--name", std::string(shared_heap_name)});
  ++site.board().shift;
}

void end_shift(Site& site, const std::string& capacity) {
  ++site.board().shift;
  site.await_rest();
  for (const Leased& region : leased_regions(site)) {
    if (region.kept) site.weft({"release", region.name});
  }
  site.await([&] {
    const std::string now = capacity_of(site);
    return now == capacity ? "" : "the pools have" + now + "\nand had" + capacity;
  });
}

/// Once no process has opened or closed a descriptor for a while.
std::vector<Footprint> footprints_at_rest(Site& site) {
  std::vector<Footprint> last = footprints_of(site);
  site.await([&] {
    site.pause(settings.timeout);
    const std::vector<Footprint> before = std::exchange(last, footprints_of(site));
    const std::string changes = growth(before, last) + growth(last, before);
    return changes.empty() ? "" : "the processes do not come to rest:" + changes;
  });
  return last;
}

void expect_work_on_every_path(Site& site) {
  const Way remote = site.network != nullptr ? fabric : verbs;
  for (const Way way : {mapped, remote, nvme}) {
    for (unsigned work = 0; work < work_count; ++work) {
      const bool possible = work == mirror ? way == remote
                            : work == heap ? way == mapped
                                           : work != atomic || way != nvme;
      EXPECT_TRUE(!possible || site.board().tally[way].checked[work] != 0)
          << "no " << work_names[work] << " were checked on the " << way_names[way] << " path";
    }
  }
}

void soak(Site& site, Nemesis& nemesis) {
  const std::string capacity = capacity_of(site);
  say("warming up");
  begin_shift(site);
  site.await_progress(warming_rounds);
  end_shift(site, capacity);
  const std::vector<Footprint> before = footprints_at_rest(site);

  std::memset(static_cast<void*>(&site.board().tally), 0, sizeof(Board::tally));
  begin_shift(site);
  const auto start = Clock::now();
  for (Progress progress(site); Clock::now() - start < settings.duration;
       progress.show(Clock::now() - start, nemesis))
    nemesis.strike(Clock::now() - start);
  say("waiting for the leases of killed clients to expire");
  print_work(site.board(), nemesis);
  end_shift(site, capacity);
  say("every pool has all of its capacity, and no file is left");
  expect_work_on_every_path(site);

  std::uint64_t leases = 0;
  for (const Board::Tally& tally : site.board().tally) leases += tally.checked[lease];
  std::vector<Footprint> after;
  try {
    site.await(
        [&] {
          const std::string grown = growth(before, after = footprints_of(site), leases);
          return grown.empty() ? "" : "these have grown:" + grown;
        },
        idle_connection_time);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  print_footprints(before, after);
}

void soak_on(test::Network* network) {
  const std::string command = "./dev soak --duration " + std::to_string(settings.duration / 1s) +
                              "s --seed " + std::to_string(settings.seed) + " --timeout " +
                              std::to_string(settings.timeout / 1ms) + "ms";
  say(command);
  {
    Site site(settings, network);
    Nemesis nemesis(site);
    try {
      soak(site, nemesis);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    if (testing::Test::HasFailure()) {
      print_evidence(site, nemesis);
      for (const Member& member : site.members()) member.process.kill();
    }
  }
  if (testing::Test::HasFailure()) say("to repeat it: " + command);
}

/// The parameter is the path of the clients that have no pool on their own host.
using Soak = testing::TestWithParam<Way>;

TEST_P(Soak, KeepsEveryPromiseAndLeaksNothing) {
  if (GetParam() == verbs) {
    say("verbs runs in this host's own namespace, where the adapter is, so there are no partitions");
    return soak_on(nullptr);
  }
  if (!has_adapter()) say("verbs is left out: this host has no RDMA adapter (see docs/lab.md)");
  std::optional<test::Network> network;
  try {
    network.emplace();
  } catch (const std::exception& error) {
    GTEST_SKIP() << "cannot make network namespaces: " << error.what();
  }
  soak_on(&*network);
}

INSTANTIATE_TEST_SUITE_P(, Soak,
                         testing::ValuesIn(has_adapter() ? std::vector{fabric, verbs} : std::vector{fabric}),
                         [](const auto& each) { return std::string(way_names[each.param]); });

void parse(const std::vector<std::string>& words) {
  settings.seed = std::random_device()();
  for (std::size_t at = 0; at < words.size(); at += 2) {
    const std::string &option = words[at], value = at + 1 < words.size() ? words[at + 1] : "";
    if (option == "--duration") {
      settings.duration = base::parse_duration(value);
    } else if (option == "--timeout") {
      settings.timeout = base::parse_duration(value);
    } else if (option != "--seed") {
      throw std::invalid_argument("there is no option " + option);
    } else if (value.empty() || value.size() > 19 ||
               value.find_first_not_of("0123456789") != std::string::npos) {
      throw std::invalid_argument("a seed is a number of up to 19 digits");
    } else {
      settings.seed = std::stoull(value);
    }
  }
}

}  // namespace
}  // namespace weft::soak

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--help") return std::fputs(weft::soak::usage, stdout), 0;
  testing::InitGoogleTest(&argc, argv);
  try {
    weft::soak::parse({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "soak: %s\n%s", error.what(), weft::soak::usage);
    return 2;
  }
  return RUN_ALL_TESTS();
}
