// How an agent's pools look in Redfish, whatever their kind.
#pragma once

#include <map>

#include "base/config.hpp"
#include "control/redfish/json.hpp"

namespace weft::control {

/// A pool that is open, with the size that it turns out to have.
struct Offer : base::PoolConfig {
  std::uint64_t granule_bytes = 0;  ///< of a device
};

/// Throws unless there is a pool and each has a good name of its own.
void check_pools(const std::vector<base::PoolConfig>& pools);

/// By its health file, now.
bool is_degraded(const base::PoolConfig& pool);

/// A Fabric with an Endpoint for each pool. It is named after the first pool, and pool names are unique in a
/// service, so no two agents' URIs collide.
class PoolTree {
 public:
  PoolTree(const PoolTree&) = delete;
  PoolTree& operator=(const PoolTree&) = delete;
  virtual ~PoolTree() = default;

  const std::map<std::string, Offer>& pools() const noexcept { return pools_; }
  const Offer& pool(const std::string& name) const { return pools_.at(name); }
  bool is_block() const noexcept { return pools_.begin()->second.block; }

  const std::string& fabric() const noexcept { return fabric_; }
  std::string connections() const { return fabric_ + "/Connections"; }
  /// The collection of a pool's chunks or volumes.
  virtual std::string chunks(const std::string& pool) const = 0;
  /// Its MemoryDomain or StoragePool.
  virtual std::string domain_of(const std::string& pool) const = 0;
  /// The pool that has such a collection at this path, if any.
  const base::PoolConfig* pool_with_chunks_at(const std::string& path) const;

  /// Null if there is nothing at the path. Chunks, connections and their collections are not here.
  Json get(const std::string& path) const;

 protected:
  explicit PoolTree(const std::vector<Offer>& pools);

  std::vector<std::string> one_for_each_pool(const std::string& path) const;
  /// What the service needs to know of any pool, under Oem.Weft.
  Json terms_of(const Offer& pool) const;

 private:
  /// All but its Endpoints and Connections.
  virtual void describe_fabric(Json& fabric) const = 0;
  virtual void describe_endpoint(const Offer& pool, Json& endpoint) const = 0;
  /// What lies outside the Fabric.
  virtual Json get_other(const std::string& path) const = 0;

  std::map<std::string, Offer> pools_;
  std::string fabric_;
  std::string endpoints_;
};

}  // namespace weft::control
