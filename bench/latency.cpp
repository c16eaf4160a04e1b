#include "bench/latency.hpp"

#include <algorithm>
#include <weft/weft.hpp>

#include "base/config.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/statistics.hpp"
#include "bench/harness/testbed.hpp"
#include "bench/progress.hpp"

namespace weft::bench {
namespace {

std::size_t warm_up_for(std::size_t samples) { return samples / 10 + 1; }

template <class Once>
Distribution sample(std::size_t samples, Once once) {
  for (std::size_t left = warm_up_for(samples); left > 0; --left, stop_if_interrupted()) once();
  std::vector<double> times(samples);
  for (double& time : times) {
    const auto start = Clock::now();
    once();
    clobber();
    time = std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    stop_if_interrupted();
  }
  return Distribution(std::move(times));
}

class Sampler {
 public:
  Sampler(const Runtime& runtime, std::uint64_t largest, std::size_t samples)
      : sent_(largest),
        received_(largest),
        pins_{runtime.pin(sent_.bytes()), runtime.pin(received_.bytes())},
        region_(runtime.acquire({.size = largest})),
        queue_(runtime.queue()),
        samples_(samples) {}

  const Region& region() const { return region_; }

  LatencyRow transfer(const std::string& operation, std::uint64_t size) {
    const auto sent = sent_.bytes().first(size);
    const auto received = received_.bytes().first(size);
    const auto put = [&] { require(queue_.put(region_, 0, sent)); };
    const auto get = [&] { require(queue_.get(region_, 0, received)); };

    fill_randomly(sent, ++seed_);
    const bool timing_puts = operation == "put";
    if (!timing_puts) put();
    const Distribution times = timing_puts ? sample(samples_, put) : sample(samples_, get);
    if (timing_puts) get();
    return row(operation, size, times, std::equal(sent.begin(), sent.end(), received.begin()));
  }

  LatencyRow fetch_add() {
    std::uint64_t previous = 0;
    require(queue_.store(region_, 0, previous));
    const Distribution times = sample(samples_, [&] { require(queue_.fetch_add(region_, 0, 1, previous)); });
    return row("atomic", sizeof previous, times, previous + 1 == warm_up_for(samples_) + samples_);
  }

 private:
  static LatencyRow row(const std::string& operation, std::uint64_t size, const Distribution& times,
                        bool right) {
    if (!right)
      base::fail(Errc::malformed, "wrong bytes after the {} of {}", operation, base::format_size(size));
    LatencyRow made{.operation = operation, .size = size, .samples = times.size()};
    for (const double percent : latency_percentiles) made.percentiles_ns.push_back(times.percentile(percent));
    return made;
  }

  Pages sent_;
  Pages received_;
  Pin pins_[2];
  Region region_;
  Queue queue_;
  std::size_t samples_;
  std::uint64_t seed_ = 0;
};

}  // namespace

Latencies measure_latencies(const LatencyOptions& options) {
  std::uint64_t largest = sizeof(std::uint64_t);
  for (const std::uint64_t size : options.sizes) {
    if (size == 0 || size > LatencyOptions::max_size) {
      base::fail(Errc::invalid_argument, "cannot time {}: give sizes from 1 byte to {}",
                 base::format_size(size), base::format_size(LatencyOptions::max_size));
    }
    largest = std::max(largest, size);
  }

  const base::Config config = base::load_config();
  const auto path = options.path ? options.path : config.transport;
  const Cores cores = choose_cores();
  std::optional<PrivateFabric> fabric;
  if (config.service.empty()) {
    fabric.emplace(base::round_up(largest, 32_MiB), config.fabric.provider, cores.servers);
    if (!pin_to(cores.client)) base::fail_system("bind to a core");
  }
  Sampler sampler(fabric ? fabric->open(path) : Runtime::open({.transport = path}), largest, options.samples);

  Latencies found{.path = std::string(base::name_of(sampler.region().path())),
                  .carrier = sampler.region().path_reason(),
                  .clock_ns = sample(1000, [] {}).median()};
  Progress progress(options.operations.size());
  for (const std::string& operation : options.operations) {
    progress.begin(operation);
    if (operation == "atomic") {
      found.rows.push_back(sampler.fetch_add());
    } else {
      for (const std::uint64_t size : options.sizes) found.rows.push_back(sampler.transfer(operation, size));
    }
  }
  return found;
}

}  // namespace weft::bench
