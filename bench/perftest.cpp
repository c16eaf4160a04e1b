// The verbs path beside perftest.
#include <fmt/format.h>
#include <infiniband/verbs.h>

#include <sstream>
#include <thread>

#include "base/error.hpp"
#include "bench/entrants/loops.hpp"
#include "bench/harness/child.hpp"
#include "bench/harness/patience.hpp"
#include "bench/outside.hpp"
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

std::string objection(Cores cores) {
  try {
    own_port();
  } catch (const Error& error) {
    return fmt::format("the verbs cases, because {}", error.what());
  }
  return is_installed("ib_read_lat", cores) ? "" : "the verbs cases, because perftest is missing; install it";
}

/// `command` is of both of perftest's ends, and `factor` of its operations do the work, or a block.
OutsideCase beside(const char* name, const Work& work, const Words& command, double factor,
                   const char* method, bool streams = false) {
  const auto prepare = [=](Testbed& testbed) {
    const verbs::Port port = own_port();
    return Outsider{"perftest on " + port.name, method,
                    [=, cores = testbed.cores()] { return factor * run_perftest(command, port, cores); }};
  };
  return {name,    work,     (streams ? weft_stream : weft_call)(Path::verbs), streams, command.front(), {},
          prepare, objection};
}

}  // namespace

std::vector<OutsideCase> perftest_cases() {
  const Words read{"ib_read_lat", "--size=8"};
  const Words stream{"ib_write_bw",    "--size=8",    "--inline_size=8",
                     "--post_list=32", "--cq-mod=32", "--iters=4096"};
  return {
      beside("verbs 8-byte get", {Kind::get, {8}}, read, 1, "one read"),
      beside("verbs 8-byte put", {Kind::put, {8}}, {"ib_write_lat", "--size=8"}, 2,
             "a write there and one back"),
      beside("verbs 1 MiB put", {Kind::put, {1_MiB}},
             {"ib_write_bw", "--size=1048576", "--tx-depth=1", "--iters=20"}, 1, "one write at a time"),
      beside("verbs put of 1024 x 8 bytes, stride 64", {Kind::put, column}, stream, 1024,
             "1024 inline writes, in lists of 32"),
      beside("verbs 8 dependent reads", {Kind::chase, {.block = 8, .count = 8, .stride = 64}}, read, 8,
             "8 times one read"),
      beside("verbs stream of 8-byte puts", {Kind::put, {.block = 8, .count = 4096, .stride = 64}}, stream, 1,
             "inline writes, in lists of 32", true),
  };
}

}  // namespace weft::bench
