// How a memory agent's pools look in Redfish.
#pragma once

#include "control/agents/hardware.hpp"
#include "control/agents/pool_tree.hpp"

namespace weft::control {

/// A Chassis, named as the Fabric is, with a MemoryDomain for each pool.
class MemoryTree final : public PoolTree {
 public:
  MemoryTree(const std::vector<Offer>& pools, Hardware hardware);

  std::string chunks(const std::string& pool) const override {
    return domains_ + "/" + pool + "/MemoryChunks";
  }
  std::string domain_of(const std::string& pool) const override { return domains_ + "/" + pool; }

 private:
  void describe_fabric(Json& fabric) const override;
  void describe_endpoint(const Offer& pool, Json& endpoint) const override;
  Json get_other(const std::string& path) const override;
  Json domain(const Offer& pool) const;

  Hardware hardware_;
  std::string chassis_;
  std::string domains_;
};

}  // namespace weft::control
