// Which pool serves a request. The service and the embedded default share it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "control/client/client.hpp"

namespace weft::control {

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
  std::string tenant{};                ///< if set, the only account that it serves
  std::vector<std::string> trusted{};  ///< further accounts that may map its device

  bool on_device() const noexcept { return granule_bytes != 0; }
  /// Whether its memory is of no NUMA node.
  bool stored() const noexcept { return persistent || block || on_device(); }
  /// A device's descriptor opens all of it, and cannot be taken back.
  bool may_map(const std::string& account) const noexcept;
  std::uint64_t footprint(std::uint64_t bytes) const noexcept {
    return base::MemorySource::footprint(bytes, granule_bytes);
  }
  std::uint64_t free_bytes() const noexcept { return size_bytes > used_bytes ? size_bytes - used_bytes : 0; }
};

using Pools = std::map<std::string, Pool>;

/// A request, and who makes it from where.
struct Demand {
  LeaseRequest request{};
  std::string account{};
  std::string host{};             ///< the client's host_identity()
  std::vector<unsigned> nodes{};  ///< the NUMA nodes of that host, best first for the request's tier
  std::set<std::string> tried{};  ///< pools that have already failed this request
};

struct Placement {
  std::string pool;
  std::optional<unsigned> node;  ///< what the memory must be bound to
};

/// The demand of the calling thread.
Demand demand_from_here(const LeaseRequest& request);

/// Pools of the client's host come first, then the best for the tier, then the emptiest. If none will do,
/// throws an Error that gives each pool's reason.
Placement compose(const Pools& pools, const Demand& demand);

/// Whether a pool would do if its agent answered and what it has set aside came back.
bool could_compose_soon(const Pools& pools, const Demand& demand);

}  // namespace weft::control
