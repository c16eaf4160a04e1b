// fio against nbdkit's memory disk over TCP, which is the remote block pair that needs no kernel module.
#include <thread>

#include "base/error.hpp"
#include "bench/harness/child.hpp"
#include "bench/harness/patience.hpp"
#include "bench/outside.hpp"
#include "transports/tether/socket.hpp"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using Kind = Work::Kind;

constexpr std::size_t depth = 32;
constexpr Shape small_blocks{.block = 4_KiB, .count = 1024, .stride = 4_KiB};

class Nbdkit {
 public:
  /// It sleeps outside its turns.
  Nbdkit(unsigned threads, Cores cores)
      : threads_(threads),
        cores_(cores),
        port_(tether::Address::of(tether::Address(tether::ip_rail("127.0.0.1", 0)).listen().get()).port()),
        server_("nbdkit",
                {"nbdkit", "--exit-with-parent", "--ipaddr=127.0.0.1", fmt::format("--port={}", port_),
                 fmt::format("--threads={}", threads), "memory", std::to_string(small_blocks.size()),
                 "allocator=malloc"},
                {}, cores.servers) {
    // It does not say when it listens. Writing all of it also gives it its pages.
    for (const auto deadline = Clock::now() + 1min;; std::this_thread::sleep_for(50ms)) {
      try {
        fio({"--rw=write", "--bs=128k"});
        return;
      } catch (const Error& error) {
        if (error.code() != Errc::system || Clock::now() > deadline) throw;
      }
    }
  }

  std::string method() const { return fmt::format("fio's nbd engine; nbdkit --threads={}", threads_); }

  double time_ns(Kind kind) const {
    const bool reads = kind == Kind::get;
    const std::string report =
        fio({reads ? "--rw=randread" : "--rw=randwrite", "--bs=4k", fmt::format("--iodepth={}", depth),
             "--time_based", "--runtime=150ms", "--ramp_time=20ms", "--norandommap", "--gtod_reduce=1"});
    // In the terse form, these fields are the operations in a second.
    std::size_t at = report.find("3;fio");
    for (int field = 1; field < (reads ? 8 : 49) && at != std::string::npos; ++field)
      at = report.find(';', at + 1);
    const double rate = at == std::string::npos ? 0 : std::atof(report.c_str() + at + 1);
    if (rate <= 0) base::fail(Errc::malformed, "fio's report has no figures:\n{}", report);
    return 1e9 / rate;
  }

 private:
  std::string fio(Words options) const {
    options.insert(
        options.begin(),
        {"fio", "--output-format=terse", "--terse-version=3", "--name=peer", "--thread", "--ioengine=nbd",
         fmt::format("--uri=nbd://127.0.0.1:{}", port_), fmt::format("--size={}", small_blocks.size())});
    return Child("fio", options, {}, cores_.client).finish();
  }

  unsigned threads_;
  Cores cores_;
  unsigned port_;
  Child server_;
};

// On one core, one thread can beat the default of 16.
Outsider fastest_nbdkit(Testbed& testbed, Kind kind) {
  std::shared_ptr<const Nbdkit> best;
  double best_ns = 0;
  for (const unsigned threads : {1, 16}) {
    const auto server = std::make_shared<const Nbdkit>(threads, testbed.cores());
    const double time_ns = server->time_ns(kind);
    if (!best || time_ns < best_ns) std::tie(best, best_ns) = std::pair(server, time_ns);
  }
  return {"NBD on a TCP socket on loopback", best->method(), [best, kind] { return best->time_ns(kind); }};
}

OutsideCase random_blocks(const char* name, Kind kind) {
  const auto objection = [](Cores cores) {
    const bool possible = is_installed("fio", cores) && is_installed("nbdkit", cores);
    return possible ? "" : "the nvme cases at depth 32, because fio or nbdkit is missing; install them";
  };
  return {name,
          {kind, small_blocks},
          weft_at_depth(Path::nvme, depth, Order::random),
          true,
          "fio on nbdkit",
          ratio(4),
          [kind](Testbed& testbed) { return fastest_nbdkit(testbed, kind); },
          objection};
}

}  // namespace

std::vector<OutsideCase> fio_cases() {
  return {random_blocks("nvme 4 KiB random reads, depth 32", Kind::get),
          random_blocks("nvme 4 KiB random writes, depth 32", Kind::put)};
}

}  // namespace weft::bench
