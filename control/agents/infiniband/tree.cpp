#include "control/agents/infiniband/tree.hpp"

#include <fmt/format.h>

#include "control/redfish/names.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control::infiniband {
namespace {

std::string octets_of(Guid guid) {
  std::string text;
  for (int shift = 56; shift >= 0; shift -= 8)
    text += fmt::format("{}{:02x}", text.empty() ? "" : ":", guid >> shift & 0xff);
  return text;
}

std::size_t index_of(LinkState state) { return static_cast<std::size_t>(state) - 1; }

class Builder {
 public:
  Builder(const std::string& name, const Subnet& subnet)
      : name_(name), subnet_(subnet), fabric_(fabric_path(name)) {}

  std::map<std::string, Json> build(const std::string& fault) {
    Json& fabric = add(fabric_, "Fabric.v1_4_0", "InfiniBand subnet", true);
    fabric.update({{"FabricType", "InfiniBand"},
                   {"Switches", add_collection(fabric_ + "/Switches", "SwitchCollection")},
                   {"Endpoints", add_collection(fabric_ + "/Endpoints", "EndpointCollection")}});
    if (!fault.empty()) {
      fabric["Status"]["Health"] = "Critical";
      fabric["Oem"] = weft_oem("Fabric", {{"Fault", fault}});
    }
    for (const auto& [guid, endpoint] : subnet_.endpoints) add_endpoint(guid, endpoint);
    for (const auto& [guid, one] : subnet_.switches) add_switch(guid, one);
    return std::move(tree_);
  }

 private:
  std::string path_of(const char* kind, Guid guid) const {
    return fmt::format("{}/{}/{:016x}", fabric_, kind, guid);
  }

  Json& add(const std::string& path, std::string_view schema, std::string_view name, bool present) {
    if (const auto above = tree_.find(uri::parent(path)); above != tree_.end()) {
      above->second["Members"].push_back(link_to(path));
      above->second["Members@odata.count"] = above->second["Members"].size();
    }
    Json& body = tree_[path] = resource(path, schema, name);
    body["Status"] = health(present);
    return body;
  }

  Json add_collection(const std::string& path, std::string_view type) {
    tree_[path] = collection(path, type, {});
    return link_to(path);
  }

  void add_endpoint(Guid guid, const Endpoint& endpoint) {
    constexpr std::array states{"Down", "Initialize", "Armed", "Active"};
    const std::string path = path_of("Endpoints", guid);
    Json& body =
        add(path, "Endpoint.v1_8_2", endpoint.description.empty() ? endpoint.host : endpoint.description,
            endpoint.state == LinkState::active);
    body["EndpointProtocol"] = "InfiniBand";
    body["Identifiers"].push_back({{"DurableNameFormat", "EUI"}, {"DurableName", octets_of(guid)}});
    body["Oem"] = weft_oem("Endpoint", {{"PortGUID", fmt::format("{:#018x}", guid)},
                                        {"LID", endpoint.lid},
                                        {"IPoIBClientIdentifier", ipoib_client_identifier(guid)},
                                        {"LinkState", states.at(index_of(endpoint.state))},
                                        {"HostName", endpoint.host}});
    const std::string system = system_path(name_, endpoint.host);
    if (endpoint.host.empty() || !is_identifier(uri::last_segment(system))) return;
    body["ConnectedEntities"].push_back({{"EntityRole", "Both"}, {"EntityLink", link_to(system)}});
    if (!tree_.contains(system))
      add(system, "ComputerSystem.v1_27_0", endpoint.host, true)
          .update({{"SystemType", "Physical"}, {"HostName", endpoint.host}});
    tree_[system]["Links"]["Endpoints"].push_back(link_to(path));
  }

  void add_switch(Guid guid, const Switch& one) {
    constexpr std::array states{"LinkDown", "Starting", "Starting", "LinkUp"};
    const std::string path = path_of("Switches", guid);
    add(path, "Switch.v1_11_0", one.description, one.present)
        .update(
            {{"SwitchType", "InfiniBand"},
             {"Ports", add_collection(path + "/Ports", "PortCollection")},
             {"Oem", weft_oem("Switch", {{"NodeGUID", fmt::format("{:#018x}", guid)}, {"LID", one.lid}})}});
    for (const auto& [number, port] : one.ports) {
      Json& body = add(fmt::format("{}/Ports/{}", path, number), "Port.v1_18_0",
                       fmt::format("Port {}", number), one.present);
      body.update({{"PortId", std::to_string(number)},
                   {"PortProtocol", "InfiniBand"},
                   {"LinkStatus", states.at(index_of(port.state))}});
      if (subnet_.endpoints.contains(port.peer)) {
        body["Links"]["AssociatedEndpoints"] = links_to({path_of("Endpoints", port.peer)});
      } else if (subnet_.switches.contains(port.peer)) {
        const std::string peer = path_of("Switches", port.peer);
        body["Links"] = {
            {"ConnectedSwitches", links_to({peer})},
            {"ConnectedSwitchPorts", links_to({fmt::format("{}/Ports/{}", peer, port.peer_port)})}};
      }
    }
  }

  const std::string& name_;
  const Subnet& subnet_;
  const std::string fabric_;
  std::map<std::string, Json> tree_;
};

}  // namespace

std::string ipoib_client_identifier(Guid port) {
  return "ff:00:00:00:00:00:02:00:00:02:c9:00:" + octets_of(port);
}

std::string fabric_path(const std::string& name) { return fmt::format("{}/Fabrics/{}", uri::root, name); }

std::string system_path(const std::string& name, const std::string& host) {
  return fmt::format("{}/{}.{}", uri::systems, name, host);
}

std::map<std::string, Json> tree_of(const std::string& name, const Subnet& subnet, const std::string& fault) {
  return Builder(name, subnet).build(fault);
}

}  // namespace weft::control::infiniband
