// How a memory agent's pools look in Redfish.
#pragma once

#include <map>

#include "control/agents/hardware.hpp"
#include "control/redfish/json.hpp"

namespace weft::control {

/// A pool that is open, with the size that it turns out to have.
struct Offer : base::PoolConfig {
  std::uint64_t granule_bytes = 0;  ///< of a device
};

/// Throws unless there is a pool and each has a good name of its own.
void check_pools(const std::vector<base::PoolConfig>& pools);

/// A Fabric with an Endpoint for each pool, and a Chassis with a MemoryDomain for each. Both are named after
/// the first pool, and pool names are unique in a service, so no two agents' URIs collide.
class MemoryTree {
 public:
  MemoryTree(const std::vector<Offer>& pools, Hardware hardware);

  const Offer& pool(const std::string& name) const { return pools_.at(name); }

  const std::string& fabric() const noexcept { return fabric_; }
  std::string connections() const { return fabric_ + "/Connections"; }
  std::string chunks(const std::string& pool) const { return domains_ + "/" + pool + "/MemoryChunks"; }

  /// The pool whose collection of chunks is at this path, if any.
  const base::PoolConfig* pool_with_chunks_at(const std::string& path) const;

  /// Null if there is nothing at the path. Chunks, connections and their collections are not here.
  Json get(const std::string& path) const;

 private:
  Json domain(const Offer& pool) const;
  Json endpoint(const base::PoolConfig& pool) const;
  std::vector<std::string> one_for_each_pool(const std::string& path) const;

  std::map<std::string, Offer> pools_;
  Hardware hardware_;
  std::string fabric_;
  std::string endpoints_;
  std::string chassis_;
  std::string domains_;
};

}  // namespace weft::control
