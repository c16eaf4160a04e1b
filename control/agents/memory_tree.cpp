#include "control/agents/memory_tree.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "base/config_keys.hpp"
#include "base/error.hpp"
#include "base/host.hpp"
#include "base/topology.hpp"
#include "control/agents/hardware_tree.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_pools = 512;

const base::Node* find_node(const std::vector<base::Node>& nodes, const base::PoolConfig& pool) {
  for (const base::Node& node : nodes) {
    if (!pool.node || node.index == *pool.node) return &node;
  }
  return nullptr;
}

}  // namespace

void check_pools(const std::vector<base::PoolConfig>& pools) {
  if (pools.empty() || pools.size() > max_pools) {
    base::fail(Errc::bad_configuration,
               "an agent serves 1 to {} pools; give --memory SIZE, or [[pool]] in weft.toml", max_pools);
  }
  const std::vector<base::Node> nodes = base::Topology::host().rank(Tier::any);
  std::set<std::string> names;
  for (const base::PoolConfig& pool : pools) {
    base::check_pool_name(pool.name);
    if (!names.insert(pool.name).second)
      base::fail(Errc::bad_configuration, "two pools are named {}", pool.name);
    if (pool.size_bytes == 0 && !pool.on_device())
      base::fail(Errc::bad_configuration, "the pool {} is empty; give it a size", pool.name);
    if (pool.node && find_node(nodes, pool) == nullptr) {
      base::fail(Errc::bad_configuration,
                 "the pool {} is on node {}, which this host lacks; `weft explain` lists its nodes",
                 pool.name, *pool.node);
    }
  }
}

MemoryTree::MemoryTree(const std::vector<Offer>& pools, Hardware hardware) : hardware_(std::move(hardware)) {
  for (const Offer& pool : pools) pools_.emplace(pool.name, pool);
  fabric_ = fmt::format("{}/Fabrics/{}", uri::root, pools.front().name);
  endpoints_ = fabric_ + "/Endpoints";
  chassis_ = fmt::format("{}/Chassis/{}", uri::root, pools.front().name);
  domains_ = chassis_ + "/MemoryDomains";
}

const base::PoolConfig* MemoryTree::pool_with_chunks_at(const std::string& path) const {
  const auto found = pools_.find(uri::last_segment(uri::parent(path)));
  return found != pools_.end() && path == chunks(found->first) ? &found->second : nullptr;
}

Json MemoryTree::get(const std::string& path) const {
  if (path == endpoints_) return collection(path, "EndpointCollection", one_for_each_pool(path));
  if (path == domains_) return collection(path, "MemoryDomainCollection", one_for_each_pool(path));
  if (Json body = HardwareTree(hardware_, chassis_, pools_).get(path); !body.is_null()) return body;
  const auto pool = pools_.find(uri::last_segment(path));
  if (pool == pools_.end()) return {};

  Json body;
  if (path == fabric_) {
    body = resource(path, "Fabric.v1_4_0", "Memory server on " + base::host_name());
    body["FabricType"] = "OEM";
    body["Endpoints"] = link_to(endpoints_);
    body["Connections"] = link_to(connections());
  } else if (path == chassis_) {
    body = resource(path, "Chassis.v1_28_0", base::host_name());
    body["ChassisType"] = "Other";
    body["MemoryDomains"] = link_to(domains_);
    HardwareTree(hardware_, chassis_, pools_).link_chassis(body);
  } else if (uri::parent(path) == endpoints_) {
    body = endpoint(pool->second);
  } else if (uri::parent(path) == domains_) {
    body = domain(pool->second);
  } else {
    return {};
  }
  body["Status"] = health(true);
  return body;
}

Json MemoryTree::domain(const Offer& pool) const {
  Json oem = {{"Host", base::host_identity()},
              {"HostName", base::host_name()},
              {"SizeBytes", pool.size_bytes},
              {"Endpoint", link_to(endpoints_ + "/" + pool.name)}};
  if (pool.node) oem["Node"] = *pool.node;
  if (pool.persistent) oem["Persistent"] = true;
  if (pool.on_device()) {
    oem.update({{"Device", pool.device},
                {"GranuleBytes", pool.granule_bytes},
                {"Tenant", pool.tenant},
                {"Trusted", pool.trusted}});
  }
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
  HardwareTree(hardware_, chassis_, pools_).link_domain(pool, body);
  body["MemoryChunks"] = link_to(chunks(pool.name));
  body["Oem"] = weft_oem("MemoryDomain", std::move(oem));
  return body;
}

Json MemoryTree::endpoint(const base::PoolConfig& pool) const {
  Json body = resource(endpoints_ + "/" + pool.name, "Endpoint.v1_8_2", pool.name);
  body["EndpointProtocol"] = "OEM";
  body["ConnectedEntities"].push_back({{"EntityType", "Memory"},
                                       {"EntityRole", "Target"},
                                       {"EntityLink", link_to(domains_ + "/" + pool.name)}});
  return body;
}

std::vector<std::string> MemoryTree::one_for_each_pool(const std::string& path) const {
  std::vector<std::string> members;
  members.reserve(pools_.size());
  for (const auto& [name, pool] : pools_) members.push_back(fmt::format("{}/{}", path, name));
  return members;
}

}  // namespace weft::control
