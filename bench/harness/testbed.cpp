#include "bench/harness/testbed.hpp"

#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::bench {
namespace {

constexpr std::uint64_t memory_bytes = 8_MiB;
constexpr const char* region_name = "bench";
constexpr const char* ticket_variable = "BENCH_REGION_TICKET";

Cores prepare_process() {
  // FI_PROVIDER would hide the other peer's provider.
  for (const char* name : {"FI_PROVIDER", "WEFT_TRANSPORT"}) unsetenv(name);
  const Cores cores = choose_cores();
  if (!pin_to(cores.client)) base::fail_system("bind to a core");
  return cores;
}

}  // namespace

Testbed::Testbed(std::uint64_t spare_bytes)
    : cores_(prepare_process()),
      fabric_(4 * memory_bytes + spare_bytes, "tcp", cores_.servers),
      buffer_(memory_bytes),
      owner_(
          fabric_.open(Path::mapped).acquire({.size = memory_bytes, .mappable = true, .name = region_name})) {
  base::set_variable(ticket_variable, owner_.ticket().c_str());
}

Testbed::Holder& Testbed::holder(Path path) {
  return once(fmt::format("weft {}", base::name_of(path)), [&] {
    const bool block = path == Path::nvme;
    Runtime runtime = fabric_.open(block ? std::nullopt : std::optional(path));
    Region region =
        block ? runtime.acquire({.size = memory_bytes, .block = true}) : runtime.attach(region_name);
    if (region.path() != path) {
      base::fail(Errc::no_path, "weft did not take the {} path: {}", base::name_of(path),
                 region.path_reason());
    }
    Queue queue = runtime.queue();
    Pin pin = runtime.pin(buffer_.bytes());
    return Holder{std::move(runtime), std::move(region), std::move(queue), std::move(pin)};
  });
}

std::unique_ptr<Server> Testbed::start_target(const std::string& name) const {
  auto target =
      std::make_unique<Server>(std::vector<std::string>{"/proc/self/exe", "target", name}, cores_.servers);
  target->freeze();
  return target;
}

Region Testbed::region_of_target() {
  const char* ticket = std::getenv(ticket_variable);
  if (ticket == nullptr) base::fail(Errc::invalid_argument, "only `weft-bench compare` starts a target");
  return Runtime::open({.config_file = "/dev/null", .service = ""}).redeem(ticket, {.mappable = true});
}

void fail_operation(std::error_code error) {
  base::fail(static_cast<Errc>(error.value()), "an operation failed: {}", error.message());
}

}  // namespace weft::bench
