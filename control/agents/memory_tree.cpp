#include "control/agents/memory_tree.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/topology.hpp"
#include "control/agents/hardware_tree.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

const base::Node* find_node(const std::vector<base::Node>& nodes, const base::PoolConfig& pool) {
  for (const base::Node& node : nodes) {
    if (!pool.node || node.index == *pool.node) return &node;
  }
  return nullptr;
}

}  // namespace

MemoryTree::MemoryTree(const std::vector<Offer>& pools, Hardware hardware)
    : PoolTree(pools),
      hardware_(std::move(hardware)),
      chassis_(fmt::format("{}/Chassis/{}", uri::root, pools.front().name)),
      domains_(chassis_ + "/MemoryDomains") {}

void MemoryTree::describe_fabric(Json& fabric) const {
  fabric["Name"] = "Memory server on " + base::host_name();
  fabric["FabricType"] = "OEM";
}

void MemoryTree::describe_endpoint(const Offer& pool, Json& endpoint) const {
  endpoint["EndpointProtocol"] = "OEM";
  endpoint["ConnectedEntities"].push_back({{"EntityType", "Memory"},
                                           {"EntityRole", "Target"},
                                           {"EntityLink", link_to(domains_ + "/" + pool.name)}});
}

Json MemoryTree::get_other(const std::string& path) const {
  if (path == domains_) return collection(path, "MemoryDomainCollection", one_for_each_pool(path));
  const auto pool = pools().find(uri::last_segment(path));
  Json body;
  if (path == chassis_) {
    body = resource(path, "Chassis.v1_28_0", base::host_name());
    body["ChassisType"] = "Other";
    body["MemoryDomains"] = link_to(domains_);
    HardwareTree(hardware_, chassis_, pools()).link_chassis(body);
  } else if (pool != pools().end() && uri::parent(path) == domains_) {
    body = domain(pool->second);
  } else {
    return HardwareTree(hardware_, chassis_, pools()).get(path);
  }
  body["Status"] = health(true);
  return body;
}

Json MemoryTree::domain(const Offer& pool) const {
  Json oem = terms_of(pool);
  const std::vector<base::Node> nodes = base::Topology::host().rank(Tier::any);
  if (const base::Node* node = pool.stored() ? nullptr : find_node(nodes, pool)) {
    if (node->latency_ns) oem["LatencyNanoseconds"] = *node->latency_ns;
    if (node->bandwidth_mib_per_s) oem["BandwidthMiBPerSecond"] = *node->bandwidth_mib_per_s;
  }
  Json body = resource(domains_ + "/" + pool.name, "MemoryDomain.v1_5_1", pool.name);
  body["AllowsMemoryChunkCreation"] = true;
  body["MemorySizeMiB"] = pool.size_bytes / 1_MiB;
  if (pool.on_device())
    body["MinMemoryChunkSizeMiB"] = body["MemoryChunkIncrementMiB"] = pool.granule_bytes / 1_MiB;
  HardwareTree(hardware_, chassis_, pools()).link_domain(pool, body);
  body["MemoryChunks"] = link_to(chunks(pool.name));
  body["Oem"] = weft_oem("MemoryDomain", std::move(oem));
  return body;
}

}  // namespace weft::control
