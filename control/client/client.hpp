// How a runtime or a command gets leases, from a Redfish service or from this process's own pools.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include <weft/types.hpp>

#include "base/config.hpp"
#include "base/descriptor.hpp"
#include "base/memory_source.hpp"
#include "base/striping.hpp"

namespace weft::control {

/// Names one holder's lease: its Connection.
struct LeaseId {
  std::string value;

  /// The rest of its URI changes when its region moves.
  std::string_view key() const noexcept { return std::string_view(value).substr(value.rfind('/') + 1); }

  friend bool operator==(const LeaseId& left, const LeaseId& right) noexcept {
    return left.key() == right.key();
  }
  friend bool operator<(const LeaseId& left, const LeaseId& right) noexcept {
    return left.key() < right.key();
  }
};

struct LeaseRequest {
  std::uint64_t size_bytes = 0;
  bool mappable = false;  ///< only pools on this host will do
  Tier tier = Tier::any;
  std::optional<unsigned> node{};
  std::string pool{};
  std::string name{};
  bool keep = false;  ///< needs a name; the memory then outlasts its holders
  bool persistent = false;
  bool block = false;
  std::optional<base::PoolPolicy> policy{};
  unsigned copies = 1;

  bool kept() const noexcept { return keep || (persistent && !name.empty()); }
};

struct Lease {
  LeaseId id;
  std::string pool;
  base::Descriptor descriptor;
  bool uncleared = false;  ///< it is new, and its pool is another vendor's, which may have left bytes in it
};

/// What the composer makes of one pool for a request.
struct PoolVerdict {
  std::string pool;
  std::optional<unsigned> rank;  ///< from 1, among those that would do
  std::string reason;
};

struct PoolInfo {
  std::string name;
  std::string host;        ///< its name
  bool local = false;      ///< whether this process can map it
  bool available = false;  ///< whether its agent answers
  std::optional<unsigned> node{};
  std::uint64_t size_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t set_aside_bytes = 0;  ///< of ended leases that a process still maps
  bool persistent = false;
  bool block = false;
  bool draining = false;
  bool asleep = false;  ///< it is powered down until it is needed
};

struct LeaseInfo {
  std::string id;    ///< of the memory: its MemoryChunks resource
  std::string name;  ///< empty if it has none
  std::string pool;
  std::uint64_t size_bytes = 0;
  bool keep = false;
  unsigned holders = 0;
  std::optional<std::chrono::milliseconds> expires_in{};  ///< of its last holder; none if it is kept
  std::string tenant{};
  std::vector<std::string> copies{};  ///< the pools of its further copies that are up to date
};

/// What a client learns in the background about a lease that it holds.
enum class LeaseNews { lost, pool_degraded, moved, copy_lost, copy_rebuilt };

/// Runs on any thread, with none of the client's locks held, and never after the client's destructor.
using LeaseListener = std::function<void(const LeaseId& lease, LeaseNews news, const std::string& reason)>;

/// Thread-safe. It renews what it has handed out until that is released. Its calls throw weft::Error.
class Client {
 public:
  Client() = default;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  virtual Lease acquire(const LeaseRequest& request) = 0;

  /// A further lease on named memory. Memory that is not kept goes with its last lease. It is not moved
  /// while it has one that `stays`.
  virtual Lease attach(const std::string& name, base::Rights rights, bool stays = false) = 0;

  /// Of the stripes that stand for a name which no region has. Their count is 1 if there are none.
  virtual base::Striping striping_of(const std::string& /*name*/) { return {}; }

  /// A lease on a named block region for this host's kernel, which needs no renewal and ends with the region.
  /// Each call from one host gives the same.
  virtual base::Descriptor attach_kernel(const std::string& name) = 0;

  /// The lease's present descriptor, for when a server calls the old one stale.
  virtual base::Descriptor describe(const LeaseId& lease) = 0;
  /// The same with its pool, if that can change. If it `stays`, it is not moved from now on.
  virtual Lease locate(const LeaseId& lease, bool /*stays*/) { return {lease, {}, describe(lease)}; }

  /// Its holder has written zeros over a lease that was `uncleared`. Until then nobody else gets the region.
  virtual void confirm_cleared(const LeaseId& /*lease*/) {}

  /// If the service cannot be told, the lease is left to expire.
  virtual void release(const LeaseId& lease) noexcept = 0;

  /// Ends named memory, or its stripes, and every lease on it.
  virtual void release_name(const std::string& name) = 0;

  /// The best first. It leases nothing.
  virtual std::vector<PoolVerdict> explain(const LeaseRequest& request) = 0;
  virtual std::vector<PoolInfo> pools() = 0;
  virtual std::vector<LeaseInfo> leases() = 0;
};

/// A client of `config.service`. It checks that the service answers and takes the token. `traffic` gives the
/// bytes moved so far, on the client's own thread.
std::unique_ptr<Client> connect_to_service(const base::Config& config, LeaseListener listener,
                                           std::function<std::uint64_t()> traffic = {});

/// A client of `config.pools`, in this process, with no thread and no expiry. `source` must outlive it.
std::unique_ptr<Client> open_embedded(const base::Config& config, base::MemorySource& source,
                                      LeaseListener listener);

}  // namespace weft::control
