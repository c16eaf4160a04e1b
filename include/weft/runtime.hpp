#pragma once

#include <weft/c/runtime.h>

#include <optional>
#include <string>
#include <weft/place.hpp>
#include <weft/queue.hpp>
#include <weft/region.hpp>

namespace weft {

/// Each option that is set beats its WEFT_* variable, which beats weft.toml.
struct RuntimeOptions {
  std::optional<std::string> config_file{};
  std::optional<std::string> service{};  ///< a URL; "" asks for this host's own memory
  std::optional<std::string> ca_file{};
  std::optional<std::string> token{};
  std::optional<Path> transport{};     ///< the path for memory that need not be mappable
  std::chrono::nanoseconds timeout{};  ///< how long a peer may stay silent
};

enum class Lifetime {
  held,  ///< the memory goes when its last holder releases it or dies
  kept,  ///< the named region lasts until Runtime::release, with or without holders
};

/// What an application wants. Only `size` is needed.
struct Request {
  std::uint64_t size = 0;
  bool mappable = false;    ///< the region must have a `data()` pointer
  bool persistent = false;  ///< it can be persisted; with a name it is kept, and outlasts every restart
  bool block = false;       ///< storage on an NVMe-oF target, in place of memory
  Tier tier = Tier::any;
  std::optional<unsigned> node{};  ///< a NUMA node of this host, as the kernel numbers it
  std::string pool{};              ///< only this pool
  std::string name{};              ///< lets others attach
  Lifetime lifetime = Lifetime::held;
  unsigned copies = 1;  ///< 2: a mirror, on two servers; it is volatile memory, and never mapped
};

/// How to hold a region that exists already.
struct Access {
  bool mappable = false;
  bool read_only = false;
};

/// Memory that several hosts are attached to. All of them give the same offset, size and coherence.
struct Window {
  std::string path{};        ///< as this host sees it: a DAX device, a PCI resource or a file
  std::uint64_t offset = 0;  ///< in that; a multiple of 4096
  std::uint64_t size = 0;    ///< by default to its end; weft keeps the first 64 KiB
  unsigned rank = 0;         ///< below 64, and no other process's on any host
  bool coherent = false;     ///< whether the hardware keeps the hosts' caches in step
};

/// A namespace of an NVMe over Fabrics target that is not weft's to lease. Only `address` is needed.
struct NvmeTarget {
  std::string address{};  ///< HOST or HOST:PORT, by default on 4420; several, with commas, for fail-over
  std::string nqn{};      ///< of the subsystem; by default the only one that discovery finds there
  std::uint32_t namespace_id = 0;  ///< by default the only one
  std::string host_nqn{};  ///< by default the one in /etc/nvme/hostnqn, else one made of the host's name
  std::string key{};       ///< the host's DH-HMAC-CHAP key, as "DHHC-1:00:...:"
  std::string controller_key{};  ///< if set, the target must prove that it has this one
  bool rdma = false;             ///< in place of TCP
  bool header_digests = false;
  bool data_digests = false;
  bool read_only = false;
};

struct QueueOptions {
  std::uint32_t depth = 0;             ///< operations prepared and not yet reaped; by default 1024
  std::chrono::nanoseconds timeout{};  ///< by default the runtime's
};

/// Something that happened to a region, outside any operation.
struct Event {
  enum class Kind {
    lease_lost = WEFT_EVENT_LEASE_LOST,
    path_changed = WEFT_EVENT_PATH_CHANGED,
    pool_degraded = WEFT_EVENT_POOL_DEGRADED,
    peer_gone = WEFT_EVENT_PEER_GONE,
    moved = WEFT_EVENT_MOVED,
    copy_lost = WEFT_EVENT_COPY_LOST,
    copy_rebuilt = WEFT_EVENT_COPY_REBUILT,
  };

  Kind kind;
  std::uint64_t region_id;
  std::string text;
};

/// Keeps a buffer registered. The memory must stay mapped for as long as the pin lives.
using Pin = detail::Handle<weft_pin, weft_unpin>;

/// Configuration, topology and the link to the control plane. Thread-safe. What it makes may outlive it.
class Runtime {
 public:
  /// Uses the service in WEFT_SERVICE if that is set, else this host's own memory.
  static Runtime open(const RuntimeOptions& options = {}) {
    const auto text = [](const std::optional<std::string>& option) {
      return option ? option->c_str() : nullptr;
    };
    auto raw = detail::sized<weft_runtime_options>();
    raw.config_file = text(options.config_file);
    raw.service = text(options.service);
    raw.ca_file = text(options.ca_file);
    raw.token = text(options.token);
    raw.transport = options.transport ? static_cast<weft_path>(*options.transport) : WEFT_PATH_BEST;
    raw.timeout_ns = detail::to_ns(options.timeout);
    weft_runtime* handle = nullptr;
    detail::check(weft_runtime_open(&raw, &handle));
    return Runtime(handle);
  }

