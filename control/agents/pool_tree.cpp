#include "control/agents/pool_tree.hpp"

#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/config_keys.hpp"
#include "base/error.hpp"
#include "base/host.hpp"
#include "base/topology.hpp"
#include "control/agents/power_switch.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_pools = 512;

}  // namespace

void check_pools(const std::vector<base::PoolConfig>& pools) {
  if (pools.empty() || pools.size() > max_pools) {
    base::fail(Errc::bad_configuration,
               "an agent serves 1 to {} pools; give --memory SIZE or --block SIZE, or [[pool]] in weft.toml",
               max_pools);
  }
  const std::vector<base::Node> nodes = base::Topology::host().rank(Tier::any);
  std::set<std::string> names;
  for (const base::PoolConfig& pool : pools) {
    base::check_pool_name(pool.name);
    if (!names.insert(pool.name).second)
      base::fail(Errc::bad_configuration, "two pools are named {}", pool.name);
    if (pool.size_bytes == 0 && !pool.on_device())
      base::fail(Errc::bad_configuration, "the pool {} is empty; give it a size", pool.name);
    const auto is_its_node = [&](const base::Node& node) { return node.index == pool.node; };
    if (pool.node && std::none_of(nodes.begin(), nodes.end(), is_its_node)) {
      base::fail(Errc::bad_configuration,
                 "the pool {} is on node {}, which this host lacks; `weft explain` lists its nodes",
                 pool.name, *pool.node);
    }
  }
}

bool is_degraded(const base::PoolConfig& pool) {
  struct stat about {};
  return ::stat(pool.health_file.c_str(), &about) == 0 && S_ISREG(about.st_mode) && about.st_size != 0;
}

PoolTree::PoolTree(const std::vector<Offer>& pools)
    : fabric_(fmt::format("{}/Fabrics/{}", uri::root, pools.front().name)),
      endpoints_(fabric_ + "/Endpoints") {
  for (const Offer& pool : pools) pools_.emplace(pool.name, pool);
}

const base::PoolConfig* PoolTree::pool_with_chunks_at(const std::string& path) const {
  const auto found = pools_.find(uri::last_segment(uri::parent(path)));
  return found != pools_.end() && path == chunks(found->first) ? &found->second : nullptr;
}

Json PoolTree::get(const std::string& path) const {
  if (path == endpoints_) return collection(path, "EndpointCollection", one_for_each_pool(path));
  const auto pool = pools_.find(uri::last_segment(path));
  Json body;
  if (path == fabric_) {
    body = resource(path, "Fabric.v1_4_0", pool->first);
    body["Endpoints"] = link_to(endpoints_);
    body["Connections"] = link_to(connections());
    describe_fabric(body);
  } else if (pool != pools_.end() && uri::parent(path) == endpoints_) {
    body = resource(path, "Endpoint.v1_8_2", pool->first);
    describe_endpoint(pool->second, body);
  } else {
    body = get_other(path);
    if (pool != pools_.end() && path == domain_of(pool->first) && is_degraded(pool->second))
      body["Status"]["Health"] = "Warning";
    return body;
  }
  body["Status"] = health(true);
  return body;
}

Json PoolTree::terms_of(const Offer& pool) const {
  Json terms = {{"Host", base::host_identity()},
                {"HostName", base::host_name()},
                {"SizeBytes", pool.size_bytes},
                {"Endpoint", link_to(endpoints_ + "/" + pool.name)}};
  if (pool.node) terms["Node"] = *pool.node;
  if (!pool.power_command.empty()) terms["Chassis"] = link_to(PowerSwitch::chassis_of(pool.name));
  if (pool.persistent) terms["Persistent"] = true;
  if (pool.on_device()) {
    terms.update({{"Device", pool.device},
                  {"GranuleBytes", pool.granule_bytes},
                  {"Tenant", pool.tenant},
                  {"Trusted", pool.trusted}});
  }
  return terms;
}

std::vector<std::string> PoolTree::one_for_each_pool(const std::string& path) const {
  std::vector<std::string> members;
  members.reserve(pools_.size());
  for (const auto& [name, pool] : pools_) members.push_back(fmt::format("{}/{}", path, name));
  return members;
}

}  // namespace weft::control
