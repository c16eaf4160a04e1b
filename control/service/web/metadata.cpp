#include "control/service/web/metadata.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/text.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/routes.hpp"
#include "control/service/foreign/shapes.hpp"

namespace weft::control {
namespace {

/// Those that the service and weft's agents make. Other agents' resources have the ones in shapes.json.
constexpr std::string_view own_namespaces = R"(
  AccountService.v1_18_1 AggregationService.v1_0_3 AggregationSource.v1_5_0 CompositionReservation.v1_0_2
  CompositionService.v1_2_3 Event.v1_13_0 EventDestination.v1_16_0 EventService.v1_12_0 LogEntry.v1_15_0
  LogService.v1_5_0 Manager.v1_19_0 ManagerAccount.v1_14_1 Message.v1_3_0 MessageRegistry.v1_7_0
  MessageRegistryFile.v1_1_5 MetricDefinition.v1_3_5 MetricReport.v1_5_2 MetricReportDefinition.v1_4_7 Resource.v1_0_0
  ResourceBlock.v1_4_3 Role.v1_3_3 ServiceRoot.v1_20_0 Session.v1_8_0 SessionService.v1_2_0 Task.v1_7_4
  TaskService.v1_3_0 TelemetryService.v1_4_1 RedfishExtensions.v1_0_0
  AggregationSourceCollection CompositionReservationCollection EventDestinationCollection LogEntryCollection
  LogServiceCollection ManagerCollection ManagerAccountCollection MessageRegistryFileCollection
  MetricDefinitionCollection MetricReportCollection MetricReportDefinitionCollection ResourceBlockCollection
  RoleCollection SessionCollection TaskCollection)";

/// A property is NAME, which is a string, or NAME:TYPE. A last `*` makes a collection of the type.
struct Type {
  std::string_view name;
  std::string_view properties;
};

constexpr std::string_view pool =
    "Pool Block:flag Foreign:flag Available:flag Draining:flag Asleep:flag SizeBytes:int FreeBytes:int "
    "SetAsideBytes:int "
    "Host HostName "
    "Node:int "
    "LatencyNanoseconds:int BandwidthMiBPerSecond:int Endpoint:link Chassis:link Persistent:flag Device "
    "GranuleBytes:int "
    "Tenant "
    "Trusted:text* Initiators:text* Nonstandard:any";
constexpr std::string_view chunk =
    "Name Pool SizeBytes:int Keep:flag Holders:int Tenant ExpiresInMilliseconds:int Grants:Grant* Copies:int "
    "CopyPools:text*";
constexpr std::string_view hardware = "Device Mode AlignmentBytes:int Node:int NonVolatileMedia:flag";
constexpr std::string_view demand =
    "SizeBytes:int Mappable:flag Unmapped:flag Tier Node:int Pool Persistent:flag Block:flag Policy Host "
    "HostNodes:int* Copies:int "
    "Initiators:text*";

constexpr Type extensions[] = {
    {"AggregationSource", "Kind Account PublicKey Pools:text* Unsettled:text*"},
    {"ComputerSystem", "Tenant Regions:text* Released:text* Change Job:Job"},
    {"Connection",
     "Pool Tenant Keep:flag TermMilliseconds:int ExpiresInMilliseconds:int Descriptor Uncleared:flag "
     "Epoch:int CopiesLost:int LacksCopy:flag"},
    {"Endpoint", "PortGUID LID:int IPoIBClientIdentifier LinkState HostName"},
    {"EventRecord", "Token PublicKey"},
    {"Fabric", "Fault"},
    {"Foreign", "Nonstandard:any"},
    {"LogEntry", "Tenant Address"},
    {"ManagerAccount", "Tenant Revision:int"},
    {"Memory", hardware},
    {"MemoryChunks", chunk},
    {"MemoryDomain", pool},
    {"Message", "Status:int"},
    {"PCIeDevice", hardware},
    {"ResourceBlock", "Resource:link Pool Size SizeBytes:int FreeBytes:int Kind Policy Grants:Grant* Change"},
    {"ServiceRoot", "Tenants:link"},
    {"StoragePool", pool},
    {"Switch", "NodeGUID LID:int"},
    {"Volume", chunk},
};

constexpr Type parts[] = {{"Grant", "Tenant ReadOnly:flag"},
                          {"Job",
                           "Account Hosts:text* KeepScratch:flag TokenDigest MemoryBytes:int "
                           "ScratchBytes:int Host HostNodes:int* Initiators:text*"},
                          {"Sizes", "MemoryBytes:int PersistentBytes:int BlockBytes:int"}};

constexpr Type actions[] = {
    {"Attach", "RequestId Holder Name ReadOnly:flag Keep:flag Initiators:text* Stays:flag"},
    {"ConfirmCleared", "Connection"},
    {"Describe", "Connection Stays:flag"},
    {"Drain", "Pool Cancel:flag"},
    {"DrainStatus", "Pool"},
    {"Explain", demand},
    {"Find", "Name Tenant"},
    {"FindStripes", "Name"},
    {"Grant", "Name Tenant ReadOnly:flag"},
    {"ListChunks", "After"},
    {"ListPools", "After"},
    {"Renew", "Connections:text* TrafficBytes:int"},
    {"Revoke", "Name Tenant"},
};

constexpr std::string_view opening = R"(<?xml version="1.0" encoding="UTF-8"?>
<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">
)";
constexpr std::string_view closing = "    </Schema>\n  </edmx:DataServices>\n</edmx:Edmx>\n";

