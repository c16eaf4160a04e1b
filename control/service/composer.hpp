// Which pool serves a request. The service and the embedded default share it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "control/client/client.hpp"

namespace weft::control {

struct Demand;

struct Pool {
  std::string name{};
  std::string host{};  ///< its server's host_identity()
  std::string host_name{};
  std::optional<unsigned> node{};
  std::optional<std::uint64_t> latency_ns{};  ///< both as its own host sees them
  std::optional<std::uint64_t> bandwidth_mib_per_s{};
  std::uint64_t size_bytes = 0;
  bool loopback = false;  ///< its server listens where no other host can reach it
  bool available = false;
  std::uint64_t used_bytes = 0;
  std::uint64_t set_aside_bytes = 0;  ///< the part of `used_bytes` whose leases have ended
  bool persistent = false;
  bool block = false;
  std::uint64_t granule_bytes = 0;     ///< zero unless it is a device
  std::string tenant{};                ///< if set, the only tenant that it serves
  std::vector<std::string> trusted{};  ///< further tenants that may map its device
  bool degraded = false;               ///< its agent doubts its health
  bool draining = false;               ///< it takes nothing new
  bool asleep = false;                 ///< it may be powered down, and has to be woken before it is used
  bool failed_to_wake = false;         ///< at the last try, and so it comes as late as a degraded one

  // Of another vendor's pool.
  bool foreign = false;
  std::set<std::string> initiators{};  ///< the names of the hosts that its fabric reaches, in lower case
  std::uint64_t min_bytes = 0;
  std::uint64_t taken_bytes = 0;  ///< by others than this service
  std::string id_prefix{};        ///< by which this service knows its own chunks

  bool on_device() const noexcept { return granule_bytes != 0; }
  /// Whether its regions should go elsewhere.
  bool is_leaving() const noexcept { return draining || degraded; }
  /// Whether its memory is of no NUMA node.
  bool stored() const noexcept { return persistent || block || on_device(); }
  /// A device's descriptor opens all of it, and cannot be taken back.
  bool may_map(const std::string& holder) const noexcept;
  std::uint64_t footprint(std::uint64_t bytes) const noexcept {
    return base::MemorySource::footprint(std::max(bytes, min_bytes), granule_bytes);
  }
  std::uint64_t free_bytes() const noexcept {
    const std::uint64_t ours = size_bytes - std::min(size_bytes, taken_bytes);
    return ours - std::min(ours, used_bytes);
  }
  /// Whether that client could map it.
  bool is_local_to(const Demand& demand) const noexcept;
};

using Pools = std::map<std::string, Pool>;

/// A request, and who makes it from where.
struct Demand {
  LeaseRequest request{};
  std::string tenant{};
  std::string host{};                     ///< the client's host_identity()
  std::vector<unsigned> nodes{};          ///< the NUMA nodes of that host, best first for the request's tier
  std::set<std::string> tried{};          ///< pools that have already failed this request
  std::vector<std::string> initiators{};  ///< what other vendors' trees may call that host, in lower case
  bool unmapped = false;                  ///< the client takes another path even to memory that it could map

  // For a further copy of a region.
  std::map<std::string, const char*> barred{};  ///< pools, and what is wrong with each
  std::string shunned_host{};                   ///< only if no other will do

  /// Among `nodes`, or their number if it is none of them.
  std::size_t place_of(unsigned node) const noexcept {
    return std::find(nodes.begin(), nodes.end(), node) - nodes.begin();
  }
};

struct Placement {
  std::string pool;
  std::optional<unsigned> node;  ///< what the memory must be bound to
};

/// The demand of the calling thread.
Demand demand_from_here(const LeaseRequest& request);

/// The configured name of this host, or else its host name, its UUID and its NQN, as far as they can be read.
std::vector<std::string> initiator_names(const base::ForeignConfig& config);

/// Healthy pools come first, and then the policy decides: the request's, or else this one. If none will do,
/// throws an Error that gives each pool's reason.
Placement compose(const Pools& pools, const Demand& demand, base::PoolPolicy policy = {});

/// Of every pool, in the order in which `compose` prefers them.
std::vector<PoolVerdict> explain(const Pools& pools, const Demand& demand, base::PoolPolicy policy);

/// Whether a pool would do if its agent answered and what it has set aside came back.
bool could_compose_soon(const Pools& pools, const Demand& demand);

}  // namespace weft::control
