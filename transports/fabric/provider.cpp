#include "transports/fabric/provider.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "base/error.hpp"
#include "base/loopback.hpp"
#include "base/text.hpp"
#include "transports/fabric/old_names.hpp"

namespace weft::fabric {

namespace {

// FI_PROVIDER=weft is meant for the application, but hides every other provider from weft too. This flag of
// libfabric's own, which is the same in 1.17 and 2.x, shows them again.
std::uint64_t flags_to_see_past_filter() {
  const char* const filter = std::getenv("FI_PROVIDER");
  return filter != nullptr && base::folded(filter) == own_provider ? std::uint64_t{1} << 60 : 0;
}

// A search for `net` also finds `net;ofi_rxm`, and lists it first.
Info find_endpoint(const std::string& provider, const std::string& host, bool strict_registration) {
  Info found = find_endpoints(provider, host, strict_registration);
  for (const fi_info* info = found.get(); info != nullptr; info = info->next) {
    if (provider == info->fabric_attr->prov_name) return Info(Library::get().dupinfo(info));
  }
  return found;
}

}  // namespace

Info find_endpoints(const std::string& provider, const std::string& host, bool strict_registration) {
  const Library& library = Library::get();
  const Info hints(library.dupinfo(nullptr));
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG | FI_RMA;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  if (strict_registration) {
    // A provider may drop the bits above if it can do without them, but it must honour these.
    hints->domain_attr->mr_mode = mr_basic;
    hints->mode |= local_mr;
  }
  if (!provider.empty()) hints->fabric_attr->prov_name = strdup(provider.c_str());

  fi_info* found = nullptr;
  library.getinfo(FI_VERSION(1, 17), host.empty() ? nullptr : host.c_str(), nullptr,
                  (host.empty() ? 0 : FI_SOURCE) | flags_to_see_past_filter(), hints.get(), &found);
  return Info(found);
}

Info describe_endpoint(const std::string& provider, const std::string& host, bool strict_registration) {
  Info info = find_endpoint(provider, {}, strict_registration);
  if (!info) {
    base::fail(
        Errc::no_path,
        "libfabric has no provider {} with reliable datagrams and RMA; see `fi_info -l`, and FI_PROVIDER",
        provider);
  }
  const std::uint32_t format = info->addr_format;
  // While no link has a carrier, the `tcp` of 2.x gives a format that 1.17 has no name for, and no address.
  if (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6 ||
      format == FI_SOCKADDR_IB || (format != FI_ADDR_STR && is_software(provider))) {
    // An adapter has no loopback address, and reaches its own host from any other.
    if (Info there = find_endpoint(provider, host, strict_registration)) {
      info = std::move(there);
    } else if (is_software(provider) || !base::is_loopback(host)) {
      base::fail(Errc::no_path, "libfabric's {} has no interface at {}", provider, host);
    }
  }
  // Only one-sided writes need it, and they ask. On a request it would cost an acknowledgement.
  info->tx_attr->op_flags = 0;
  return info;
}

std::string_view core_of(std::string_view provider) noexcept {
  return provider.substr(0, provider.find(';'));
}

bool is_software(std::string_view provider) noexcept {
  constexpr std::array<std::string_view, 6> names{"tcp", "net", "sockets", "udp", "shm", "sm2"};
  return std::find(names.begin(), names.end(), core_of(provider)) != names.end();
}

}  // namespace weft::fabric
