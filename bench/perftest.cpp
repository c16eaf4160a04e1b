#include "bench/perftest.hpp"

#include <fmt/format.h>
#include <infiniband/verbs.h>

#include <sstream>
#include <thread>

#include "base/error.hpp"
#include "bench/entrants/loops.hpp"
#include "bench/harness/child.hpp"
#include "bench/harness/patience.hpp"
#include "bench/target.hpp"
#include "transports/verbs/port.hpp"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using Kind = Work::Kind;

// The one that weft takes for a server on loopback.
verbs::Port own_port() { return verbs::find_port("127.0.0.1"); }

// The fifth figure of the report's one row is the typical latency in microseconds, or the rate in millions.
double nanoseconds_in(const std::string& report, bool is_rate) {
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream row(line);
    double figure = 0;
    for (int field = 0; field < 5; ++field) row >> figure;
    if (row && figure > 0) return is_rate ? 1e3 / figure : 1e3 * figure;
  }
  base::fail(Errc::malformed, "perftest's report has no figures:\n{}", report);
}

double run_perftest(Words command, const verbs::Port& port, Cores cores) {
  const std::string name = command.front();
  command.insert(command.end(), {"--ib-dev", port.adapter->name, "--ib-port", std::to_string(port.number),
                                 "--CPU-freq", "--port", std::to_string(20'000 + getpid() % 10'000)});
  Child server(name, command, {}, cores.servers);
  command.emplace_back("127.0.0.1");
  // The server does not say when it listens.
  for (const auto deadline = Clock::now() + 1min;; std::this_thread::sleep_for(100ms)) {
    try {
      const std::string report = Child(name, command, {}, cores.client).finish();
      server.finish();
      return nanoseconds_in(report, name.ends_with("_bw"));
    } catch (const Error& error) {
      if (error.code() != Errc::system || Clock::now() > deadline) throw;
    }
  }
}

}  // namespace

std::vector<AdapterCase> adapter_cases() {
  const Entrant call = weft_call(Path::verbs);
  const Words read{"ib_read_lat", "--size=8"};
  const Words stream{"ib_write_bw",    "--size=8",    "--inline_size=8",
                     "--post_list=32", "--cq-mod=32", "--iters=4096"};
  return {
      {"verbs 8-byte get", {Kind::get, {8}}, call, false, read, 1, "one read"},
      {"verbs 8-byte put",
       {Kind::put, {8}},
       call,
       false,
       {"ib_write_lat", "--size=8"},
       2,
       "a write there and one back"},
      {"verbs 1 MiB put",
       {Kind::put, {1_MiB}},
       call,
       false,
       {"ib_write_bw", "--size=1048576", "--tx-depth=1", "--iters=20"},
       1,
       "one write at a time"},
      {"verbs put of 1024 x 8 bytes, stride 64",
       {Kind::put, column},
       call,
       false,
       stream,
       1024,
       "1024 inline writes, in lists of 32"},
      {"verbs 8 dependent reads",
       {Kind::chase, {.block = 8, .count = 8, .stride = 64}},
       call,
       false,
       read,
       8,
       "8 times one read"},
      {"verbs stream of 8-byte puts",
       {Kind::put, {.block = 8, .count = 4096, .stride = 64}},
       weft_stream(Path::verbs),
       true,
       stream,
       1,
       "inline writes, in lists of 32"},
  };
}

void keep_possible(std::vector<AdapterCase>& cases, Comparison& found) {
  if (cases.empty()) return;
  try {
    own_port();
    Child("perftest", {"sh", "-c", "command -v ib_read_lat"}, {}, found.cores.client).finish();
  } catch (const Error& error) {
    const char* const reason =
        error.code() == Errc::no_path ? error.what() : "perftest is missing; install it";
    found.left_out.push_back(fmt::format("the verbs cases, because {}", reason));
    cases.clear();
  }
}

// perftest needs two new processes for each figure, so there are as few rounds as in a heat.
CaseResult run_case(const AdapterCase& row, Testbed& testbed, Schedule schedule) {
  const verbs::Port port = own_port();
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
      const double time_ns = row.factor * run_perftest(row.command, port, testbed.cores());
      theirs.add(time_ns, {time_ns});
    }
  });
  const Timing weft = ours.timing(last.carrier, last.method, last.batch, checks);
  const Timing perftest = theirs.timing("perftest on " + port.name, row.method, 1, 0);
  return {row.name, {}, weft, {judge(row.command.front(), {}, weft, perftest)}};
}

}  // namespace weft::bench
