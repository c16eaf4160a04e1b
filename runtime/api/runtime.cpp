// <weft/c/runtime.h>
#include "runtime/runtime.hpp"

#include "runtime/api/boundary.hpp"

using namespace weft;
using namespace weft::runtime::api;

struct weft_pin {
  std::shared_ptr<runtime::Runtime> runtime;
  link::PinTable::Id id;

  const runtime::Birth& birth() const noexcept { return runtime->birth(); }
};

namespace {

base::Config config_of(const weft_runtime_options& options) {
  base::Config config = base::load_config(options.config_file == nullptr ? "" : options.config_file);
  if (options.service != nullptr) config.service = options.service;
  if (options.ca_file != nullptr) config.ca_file = options.ca_file;
  if (options.token != nullptr) config.token = options.token;
  if (options.timeout_ns != 0) config.timeout = from_ns(options.timeout_ns);
  const std::uint32_t transport = options.transport;
  if (transport > WEFT_PATH_NVME) base::fail(Errc::invalid_argument, "{} is not a weft_path", transport);
  if (transport != WEFT_PATH_BEST) config.transport = static_cast<Path>(transport);
  return config;
}

}  // namespace

weft_status weft_runtime_open(const weft_runtime_options* options, weft_runtime** runtime) {
  return guard([&] {
    weft_runtime*& result = required(runtime, "runtime");
    result = new weft_runtime{runtime::Runtime::open(config_of(read_struct(options)))};
  });
}

void weft_runtime_close(weft_runtime* runtime) { delete runtime; }

weft_status weft_next_event(weft_runtime* runtime, uint64_t timeout_ns, weft_event* event) {
  return guard([&] {
    required(event, "event");
    const std::optional<weft_event> next = core_of(runtime)->events().next(timeout_ns);
    if (!next) base::fail(Errc::timed_out, "no event came in time");
    write_struct(event, *next);
  });
}

int weft_event_fd(const weft_runtime* runtime) { return runtime->core->events().fd(); }

weft_status weft_pin_buffer(weft_runtime* runtime, const void* data, size_t size, weft_pin** pin) {
  return guard([&] {
    weft_pin*& result = required(pin, "pin");
    if (data == nullptr || size == 0) base::fail(Errc::invalid_argument, "there is no memory to pin");
    auto made = std::make_unique<weft_pin>(weft_pin{core_of(runtime), 0});
    made->id = made->runtime->pins().add({static_cast<std::byte*>(const_cast<void*>(data)), size});
    result = made.release();
  });
}

void weft_unpin(weft_pin* pin) {
  if (pin != nullptr && !pin->birth().inherited()) pin->runtime->pins().remove(pin->id);
  delete pin;
}

const std::shared_ptr<runtime::Runtime>& runtime::api::core_of(weft_runtime* runtime) {
  const auto& core = required(runtime, "runtime").core;
  core->check_process();
  return core;
}
