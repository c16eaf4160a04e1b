// A reliable datagram endpoint with a domain of its own, for one thread, in whatever registration mode
// its provider wants. Set-up throws weft::Error; the data path returns what libfabric does.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <span>
#include <string>

#include "transports/fabric/library.hpp"

namespace weft::fabric {

/// Heads whatever is posted. Some providers use `room` until the operation completes.
struct Context {
  enum class Role : std::uint8_t { receive, send, one_sided };

  fi_context2 room{};
  Role role{};
};

struct Completion {
  Context* context;        ///< null for a failure of the endpoint as a whole
  std::size_t size_bytes;  ///< of a message received
  bool failed;
};

/// Memory that the provider knows. It must be closed before its Endpoint, and after `Endpoint::halt` if
/// anything is posted in it.
class Registration {
 public:
  Registration() noexcept = default;
  Registration(Owned<fid_mr> region, std::uint64_t address) noexcept
      : region_(std::move(region)), address_(address) {}

  explicit operator bool() const noexcept { return region_ != nullptr; }
  void* descriptor() const noexcept { return region_ ? fi_mr_desc(region_.get()) : nullptr; }
  std::uint64_t key() const noexcept { return fi_mr_key(region_.get()); }
  /// What a peer calls the first byte.
  std::uint64_t address() const noexcept { return address_; }

 private:
  Owned<fid_mr> region_;
  std::uint64_t address_ = 0;
};

/// A descriptor to sleep on adds about 4% to a round trip over TCP, also when nobody sleeps.
enum class Waiting { by_polling, on_descriptor };

class Endpoint {
 public:
  static constexpr std::size_t max_completions = 32;

  Endpoint(const std::string& provider, const std::string& host, bool strict_registration, Waiting waiting);

  /// What a peer inserts to reach this endpoint.
  std::string name() const;
  /// As much of a peer's name as the provider reads, which is equal for equal addresses.
  std::string significant_part(std::string_view peer_name) const;
  fi_addr_t insert(std::string_view peer_name);
  /// Where there are connections, this cuts the peer's and fails what is under way to it. Elsewhere nothing
  /// may be under way: `shm` would touch memory that it has just unmapped.
  void remove(fi_addr_t peer) noexcept;
  bool has_connections() const noexcept {
    const std::uint32_t protocol = info_->ep_attr->protocol;
    return protocol == FI_PROTO_RXM || protocol == FI_PROTO_XNET || protocol == FI_PROTO_SOCK_TCP;
  }

  bool needs_registered_buffers() const noexcept { return registered_buffers_; }
  /// Of buffers that this side posts. Empty where the provider needs none.
  Registration register_buffers(std::span<std::byte> memory);
  /// For peers' one-sided transfers.
  Registration register_target(std::span<std::byte> memory, bool writable);

  /// Whether the provider keeps registrations in a cache. One from there is open to any peer's writes,
  /// whatever was asked for, and stays so after it is closed.
  bool caches_registrations();
  /// Takes back all that is posted. Nothing but closing registrations and destroying it may follow.
  void halt() noexcept;

  const fi_info& info() const noexcept { return *info_; }
  fid_ep* raw() const noexcept { return endpoint_.get(); }

  ssize_t receive(std::span<std::byte> buffer, void* descriptor, Context& context) noexcept {
    return fi_recv(raw(), buffer.data(), buffer.size(), descriptor, FI_ADDR_UNSPEC, &context);
  }

  /// Sets `completes` if a completion will come. Without one the bytes are free again at once.
  ssize_t send(std::span<const std::byte> bytes, void* descriptor, fi_addr_t peer, Context& context,
               bool& completes) noexcept {
    const bool small = bytes.size() <= inject_bytes_;
    const ssize_t result = small ? fi_inject(raw(), bytes.data(), bytes.size(), peer)
                                 : fi_send(raw(), bytes.data(), bytes.size(), descriptor, peer, &context);
    completes = !small && result == 0;
    return result;
  }

  /// Sends one or two bytes, which every receiver ignores as too short. A provider refuses them, like any
  /// message, until it has a connection.
  ssize_t greet(fi_addr_t peer, std::size_t size_bytes) noexcept {
    return fi_inject(raw(), "\0", size_bytes, peer);
  }

  /// Leaves the completions for `poll`.
  void progress() noexcept { fi_cq_read(queue_.get(), nullptr, 0); }
  /// Makes progress, and returns how many completions it took.
  std::size_t poll(std::span<Completion, max_completions> completions) noexcept;

  /// Polls readable when there is work, if `may_sleep` has just said yes. -1 if the provider has none.
  int wait_fd() const noexcept { return wait_fd_; }
  bool may_sleep() noexcept;

 private:
  void open_completion_queue(Waiting waiting);
  Registration register_memory(std::span<std::byte> memory, std::uint64_t access);

  Info info_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_cq> queue_;
  Owned<fid_av> peers_;
  Owned<fid_ep> endpoint_;
  bool registered_buffers_;
  std::size_t inject_bytes_;
  int wait_fd_ = -1;
};

}  // namespace weft::fabric
