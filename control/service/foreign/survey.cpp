#include "control/service/foreign/survey.hpp"

#include <numeric>

#include "base/host.hpp"
#include "control/service/foreign/lenient.hpp"

namespace weft::control {
namespace {

using lenient::at;

/// What a DAX device can map.
constexpr std::uint64_t dax_alignment_mib = 2;
/// Stands for a capacity that an agent does not state. Its refusals then decide.
constexpr std::uint64_t unstated_bytes = std::uint64_t{1} << 50;
constexpr std::uint64_t most_bytes = std::uint64_t{1} << 60;

std::uint64_t bytes_in_mib(const Json& value) { return lenient::number(value).value_or(0) << 20; }

/// The EntityLinks of an endpoint that have this role.
std::vector<std::string> entities(const Json& endpoint, const char* role) {
  std::vector<std::string> links;
  for (const Json& entity : lenient::elements(at(endpoint, "/ConnectedEntities"))) {
    if (at(entity, "/EntityRole") == role || at(entity, "/EntityRole") == "Both")
      links.push_back(lenient::link(at(entity, "/EntityLink")));
  }
  return links;
}

bool is_degraded(const Json& resource) {
  const Json& state = at(resource, "/Status/Health");
  return state == "Warning" || state == "Critical";
}

bool is_enabled(const Json& resource) {
  const Json& state = at(resource, "/Status/State");
  return state.is_null() || state == "Enabled" || state == "Degraded";
}

std::map<std::string, std::string> initiators_on(const Atlas& atlas, const std::string& fabric) {
  std::map<std::string, std::string> initiators;
  for (const std::string& path : atlas.members(uri::child(fabric, "Endpoints"))) {
    const Json endpoint = atlas.read(path);
    if (entities(endpoint, "Initiator").empty()) continue;
    for (const std::string& name : {uri::last_segment(path), lenient::identifier(endpoint, "NQN")})
      initiators.emplace(lower_case(name), path);
  }
  for (const auto& [system, endpoint] : initiators_of_systems(atlas, fabric)) {
    const Json body = atlas.read(system);
    for (const std::string& name :
         {uri::last_segment(system), lenient::text(at(body, "/HostName")), lenient::text(at(body, "/UUID"))})
      initiators.emplace(lower_case(name), endpoint);
  }
  initiators.erase("");
  return initiators;
}

/// The endpoints that claim each target. If its own agent has any, another's do not count.
std::map<std::string, std::vector<std::string>> endpoints_by_target(const Atlas& atlas) {
  std::map<std::string, std::vector<std::string>> own;
  std::map<std::string, std::vector<std::string>> others;
  for (const std::string& endpoint : atlas.of_type("Endpoint")) {
    for (const std::string& target : entities(atlas.read(endpoint), "Target"))
      (atlas.owner(target) == atlas.owner(endpoint) ? own : others)[target].push_back(endpoint);
  }
  own.merge(others);
  return own;
}

std::optional<Offering> memory_at(const Atlas& atlas, const std::string& path) {
  const Json domain = atlas.read(path);
  if (!lenient::flag(at(domain, "/AllowsMemoryChunkCreation")) || !is_enabled(domain)) return {};
  Offering offering{.domain = path,
                    .degraded = is_degraded(domain),
                    .size_bytes = bytes_in_mib(at(domain, "/MemorySizeMiB"))};
  for (const std::string& link : lenient::links(at(domain, "/Links/CXLLogicalDevices"))) {
    const Json device = atlas.read(link);
    const std::vector<std::string> endpoints = lenient::links(at(device, "/Links/Endpoints"));
    if (endpoints.empty() || atlas.owner(endpoints.front()) == nullptr) continue;
    offering.logical_device = link;
    offering.endpoint = endpoints.front();
    // A GCXLID is the device's serial number, and the logical device's after a colon.
    const std::string id = lenient::identifier(device, "GCXLID");
    offering.serial = id.empty()
                          ? lenient::text(at(atlas.read(uri::parent(uri::parent(link))), "/SerialNumber"))
                          : id.substr(0, id.find(':'));
    break;
  }
  if (offering.endpoint.empty() || offering.size_bytes == 0) return {};

  const std::uint64_t increment =
      lenient::number(at(domain, "/MemoryChunkIncrementMiB"), 1U << 30).value_or(1);
  offering.granule_bytes = std::lcm(std::max<std::uint64_t>(increment, 1), dax_alignment_mib) << 20;
  offering.min_bytes = bytes_in_mib(at(domain, "/MinMemoryChunkSizeMiB"));
  // A DAX device shows one logical device, so it may be any of several.
  if (lenient::links(at(domain, "/Links/CXLLogicalDevices")).size() > 1) offering.serial.clear();
  bool unplaced = false;
  for (const std::string& member : atlas.members(offering.chunks())) {
    const Json chunk = atlas.read(member);
    unplaced |= !lenient::number(at(chunk, "/AddressRangeOffsetMiB"));
    offering.occupied.emplace_back(bytes_in_mib(at(chunk, "/AddressRangeOffsetMiB")),
                                   bytes_in_mib(at(chunk, "/MemoryChunkSizeMiB")));
    offering.taken_bytes = std::min(most_bytes, offering.taken_bytes + offering.occupied.back().second);
  }
  if (unplaced) offering.occupied.emplace_back(0, offering.taken_bytes);
  return offering;
}

/// "Ethernet" leaves the transport open, and then the subsystem's controllers decide.
std::vector<base::Rail> rails_of(const Atlas& atlas, const std::string& storage, const Json& endpoint) {
  std::set<std::string> offered;
  for (const std::string& controller : atlas.members(uri::child(storage, "Controllers"))) {
    for (const Json& protocol :
         lenient::elements(at(atlas.read(controller), "/SupportedControllerProtocols")))
      offered.insert(lenient::text(protocol));
  }
  const auto is_rdma = [](const std::string& name) {
    return name.starts_with("RoCE") || name == "iWARP" || name == "InfiniBand";
  };
  std::vector<base::Rail> rails;
  for (const Json& way : lenient::elements(at(endpoint, "/IPTransportDetails"))) {
    const std::string address = base::canonical_address(lenient::text(
        at(way, way.contains("IPv4Address") ? "/IPv4Address/Address" : "/IPv6Address/Address")));
    if (address.empty() || rails.size() >= 8) continue;
    const auto port =
        static_cast<std::uint16_t>(lenient::number(at(way, "/Port"), UINT16_MAX).value_or(4420));
    const std::string place = url_of(address, port).substr(std::string_view("https://").size());
    const std::string protocol = lenient::text(at(way, "/TransportProtocol"));
    const std::set<std::string> possible =
        protocol == "TCP" || is_rdma(protocol) ? std::set{protocol} : offered;
    const bool rdma = std::any_of(possible.begin(), possible.end(), is_rdma);
    if (possible.contains("TCP") || !rdma) rails.push_back({base::Rail::Kind::nvme_tcp, place});
    if (rdma) rails.push_back({base::Rail::Kind::nvme_rdma, place});
  }
  return rails;
}

std::optional<Offering> storage_at(const Atlas& atlas, const std::string& path,
                                   const std::vector<std::string>& endpoints) {
  const Json storage = atlas.read(path);
  Offering offering{.domain = path,
                    .block = true,
                    .degraded = is_degraded(storage),
                    .nqn = lenient::identifier(storage, "NQN")};
  if (offering.nqn.empty() || !is_enabled(storage)) return {};
  // Several endpoints may claim it. One that bears its NQN is the right one.
  for (const std::string& candidate : endpoints) {
    const Json endpoint = atlas.read(candidate);
    std::vector<base::Rail> rails = rails_of(atlas, path, endpoint);
    const bool named = lenient::identifier(endpoint, "NQN") == offering.nqn;
    if (rails.empty() || (!named && !offering.endpoint.empty())) continue;
    offering.endpoint = candidate;
    offering.rails = std::move(rails);
    if (named) break;
  }
  if (offering.endpoint.empty()) return {};

  for (const std::string& pool : atlas.members(uri::child(path, "StoragePools"))) {
    const std::uint64_t bytes =
        lenient::number(at(atlas.read(pool), "/Capacity/Data/AllocatedBytes"), most_bytes).value_or(0);
    offering.size_bytes = std::max(offering.size_bytes, bytes);
  }
  if (offering.size_bytes == 0) offering.size_bytes = unstated_bytes;
  for (const std::string& member : atlas.members(offering.chunks())) {
    const Json volume = atlas.read(member);
    std::uint64_t bytes = lenient::number(at(volume, "/CapacityBytes"), most_bytes).value_or(0);
    for (const Json& source : lenient::elements(at(volume, "/CapacitySources")))
      bytes = std::max(
          bytes,
          lenient::number(at(source, "/ProvidedCapacity/Data/AllocatedBytes"), most_bytes).value_or(0));
    offering.taken_bytes = std::min(most_bytes, offering.taken_bytes + bytes);
  }
  return offering;
}

}  // namespace

std::vector<Offering> find_offerings(const Atlas& atlas) {
  std::vector<Offering> offerings;
  auto endpoints = endpoints_by_target(atlas);
  std::map<std::string, std::map<std::string, std::string>> initiators;
  std::multiset<std::string> serials;
  for (const bool block : {false, true}) {
    for (const std::string& path : atlas.of_type(block ? "Storage" : "MemoryDomain")) {
      std::optional<Offering> offering =
          block ? storage_at(atlas, path, endpoints[path]) : memory_at(atlas, path);
      if (!offering) continue;
      const auto [known, fresh] = initiators.try_emplace(offering->fabric());
      if (fresh) known->second = initiators_on(atlas, known->first);
      offering->initiators = known->second;
      serials.insert(lower_case(offering->serial));
      offerings.push_back(std::move(*offering));
    }
  }
  // Two pools must never be found at one DAX device.
  for (Offering& offering : offerings) {
    if (serials.count(lower_case(offering.serial)) > 1) offering.serial.clear();
  }
  return offerings;
}

std::vector<Device> find_devices(const Atlas& atlas) {
  std::map<std::string, Device> devices;
  for (const std::string& path : atlas.of_type("Endpoint")) {
    for (std::string entity : entities(atlas.read(path), "Target")) {
      if (type_of(atlas.read(entity)) == "PCIeFunction") entity = uri::parent(uri::parent(entity));
      const Json body = atlas.read(entity);
      const bool processor = type_of(body) == "Processor";
      if (processor || (type_of(body) == "PCIeDevice" && at(body, "/CXLDevice/DeviceType") != "Type3"))
        devices.emplace(path, Device{entity, path, processor});
    }
  }
  std::vector<Device> found;
  for (const auto& [endpoint, device] : devices) {
    if (std::none_of(found.begin(), found.end(),
                     [&, &one = device](const Device& other) { return other.resource == one.resource; }))
      found.push_back(device);
  }
  return found;
}

std::map<std::string, std::string> initiators_of_systems(const Atlas& atlas, const std::string& fabric) {
  std::multimap<std::string, std::string> systems_by_part;
  for (const std::string& system : atlas.members(uri::systems)) {
    systems_by_part.emplace(system, system);
    for (const std::string& chassis : lenient::links(at(atlas.read(system), "/Links/Chassis")))
      systems_by_part.emplace(chassis, system);
  }
  std::map<std::string, std::string> initiators;
  for (const std::string& endpoint : atlas.members(uri::child(fabric, "Endpoints"))) {
    for (std::string part : entities(atlas.read(endpoint), "Initiator")) {
      while (!part.empty() && !systems_by_part.contains(part)) part = uri::parent(part);
      if (systems_by_part.count(part) == 1) initiators.emplace(systems_by_part.find(part)->second, endpoint);
    }
  }
  return initiators;
}

}  // namespace weft::control