  /// Leases memory that reads as zeros and is really there. The lease is renewed in the background.
  Region acquire(const Request& request) const {
    auto raw = detail::sized<weft_request>();
    raw.size = request.size;
    raw.pool = detail::c_text(request.pool);
    raw.name = detail::c_text(request.name);
    raw.flags = flag(request.mappable, WEFT_MAPPABLE) | flag(request.node.has_value(), WEFT_ON_NODE) |
                flag(request.lifetime == Lifetime::kept, WEFT_KEEP) |
                flag(request.persistent, WEFT_PERSISTENT) | flag(request.block, WEFT_BLOCK);
    raw.tier = static_cast<weft_tier>(request.tier);
    raw.node = request.node.value_or(0);
    raw.copies = request.copies;
    return make_region(weft_acquire, &raw);
  }

  /// Takes a lease of its own on a named region.
  Region attach(const std::string& name, Access access = {}) const {
    return make_region(weft_attach, detail::c_text(name), flags(access));
  }

  /// Ends a named region for all of its holders.
  void release(const std::string& name) const {
    detail::check(weft_release_name(handle(), detail::c_text(name)));
  }

  /// Serves this process's own memory, which starts at a multiple of 8, to peers that are given the
  /// region's ticket. Once the region is destroyed no peer touches the memory. `read_only` binds peers.
  Region expose(std::span<std::byte> memory, Access access = {}) const {
    return make_region(weft_expose, memory.data(), memory.size(), flag(access.read_only, WEFT_READ_ONLY));
  }

  /// Reaches a region by another holder's Region::ticket, with no service.
  Region redeem(const std::string& ticket, Access access = {}) const {
    return make_region(weft_redeem, detail::c_text(ticket), flags(access));
  }

  /// Maps memory that other hosts map too, with no service. Rank 0 sets it up, and the others wait for that.
  /// Where it is not coherent, a put publishes, a get refreshes, a cache line has one writer at a time, and
  /// rank 0 runs every atomic, on lines that nothing else writes.
  Region map(const Window& window) const {
    auto raw = detail::sized<weft_window>();
    raw.path = detail::c_text(window.path);
    raw.offset = window.offset;
    raw.size = window.size;
    raw.rank = window.rank;
    raw.flags = flag(!window.coherent, WEFT_NOT_COHERENT);
    return make_region(weft_map_window, &raw);
  }

  /// Reaches the whole namespace as a block region, with no service. Its contents stay as they are.
  Region connect(const NvmeTarget& target) const {
    auto raw = detail::sized<weft_nvme_target>();
    raw.address = detail::c_text(target.address);
    raw.nqn = detail::c_text(target.nqn);
    raw.host_nqn = detail::c_text(target.host_nqn);
    raw.key = detail::c_text(target.key);
    raw.controller_key = detail::c_text(target.controller_key);
    raw.namespace_id = target.namespace_id;
    raw.flags = flag(target.read_only, WEFT_READ_ONLY) | flag(target.rdma, WEFT_RDMA) |
                flag(target.header_digests, WEFT_HEADER_DIGESTS) |
                flag(target.data_digests, WEFT_DATA_DIGESTS);
    return make_region(weft_connect_nvme, &raw);
  }

  /// One for each thread.
  Queue queue(const QueueOptions& options = {}) const {
    auto raw = detail::sized<weft_queue_options>();
    raw.depth = options.depth;
    raw.timeout_ns = detail::to_ns(options.timeout);
    weft_queue* queue = nullptr;
    detail::check(weft_queue_create(handle(), &raw, &queue));
    return Queue(queue);
  }

  /// Lets large transfers use the buffer in place where the fabric needs memory registered.
  [[nodiscard]] Pin pin(std::span<const std::byte> buffer) const {
    weft_pin* pin = nullptr;
    detail::check(weft_pin_buffer(handle(), buffer.data(), buffer.size(), &pin));
    return Pin(pin);
  }

  /// Takes the oldest event, waiting up to `timeout` for one.
  std::optional<Event> next_event(std::chrono::nanoseconds timeout = {}) const {
    auto raw = detail::sized<weft_event>();
    if (weft_next_event(handle(), detail::to_ns(timeout), &raw) != WEFT_OK) return std::nullopt;
    return Event{static_cast<Event::Kind>(raw.kind), raw.region_id, raw.text};
  }
  /// Polls readable while an event waits.
  int event_fd() const noexcept { return weft_event_fd(handle()); }

  weft_runtime* handle() const noexcept { return handle_.get(); }

 private:
  explicit Runtime(weft_runtime* handle) noexcept : handle_(handle) {}

  static constexpr std::uint32_t flag(bool set, std::uint32_t bit) noexcept { return set ? bit : 0; }
  static constexpr std::uint32_t flags(Access access) noexcept {
    return flag(access.mappable, WEFT_MAPPABLE) | flag(access.read_only, WEFT_READ_ONLY);
  }

  template <class Make, class... Arguments>
  Region make_region(Make make, Arguments... arguments) const {
    weft_region* region = nullptr;
    detail::check(make(handle(), arguments..., &region));
    return Region(region);
  }

  detail::Handle<weft_runtime, weft_runtime_close> handle_;
};

}  // namespace weft
