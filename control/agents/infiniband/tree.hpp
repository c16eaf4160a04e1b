// How a subnet looks in Redfish.
#pragma once

#include <nlohmann/json.hpp>

#include "control/agents/infiniband/subnet.hpp"
#include "control/redfish/json.hpp"

namespace weft::control::infiniband {

/// What a DHCP client on IPoIB names itself by: type 255, an IAID of zero, and a DUID with the port's GUID.
std::string ipoib_client_identifier(Guid port);

std::string fabric_path(const std::string& name);
/// It has the subnet's name, since other subnets and other agents may know the same host.
std::string system_path(const std::string& name, const std::string& host);

/// By path: a Fabric with its Switches, their Ports and its Endpoints, and a ComputerSystem for each host.
/// `fault` says what is wrong with the partitions, if anything is.
std::map<std::string, Json> tree_of(const std::string& name, const Subnet& subnet, const std::string& fault);

}  // namespace weft::control::infiniband
