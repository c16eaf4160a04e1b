#include "bench/calibrate.hpp"

#include <cstring>
#include <weft/weft.hpp>

#include "base/config.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/statistics.hpp"
#include "bench/harness/testbed.hpp"

namespace weft::bench {
namespace {

constexpr std::uint64_t small_bytes = 8_KiB;
constexpr std::uint64_t large_bytes = 1_MiB;
constexpr std::uint64_t list_length = 64;

// The median of what `second` takes beyond `first`, in turns so that a change of pace meets both.
template <class First, class Second>
double extra_ns(std::size_t samples, First first, Second second) {
  const auto time = [](auto& once) {
    const auto start = Clock::now();
    once();
    clobber();
    return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
  };
  std::vector<double> extras(samples + 1);
  for (double& extra : extras) {
    const double base_ns = time(first);
    extra = time(second) - base_ns;
    stop_if_interrupted();
  }
  return std::max(Distribution({extras.begin() + 1, extras.end()}).median(), 1.0);
}

std::string rate_of(double bytes, double time_ns) {
  return fmt::format("{:.0f}M", std::clamp(bytes / time_ns * 1e9 / 1_MiB, 1.0, 1e7));
}

}  // namespace

std::string calibrate(std::size_t samples) {
  // With these every layout goes as a list, and every buffer without a pin is registered.
  for (const char* free : {"WEFT_VERBS_WORK_REQUEST", "WEFT_VERBS_REGISTRATION"})
    base::set_variable(free, "0");
  base::set_variable("WEFT_VERBS_COPY_RATE", "1");
  std::optional<PrivateFabric> fabric;
  if (base::load_config().service.empty()) {
    const Cores cores = choose_cores();
    fabric.emplace(32_MiB, "", cores.servers);
    if (!pin_to(cores.client)) base::fail_system("bind to a core");
  }
  const Runtime runtime = fabric ? fabric->open(Path::verbs) : Runtime::open({.transport = Path::verbs});
  const Region region = runtime.acquire({.size = large_bytes});
  Queue queue = runtime.queue();
  const Pages pinned(large_bytes);
  const Pages loose(large_bytes);
  const Pin pin = runtime.pin(pinned.bytes());

  const auto getting = [&](const Pages& pages, std::uint64_t size) {
    return [&, size] { require(queue.execute(Operation::get(region, 0, pages.bytes().first(size)))); };
  };
  const auto putting = [&](const Layout& layout) {
    return [&] { require(queue.put(region, 0, layout, pinned.bytes())); };
  };
  getting(pinned, 8)();
  if (queue.stats().one_sided == 0)
    base::fail(Errc::unsupported, "there is nothing one-sided to measure: {}", region.path_reason());

  const Layout two = Layout::strided(8, {{2, 64}});
  const Layout many = Layout::strided(8, {{2 + list_length, 64}});
  const double work_request_ns = extra_ns(samples, putting(two), putting(many)) / list_length;
  std::uint64_t word = 0;
  const double message_ns =
      extra_ns(samples, getting(pinned, 8), [&] { require(queue.load(region, 0, word)); });
  const double copy_ns = extra_ns(
      samples, [] {}, [&] { std::memcpy(pinned.bytes().data(), loose.bytes().data(), large_bytes); });
  const double small_ns = extra_ns(samples, getting(pinned, small_bytes), getting(loose, small_bytes));
  const double large_ns = extra_ns(samples, getting(pinned, large_bytes), getting(loose, large_bytes));

  return fmt::format(
      "# {}\n[verbs]\nwork_request = \"{:.0f}ns\"\nmessage = \"{:.0f}ns\"\nregistration = \"{:.0f}ns\"\n"
      "copy_rate = \"{}\"\nregistration_rate = \"{}\"\n",
      region.path_reason(), work_request_ns, message_ns, small_ns, rate_of(large_bytes, copy_ns),
      rate_of(large_bytes - small_bytes, std::max(large_ns - small_ns, 1.0)));
}

}  // namespace weft::bench
