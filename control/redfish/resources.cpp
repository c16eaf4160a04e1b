#include "control/redfish/resources.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <weft/types.hpp>

#include "control/redfish/routes.hpp"

namespace weft::control {

Json resource(const std::string& path, std::string_view schema, std::string_view name) {
  return {{"@odata.id", path},
          {"@odata.type", fmt::format("#{}.{}", schema, schema.substr(0, schema.find('.')))},
          {"Id", uri::last_segment(path)},
          {"Name", name}};
}

Json collection(const std::string& path, std::string_view type, const std::vector<std::string>& members) {
  Json body = resource(path, type, uri::last_segment(path));
  body.erase("Id");
  body["Members"] = links_to(members);
  body["Members@odata.count"] = members.size();
  return body;
}

Json links_to(const std::vector<std::string>& paths) {
  Json links = Json::array();
  for (const std::string& path : paths) links.push_back(link_to(path));
  return links;
}

std::string type_of(const Json& resource) {
  const auto type = resource.find("@odata.type");
  if (type == resource.end() || !type->is_string()) return {};
  const auto& text = type->get_ref<const std::string&>();
  return text.substr(text.find_last_of(".#") + 1);
}

std::string date_time(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  char text[32] = {};
  std::strftime(text, sizeof text, "%FT%TZ", ::gmtime_r(&seconds, &parts));
  return text;
}

std::string uuid_of(const std::string& digits) {
  return fmt::format("{}-{}-4{}-8{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(13, 3),
                     digits.substr(17, 3), digits.substr(20));
}

Json zone_resource(const std::string& name, const std::string& initiator, const std::string& target) {
  return {{"@odata.type", "#Zone.v1_6_0.Zone"},
          {"Name", name},
          {"ZoneType", "ZoneOfEndpoints"},
          {"Links", {{"Endpoints", links_to({initiator, target})}}}};
}

Json health(bool available) {
  return {{"State", available ? "Enabled" : "UnavailableOffline"}, {"Health", available ? "OK" : "Critical"}};
}

const Vocabulary& Vocabulary::of(bool block) noexcept {
  static constexpr Vocabulary memory{"MemoryChunks", "MemoryChunksCollection", "Memory", "MemoryChunkInfo",
                                     "MemoryChunk"};
  static constexpr Vocabulary storage{"Volume", "VolumeCollection", "Storage", "VolumeInfo", "Volume"};
  return block ? storage : memory;
}

Json chunk_resource(const std::string& path, std::uint64_t size_bytes, bool persistent, bool block) {
  if (block) {
    Json volume = resource(path, "Volume.v1_10_2", "Leased volume");
    volume["CapacityBytes"] = size_bytes;
    volume["ProvisioningPolicy"] = "Fixed";
    volume["NVMeNamespaceProperties"] = {{"NamespaceId", "0x1"}, {"IsShareable", true}};
    return volume;
  }
  Json body = resource(path, "MemoryChunks.v1_6_2", "Leased memory");
  body["AddressRangeType"] = persistent ? "PMEM" : "Volatile";
  body["MemoryChunkSizeMiB"] = size_bytes / 1_MiB + (size_bytes % 1_MiB != 0 ? 1 : 0);
  return body;
}

Json connection_resource(const std::string& path, const std::string& chunk_path, base::Rights rights,
                         bool block) {
  const Vocabulary& words = Vocabulary::of(block);
  Json access = Json::array({"Read"});
  if (rights == base::Rights::read_write) access.push_back("Write");
  Json body = resource(path, "Connection.v1_4_0", "Lease");
  body["ConnectionType"] = words.connection;
  body[words.targets].push_back({{"AccessCapabilities", access}, {words.target, link_to(chunk_path)}});
  return body;
}

}  // namespace weft::control
