#include "transports/fabric/endpoint.hpp"

#include <rdma/fi_cm.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "base/units.hpp"
#include "transports/fabric/old_names.hpp"
#include "transports/fabric/provider.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::fabric {
namespace {

constexpr std::size_t max_name_bytes = 256;

template <class T, class Open>
Owned<T> open_object(std::string_view action, Open open) {
  T* object = nullptr;
  check(open(&object), action);
  return Owned<T>(object);
}

[[noreturn]] void fail_registration(int result, std::size_t size_bytes) {
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  if (result == -FI_ENOMEM && locked.rlim_cur != RLIM_INFINITY) {
    base::fail(Errc::no_path,
               "cannot register {} with libfabric: the locked-memory limit is {}; raise it with `ulimit -l`",
               base::format_size(size_bytes), base::format_size(locked.rlim_cur));
  }
  base::fail(Errc::no_path, "cannot register {} with libfabric: {}", base::format_size(size_bytes),
             Library::get().strerror(-result));
}

}  // namespace

Endpoint::Endpoint(const std::string& provider, const std::string& host, bool strict_registration,
                   Waiting waiting)
    : info_(describe_endpoint(provider, host, strict_registration)),
      registered_buffers_(strict_registration || (info_->domain_attr->mr_mode & FI_MR_LOCAL) != 0),
      inject_bytes_(info_->tx_attr->inject_size) {
  fabric_ = open_object<fid_fabric>("open the fabric", [&](fid_fabric** out) {
    return Library::get().fabric(info_->fabric_attr, out, nullptr);
  });
  domain_ = open_object<fid_domain>("open a fabric domain", [&](fid_domain** out) {
    return fi_domain(fabric_.get(), info_.get(), out, nullptr);
  });
  open_completion_queue(waiting);
  fi_av_attr table{.type = FI_AV_UNSPEC};
  peers_ = open_object<fid_av>("open an address vector",
                               [&](fid_av** out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  endpoint_ = open_object<fid_ep>("open a fabric endpoint", [&](fid_ep** out) {
    return fi_endpoint(domain_.get(), info_.get(), out, nullptr);
  });
  check(fi_ep_bind(raw(), &peers_->fid, 0), "bind an address vector");
  check(fi_ep_bind(raw(), &queue_->fid, FI_TRANSMIT | FI_RECV), "bind a completion queue");
  check(fi_enable(raw()), "enable a fabric endpoint");
}

void Endpoint::open_completion_queue(Waiting waiting) {
  fi_cq_attr attributes{.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
  queue_ = open_object<fid_cq>("open a completion queue", [&](fid_cq** out) {
    if (waiting == Waiting::on_descriptor && fi_cq_open(domain_.get(), &attributes, out, nullptr) == 0)
      return 0;
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(domain_.get(), &attributes, out, nullptr);
  });
  if (attributes.wait_obj == FI_WAIT_NONE || fi_control(&queue_->fid, FI_GETWAIT, &wait_fd_) != 0)
    wait_fd_ = -1;
}

std::string Endpoint::name() const {
  std::array<char, max_name_bytes> bytes{};
  std::size_t size = bytes.size();
  check(fi_getname(&endpoint_->fid, bytes.data(), &size), "name a fabric endpoint");
  return {bytes.data(), size};
}

std::string Endpoint::significant_part(std::string_view peer_name) const {
  std::string part(peer_name);
  part.resize(info_->addr_format == FI_ADDR_STR ? std::min(part.find('\0'), part.size()) : name().size());
  return part;
}

fi_addr_t Endpoint::insert(std::string_view peer_name) {
  const std::string address = significant_part(peer_name);
  fi_addr_t peer = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(peers_.get(), address.c_str(), 1, &peer, 0, nullptr);
  check(inserted == 0 ? -FI_EINVAL : inserted, "take the peer's fabric address");
  return peer;
}

void Endpoint::remove(fi_addr_t peer) noexcept { fi_av_remove(peers_.get(), &peer, 1, 0); }

Registration Endpoint::register_buffers(std::span<std::byte> memory) {
  return registered_buffers_ ? register_memory(memory, FI_SEND | FI_RECV | FI_READ | FI_WRITE)
                             : Registration();
}

Registration Endpoint::register_target(std::span<std::byte> memory, bool writable) {
  return register_memory(memory, FI_REMOTE_READ | (writable ? FI_REMOTE_WRITE : 0));
}

bool Endpoint::caches_registrations() {
  const mapped::Mapping page = mapped::Mapping::anonymous(4096);
  const Registration first = register_target(page.bytes(), true);
  return first.key() == register_target(page.bytes(), false).key();
}

// An endpoint to which registrations are bound refuses to close before them.
void Endpoint::halt() noexcept {
  if ((info_->domain_attr->mr_mode & FI_MR_ENDPOINT) == 0) endpoint_.reset();
}

Registration Endpoint::register_memory(std::span<std::byte> memory, std::uint64_t access) {
  const int mode = info_->domain_attr->mr_mode;
  const std::size_t key_bits = 8 * std::clamp<std::size_t>(info_->domain_attr->mr_key_size, 1, 8);
  fid_mr* opened = nullptr;
  int result = -FI_ENOKEY;
  // Where the key is ours to choose, it is all that keeps other peers out. A short one may be taken.
  for (int attempt = 0; attempt < 16 && result == -FI_ENOKEY; ++attempt) {
    const std::uint64_t key = base::random_u64() >> (64 - key_bits);
    result = fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0, key, 0, &opened, nullptr);
  }
  if (result != 0) fail_registration(result, memory.size());

  Owned<fid_mr> region(opened);
  if ((mode & FI_MR_ENDPOINT) != 0) {
    check(fi_mr_bind(opened, &endpoint_->fid, 0), "bind registered memory");
    check(fi_mr_enable(opened), "enable registered memory");
  }
  const bool by_address = mode == mr_basic || (mode & FI_MR_VIRT_ADDR) != 0;
  return {std::move(region), by_address ? reinterpret_cast<std::uintptr_t>(memory.data()) : 0};
}

std::size_t Endpoint::poll(std::span<Completion, max_completions> completions) noexcept {
  std::array<fi_cq_msg_entry, max_completions> entries;
  const ssize_t count = fi_cq_read(queue_.get(), entries.data(), entries.size());
  if (count == -FI_EAGAIN) return 0;
  if (count < 0) {
    fi_cq_err_entry error{};
    if (count == -FI_EAVAIL && fi_cq_readerr(queue_.get(), &error, 0) == -FI_EAGAIN) return 0;
    completions[0] = {static_cast<Context*>(error.op_context), 0, true};
    return 1;
  }
  for (ssize_t i = 0; i < count; ++i) {
    completions[i] = {static_cast<Context*>(entries[i].op_context), entries[i].len, false};
  }
  return static_cast<std::size_t>(count);
}

bool Endpoint::may_sleep() noexcept {
  fid* queue = &queue_->fid;
  return wait_fd_ < 0 || fi_trywait(fabric_.get(), &queue, 1) == FI_SUCCESS;
}

}  // namespace weft::fabric
