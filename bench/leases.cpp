#include "bench/leases.hpp"

#include <sys/resource.h>

#include <atomic>
#include <thread>
#include <weft/weft.hpp>

#include "base/error.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/statistics.hpp"
#include "bench/harness/testbed.hpp"
#include "bench/progress.hpp"
#include "control/client/client.hpp"
#include "control/redfish/json.hpp"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr std::uint64_t lease_bytes = 4_KiB;
constexpr double most_cycle_ms = 5;
constexpr double most_service_mib = 512;
constexpr double most_growth = 2;

GaugeResult below(std::string name, double value, const char* unit, double limit, std::string over) {
  return {
      std::move(name), value, unit, std::move(over), {fmt::format("under {}{}", limit, unit), value < limit}};
}

GaugeResult noted(std::string name, double value, const char* unit, std::string over) {
  return {std::move(name), value, unit, std::move(over), {"", true}};
}

/// Times work beside the service's own count of its time in commits.
class Stopwatch {
 public:
  explicit Stopwatch(const base::Config& config) : origin_(control::service_origin(config)) {}

  struct Times {
    Distribution whole_ms;
    Distribution beyond_commits_ms;
  };

  template <class Work, class Tidy>
  Times time(std::size_t samples, const Work& work, const Tidy& tidy) {
    std::vector<double> whole;
    std::vector<double> beyond;
    for (std::size_t sample = 0; sample <= samples; ++sample, stop_if_interrupted()) {
      const double committing = commit_ms();
      const auto start = Clock::now();
      work();
      const double time = Milliseconds(Clock::now() - start).count();
      // The first warms the connections.
      if (sample != 0) beyond.push_back(whole.emplace_back(time) - (commit_ms() - committing));
      tidy();
    }
    return {Distribution(whole), Distribution(beyond)};
  }

  double metric(const std::string& name) {
    const control::Answer answer = caller_.wait(origin_, {"GET", "/metrics", "", 60s});
    const std::size_t at = answer.body.find('\n' + name + ' ');
    if (at == std::string::npos) throw control::error_of(answer, origin_.url);
    return std::stod(answer.body.substr(at + name.size() + 2));
  }

 private:
  double commit_ms() { return 1000 * metric("weft_commit_seconds_total"); }

  control::Origin origin_;
  control::Caller caller_;
};

GaugeResult time_cycle(const PrivateFabric& fabric, Stopwatch& watch, Path path, std::size_t samples) {
  Runtime runtime = fabric.open(path);
  Queue queue = runtime.queue();
  const auto cycle = [&] {
    const Region region = runtime.acquire({.size = lease_bytes});
    std::byte first{1};
    require(queue.get(region, 0, std::span(&first, 1)));
    if (first != std::byte{0}) base::fail(Errc::malformed, "a new lease does not read as zeros");
  };
  const Stopwatch::Times times = watch.time(samples, cycle, [] {});
  return below(
      fmt::format("acquire, first byte and release, {}", path == Path::mapped ? "mapped" : "fabric"),
      times.beyond_commits_ms.median(), " ms", most_cycle_ms,
      fmt::format("median of {}, beyond commits; {:.2f} ms with them", samples, times.whole_ms.median()));
}

/// Real clients, each with its own connections, stream of events and renewals.
class Crowd {
 public:
  Crowd(const base::Config& config, std::size_t clients) {
    if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      ::setrlimit(RLIMIT_NOFILE, &files);
    }
    const auto count_loss = [this](const control::LeaseId&, control::LeaseNews news, const std::string&) {
      lost_ += news == control::LeaseNews::lost ? 1 : 0;
    };
    for (; clients_.size() < clients; stop_if_interrupted())
      clients_.push_back(control::connect_to_service(config, count_loss));
  }

  void grow_to(std::size_t leases) {
    for (; held_ < leases; ++held_, stop_if_interrupted())
      clients_[held_ % clients_.size()]->acquire({.size_bytes = lease_bytes});
  }

  Stopwatch::Times time_acquire(Stopwatch& watch, std::size_t samples) {
    control::Client& client = *clients_.front();
    control::LeaseId lease;
    return watch.time(
        samples, [&] { lease = client.acquire({.size_bytes = lease_bytes}).id; },
        [&] { client.release(lease); });
  }

  std::size_t lost() const noexcept { return lost_; }

 private:
  std::atomic<std::size_t> lost_ = 0;
  std::size_t held_ = 0;
  std::vector<std::unique_ptr<control::Client>> clients_;
};

}  // namespace

std::vector<GaugeResult> measure_leases(const LeaseOptions& options) {
  const Cores cores = choose_cores();
  const PrivateFabric fabric(options.leases * lease_bytes + 32_MiB, "", cores.servers, 0);
  if (!pin_to(cores.client)) base::fail_system("bind to a core");
  base::Config config = fabric.client_config();
  config.transport = Path::fabric;
  Stopwatch watch(config);
  Progress progress(4);

  progress.begin("single leases");
  std::vector gauges{time_cycle(fabric, watch, Path::mapped, options.samples),
                     time_cycle(fabric, watch, Path::fabric, options.samples)};

  const std::size_t few = std::max<std::size_t>(options.leases / 100, 1);
  progress.begin(fmt::format("{} leases", few));
  Crowd crowd(config, options.clients);
  crowd.grow_to(few);
  const Stopwatch::Times before = crowd.time_acquire(watch, options.samples);
  progress.begin(fmt::format("{} leases", options.leases));
  crowd.grow_to(options.leases);
  const Stopwatch::Times after = crowd.time_acquire(watch, options.samples);

  progress.begin("renewing");
  const auto start = Clock::now();
  const auto cpu_before = fabric.cpu_time();
  for (; Clock::now() < start + std::chrono::seconds(options.hold_seconds); stop_if_interrupted())
    std::this_thread::sleep_for(100ms);
  const double load = 100 * Milliseconds(fabric.cpu_time() - cpu_before) / Milliseconds(Clock::now() - start);
  const double held = watch.metric("weft_tenant_leases{tenant=\"admin\"}");
  if (crowd.lost() != 0 || held != static_cast<double>(options.leases))
    base::fail(Errc::lease_ended, "the service holds {} of {} leases, and {} were reported lost", held,
               options.leases, crowd.lost());

  const std::string crowded = fmt::format("{} leases of 4 KiB, {} clients", options.leases, options.clients);
  const auto mib = [](std::uint64_t bytes) { return static_cast<double>(bytes) / 1_MiB; };
  const auto growth = [&](const char* what, const Distribution Stopwatch::Times::*times) {
    return below(fmt::format("acquire at {} leases over at {}, {}", options.leases, few, what),
                 (after.*times).median() / (before.*times).median(), "x", most_growth,
                 fmt::format("{:.2f} ms over {:.2f} ms, medians of {}", (after.*times).median(),
                             (before.*times).median(), options.samples));
  };
  gauges.insert(gauges.end(),
                {growth("whole", &Stopwatch::Times::whole_ms),
                 growth("beyond commits", &Stopwatch::Times::beyond_commits_ms),
                 below("service's peak resident size", mib(fabric.service().peak_bytes()), " MiB",
                       most_service_mib, crowded),
                 noted("agent's peak resident size", mib(fabric.agent().peak_bytes()), " MiB",
                       fmt::format("with {:.0f} MiB of leased bytes", mib(options.leases * lease_bytes))),
                 below("load of service and agent while all renew", load, "%", 100,
                       fmt::format("of one core, for {} s, with no lease lost", options.hold_seconds))});
  return gauges;
}

}  // namespace weft::bench
