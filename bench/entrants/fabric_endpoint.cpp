#include "bench/entrants/fabric_endpoint.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <rdma/fi_cm.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <vector>

#include "base/environment.hpp"
#include "base/error.hpp"

namespace weft::bench {
namespace {

// Linking Debian's libfabric would cost every command 200 ms, and its handlers for fatal signals.
void* library() {
  static void* const handle = [] {
    base::set_variable("IPATH_NO_BACKTRACE", "1", base::IfSet::keep);
    void* loaded = dlopen("libfabric.so.1", RTLD_NOW);
    if (loaded == nullptr) base::fail(Errc::no_path, "cannot load libfabric: {}; install it", dlerror());
    return loaded;
  }();
  return handle;
}

#define LOADED(function) reinterpret_cast<decltype(&(function))>(dlsym(library(), #function))

}  // namespace

void FabricEndpoint::check(ssize_t result, const char* call) {
  if (result >= 0) return;
  base::fail(Errc::system, "libfabric by hand: {}: {}", call, LOADED(fi_strerror)(static_cast<int>(-result)));
}

void FabricEndpoint::Close::operator()(fi_info* info) const { LOADED(fi_freeinfo)(info); }

FabricEndpoint::FabricEndpoint(const std::string& provider) {
  const Owner<fi_info> hints(LOADED(fi_dupinfo)(nullptr));
  hints->caps = FI_RMA;
  hints->ep_attr->type = FI_EP_RDM;
  hints->fabric_attr->prov_name = strdup(provider.c_str());
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  // This also makes shm use its command queue, which beats its system call for small reads.
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_RMA_WAW | FI_ORDER_WAW;

  const auto own = [](auto& owner, const char* call, auto open) {
    decltype(owner.get()) object = nullptr;
    check(open(&object), call);
    owner.reset(object);
  };
  const char* node = provider == "shm" ? nullptr : "127.0.0.1";
  own(info_, "fi_getinfo", [&](auto out) {
    return LOADED(fi_getinfo)(FI_VERSION(1, 17), node, nullptr, node ? FI_SOURCE : 0, hints.get(), out);
  });
  own(fabric_, "fi_fabric", [&](auto out) { return LOADED(fi_fabric)(info_->fabric_attr, out, nullptr); });
  own(domain_, "fi_domain", [&](auto out) { return fi_domain(fabric_.get(), info_.get(), out, nullptr); });
  fi_cq_attr queue{.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_NONE};
  own(completions_, "fi_cq_open", [&](auto out) { return fi_cq_open(domain_.get(), &queue, out, nullptr); });
  fi_av_attr table{.type = FI_AV_TABLE};
  own(addresses_, "fi_av_open", [&](auto out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  own(endpoint_, "fi_endpoint",
      [&](auto out) { return fi_endpoint(domain_.get(), info_.get(), out, nullptr); });

  check(fi_ep_bind(get(), &addresses_->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(get(), &completions_->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION), "fi_ep_bind");
  check(fi_enable(get()), "fi_enable");
}

std::string FabricEndpoint::expose(std::span<std::byte> memory) {
  fid_mr* region = nullptr;
  check(fi_mr_reg(domain_.get(), memory.data(), memory.size(), FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0,
                  &region, nullptr),
        "fi_mr_reg");
  exposed_.reset(region);

  std::array<unsigned char, 256> name{};
  std::size_t size = name.size();
  check(fi_getname(&get()->fid, name.data(), &size), "fi_getname");
  const bool virtual_addresses = (info_->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
  return fmt::format("{} {} {}", virtual_addresses ? reinterpret_cast<std::uintptr_t>(memory.data()) : 0,
                     fi_mr_key(region), fmt::join(name.data(), name.data() + size, " "));
}

FabricEndpoint::Remote FabricEndpoint::connect(const std::string& line) {
  Remote remote{};
  std::istringstream fields(line);
  fields >> remote.base >> remote.key;
  std::vector<unsigned char> name;
  for (unsigned byte = 0; fields >> byte;) name.push_back(static_cast<unsigned char>(byte));
  const int inserted = fi_av_insert(addresses_.get(), name.data(), 1, &remote.address, 0, nullptr);
  check(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "fi_av_insert");
  return remote;
}

std::size_t FabricEndpoint::poll() {
  std::array<fi_cq_entry, 64> entries;
  const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
  if (count == -FI_EAGAIN) return 0;
  if (count == -FI_EAVAIL) {
    fi_cq_err_entry failure{};
    fi_cq_readerr(completions_.get(), &failure, 0);
    check(-failure.err, "an operation failed");
  }
  check(count, "fi_cq_read");
  return count;
}

std::string FabricEndpoint::describe() const {
  const std::uint32_t version = LOADED(fi_version)();
  return fmt::format("libfabric {}.{} {}", FI_MAJOR(version), FI_MINOR(version),
                     info_->fabric_attr->prov_name);
}

}  // namespace weft::bench
