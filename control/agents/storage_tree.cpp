#include "control/agents/storage_tree.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/host.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

std::string storage_of(const std::string& pool) { return fmt::format("{}/Storage/{}", uri::root, pool); }

// Each lease has a subsystem of its own, which a host finds by asking this one.
Json discovery_identifiers() {
  return Json::array(
      {{{"DurableNameFormat", "NQN"}, {"DurableName", "nqn.2014-08.org.nvmexpress.discovery"}}});
}

Json transport_details(const base::Rail& rail) {
  const Url url = parse_url("https://" + rail.address);
  return {{"TransportProtocol", rail.kind == base::Rail::Kind::nvme_tcp ? "TCP" : "NVMeOverFabrics"},
          {rail.address.starts_with('[') ? "IPv6Address" : "IPv4Address", {{"Address", url.host}}},
          {"Port", std::stoi(rail.address.substr(rail.address.rfind(':') + 1))}};
}

}  // namespace

std::string StorageTree::chunks(const std::string& pool) const { return storage_of(pool) + "/Volumes"; }

void StorageTree::describe_fabric(Json& fabric) const {
  fabric["Name"] = "NVMe-oF target on " + base::host_name();
  fabric["FabricType"] = "NVMeOverFabrics";
}

void StorageTree::describe_endpoint(const Offer& pool, Json& endpoint) const {
  endpoint["EndpointProtocol"] = "NVMeOverFabrics";
  endpoint["Identifiers"] = discovery_identifiers();
  endpoint["ConnectedEntities"].push_back({{"EntityType", "StorageSubsystem"},
                                           {"EntityRole", "Target"},
                                           {"EntityLink", link_to(storage_of(pool.name))}});
  for (const base::Rail& rail : rails_) endpoint["IPTransportDetails"].push_back(transport_details(rail));
}

std::string StorageTree::domain_of(const std::string& pool) const {
  return storage_of(pool) + "/StoragePools/" + pool;
}

Json StorageTree::get_other(const std::string& path) const {
  for (const auto& [name, pool] : pools()) {
    const std::string collection_path = storage_of(name) + "/StoragePools";
    const std::string pool_path = domain_of(name);
    if (path == collection_path) return collection(path, "StoragePoolCollection", {pool_path});
    Json body;
    if (path == storage_of(name)) {
      body = resource(path, "Storage.v1_21_0", name);
      body["Identifiers"] = discovery_identifiers();
      body["StoragePools"] = link_to(collection_path);
      body["Volumes"] = link_to(chunks(name));
    } else if (path == pool_path) {
      body = resource(path, "StoragePool.v1_9_1", name);
      body["MaxBlockSizeBytes"] = pool.block_bytes;
      body["SupportedProvisioningPolicies"] = Json::array({"Fixed"});
      body["Oem"] = weft_oem("StoragePool", terms_of(pool));
    } else {
      continue;
    }
    body["Status"] = health(true);
    return body;
  }
  return {};
}

}  // namespace weft::control
