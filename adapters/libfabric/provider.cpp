// The entry point, and the fabric.
#include "transports/fabric/provider.hpp"

#include <rdma/providers/fi_prov.h>

#include "adapters/libfabric/completions.hpp"
#include "adapters/libfabric/counter.hpp"
#include "adapters/libfabric/events.hpp"
#include "adapters/libfabric/info.hpp"

namespace weft::provider {
namespace {

int try_wait(fid_fabric* /*fabric*/, fid** objects, int count) noexcept {
  return guarded([&] {
    for (fid* object : std::span(objects, count)) {
      Waitable* waitable = CompletionQueue::checked(object);
      if (waitable == nullptr) waitable = Counter::checked(object);
      if (waitable == nullptr) waitable = EventQueue::checked(object);
      if (waitable == nullptr || !waitable->has_descriptor()) return -FI_EINVAL;
      if (!waitable->try_wait()) return -FI_EAGAIN;
    }
    return 0;
  });
}

constinit fi_ops_fabric fabric_calls{
    .size = sizeof(fi_ops_fabric),
    .domain = [](fid_fabric* fabric, fi_info* info, fid_domain** domain,
                 void* context) { return open_object<Domain>(domain, Fabric::of(fabric), *info, context); },
    .passive_ep = unsupported,
    .eq_open =
        [](fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** queue, void* context) {
          return Waitable::offers(attributes->wait_obj)
                     ? open_object<EventQueue>(queue, Fabric::of(fabric), *attributes, context)
                     : -FI_ENOSYS;
        },
    .wait_open = unsupported,
    .trywait = try_wait,
    .domain2 = unsupported};

}  // namespace

Fabric::Fabric(void* context) noexcept : Object(FI_CLASS_FABRIC, context) { ops = &fabric_calls; }

}  // namespace weft::provider

extern "C" __attribute__((visibility("default"))) fi_provider* fi_prov_ini() {
  using namespace weft::provider;
  // libfabric keeps state in it, and skips a provider that is older than what its caller asks for.
  static fi_provider provider{.version = FI_VERSION(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR),
                              .fi_version = fi_version(),
                              .name = weft::fabric::own_provider,
                              .getinfo = get_info,
                              .fabric = [](fi_fabric_attr*, fid_fabric** fabric,
                                           void* context) { return open_object<Fabric>(fabric, context); },
                              .cleanup = [] {}};
  // For `fi_info -e`. They are read with the rest of weft's settings.
  const std::pair<const char*, const char*> parameters[] = {
      {"interface", "The network interface for peers on other hosts (default: none, so loopback)"},
      {"pool", "The service's pool to lease rings from (default: this process's own memory)"},
      {"ring", "The size of the ring to each peer that shares memory (default: 128K)"},
      {"unexpected", "The memory for messages that no receive has matched (default: 64M)"},
      {"single_copy",
       "Whether the kernel copies large local messages: auto, always or never (default: auto)"}};
  for (const auto& [name, help] : parameters) fi_param_define(&provider, name, FI_PARAM_STRING, "%s", help);
  return &provider;
}