std::string schema_opening(std::string_view name) {
  return fmt::format(
      "  <edmx:DataServices>\n    <Schema xmlns=\"http://docs.oasis-open.org/odata/ns/edm\" "
      "Namespace=\"{}\">\n",
      name);
}

std::string reference(std::string_view location, const std::set<std::string>& namespaces) {
  std::string text = fmt::format("  <edmx:Reference Uri=\"{}\">\n", location);
  for (const std::string& name : namespaces) {
    text += fmt::format("    <edmx:Include Namespace=\"{}\"{}/>\n", name,
                        name.starts_with("RedfishExtensions.") ? " Alias=\"Redfish\"" : "");
  }
  return text + "  </edmx:Reference>\n";
}

std::string standard_reference(const std::string& type, const std::set<std::string>& namespaces) {
  return reference(schema_url(type + "_v1") + ".xml", namespaces);
}

std::string members(std::string_view properties, std::string_view element) {
  static const std::map<std::string, std::string> primitives{{"text", "Edm.String"},
                                                             {"int", "Edm.Int64"},
                                                             {"flag", "Edm.Boolean"},
                                                             {"link", "Resource.Item"},
                                                             {"any", "Resource.OemObject"}};
  std::string text;
  for (std::string property : base::words_of(properties)) {
    const bool many = property.ends_with('*');
    if (many) property.pop_back();
    const std::size_t colon = property.find(':');
    const std::string kind = colon == std::string::npos ? "text" : property.substr(colon + 1);
    const std::string type = primitives.contains(kind) ? primitives.at(kind) : "Weft.v1_0_0." + kind;
    text += fmt::format("        <{} Name=\"{}\" Type=\"{}\"/>\n",
                        kind == "link" ? "NavigationProperty" : element, property.substr(0, colon),
                        many ? "Collection(" + type + ")" : type);
  }
  return text;
}

std::string declare(std::string_view element, const Type& type, std::string_view base) {
  return fmt::format("      <{0} Name=\"{1}\"{2}>\n{3}      </{0}>\n", element, type.name,
                     base.empty() ? "" : fmt::format(" BaseType=\"{}\"", base),
                     members(type.properties, "Property"));
}

std::string declare_action(const Type& action, std::string_view owner = "CompositionService") {
  return fmt::format(
      "      <Action Name=\"{0}\" IsBound=\"true\">\n        <Parameter Name=\"{1}\" "
      "Type=\"{1}.v1_{2}_0.OemActions\"/>\n{3}      </Action>\n",
      action.name, owner, owner == "ManagerAccount" ? 1 : 0, members(action.properties, "Parameter"));
}

}  // namespace

std::string metadata_document(const std::set<std::string>& further_namespaces) {
  std::vector<std::string> served = base::words_of(own_namespaces);
  served.insert(served.end(), further_namespaces.begin(), further_namespaces.end());
  for (const std::string& name : shaped_namespaces()) {
    served.push_back(name);
    if (name.find("Metrics.") == std::string::npos)
      served.push_back(name.substr(0, name.find('.')) + "Collection");
  }
  std::map<std::string, std::set<std::string>> files;
  for (const std::string& name : served) {
    const std::string type = name.substr(0, name.find('.'));
    files[type].insert(name);
    if (type != "RedfishExtensions") files[type].insert(type);
  }

  std::string text(opening);
  for (const auto& [type, namespaces] : files) text += standard_reference(type, namespaces);
  text += reference(uri::schema, {"Weft", "Weft.v1_0_0", "SunfishExtensions.v1_0_0"});
  text += schema_opening("Service");
  text += "      <EntityContainer Name=\"Service\" Extends=\"ServiceRoot.v1_20_0.ServiceContainer\"/>\n";
  return text.append(closing);
}

std::string weft_schema() {
  const auto next_schema = [](std::string_view name) {
    return fmt::format(
        "    </Schema>\n    <Schema xmlns=\"http://docs.oasis-open.org/odata/ns/edm\" Namespace=\"{}\">\n",
        name);
  };
  std::string text(opening);
  for (const auto& [type, version] : {std::pair{"Resource", "v1_0_0"},
                                      {"CompositionService", "v1_0_0"},
                                      {"ManagerAccount", "v1_1_0"},
                                      {"ComputerSystem", "v1_0_0"}})
    text += standard_reference(type, {type, fmt::format("{}.{}", type, version)});

  text += schema_opening("Weft");
  text += declare_action({"Acquire", fmt::format("RequestId Holder Name Keep:flag {}", demand)});
  for (const Type& action : actions) text += declare_action(action);
  text += declare_action({"IssueToken", ""}, "ManagerAccount");
  text += declare_action({"RenewJob", "KeepScratch:flag"}, "ComputerSystem");

  text += next_schema("Weft.v1_0_0");
  for (const Type& type : extensions) text += declare("ComplexType", type, "Resource.OemObject");
  for (const Type& type : parts) text += declare("ComplexType", type, "");
  text += declare("EntityType", {"Tenant", "Quota:Sizes Used:Sizes Regions:int PartitionKey:int"},
                  "Resource.v1_0_0.Resource");
  text += declare("EntityType", {"Item", ""}, "Resource.v1_0_0.Resource");
  text += declare("EntityType", {"TenantCollection", "Members:link*"}, "Resource.v1_0_0.ResourceCollection");

  // Sunfish publishes no schema for its mark of ownership.
  text += next_schema("SunfishExtensions.v1_0_0");
  text += declare("ComplexType",
                  {"ResourceExtensions", "ManagingAgent:link BoundaryComponent FabricSharedWith:link*"},
                  "Resource.OemObject");
  return text.append(closing);
}

}  // namespace weft::control
