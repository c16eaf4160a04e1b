// How an NVMe-oF agent's pools look in Swordfish.
#pragma once

#include "base/descriptor.hpp"
#include "control/agents/pool_tree.hpp"

namespace weft::control {

/// Each pool is the one StoragePool of a Storage of its name, which also has its Volumes.
class StorageTree final : public PoolTree {
 public:
  /// `rails` are where the target listens.
  StorageTree(const std::vector<Offer>& pools, std::vector<base::Rail> rails)
      : PoolTree(pools), rails_(std::move(rails)) {}

  std::string chunks(const std::string& pool) const override;
  std::string domain_of(const std::string& pool) const override;

 private:
  void describe_fabric(Json& fabric) const override;
  void describe_endpoint(const Offer& pool, Json& endpoint) const override;
  Json get_other(const std::string& path) const override;

  std::vector<base::Rail> rails_;
};

}  // namespace weft::control
