#include "base/descriptor.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace weft::base {
namespace {

using nlohmann::json;

constexpr std::size_t max_text_bytes = 1 << 20;
constexpr int max_depth = 16;
constexpr std::size_t max_values = 1 << 16;
constexpr std::size_t max_extents = 1024;
constexpr std::size_t max_copies = 8;
constexpr std::size_t max_rails = 16;
constexpr std::size_t max_string_bytes = 512;
/// In the order of Rail::Kind.
constexpr std::array<std::string_view, 4> rail_kinds{"Local", "IP", "NVMeTCP", "NVMeRDMA"};

// No message quotes the text, which holds the token.
[[noreturn]] void malformed(std::string_view fault) {
  fail(Errc::malformed, "the region's descriptor is malformed: {}; pass it on whole and unchanged", fault);
}

const json& property(const json& object, const char* name, json::value_t type) {
  const auto found = object.find(name);
  if (found == object.end() || found->type() != type) {
    malformed(fmt::format("`{}` is missing or of the wrong type", name));
  }
  return *found;
}

std::uint64_t number(const json& object, const char* name) {
  return property(object, name, json::value_t::number_unsigned).get<std::uint64_t>();
}

std::string string(const json& object, const char* name) {
  auto text = property(object, name, json::value_t::string).get<std::string>();
  if (text.size() > max_string_bytes) {
    malformed(fmt::format("`{}` is longer than {} bytes", name, max_string_bytes));
  }
  return text;
}

const json& list(const json& object, const char* name, std::size_t most) {
  const json& items = property(object, name, json::value_t::array);
  if (items.size() > most) malformed(fmt::format("there are more than {} `{}`", most, name));
  return items;
}

json copy_to_json(const Copy& copy) {
  json rails = json::array();
  for (const Rail& rail : copy.rails) {
    rails.push_back(
        {{"Kind", rail_kinds.at(static_cast<std::size_t>(rail.kind))}, {"Address", rail.address}});
  }
  // As text, because many readers of JSON keep only 53 bits of a number.
  json object{
      {"Server", fmt::format("{:016x}", copy.server)}, {"Host", copy.host}, {"Rails", std::move(rails)}};
  if (copy.guarded) object["Guarded"] = true;
  if (copy.ordering != Ordering::none)
    object["Ordering"] = copy.ordering == Ordering::moving ? "Moving" : "Mirrored";
  if (const std::optional<Namespace>& space = copy.space) {
    object["Namespace"] = {{"SubsystemNQN", space->subsystem},
                           {"Id", space->id},
                           {"HostNQN", space->host},
                           {"Key", space->key},
                           {"ControllerKey", space->controller_key},
                           {"HeaderDigests", space->header_digests},
                           {"DataDigests", space->data_digests},
                           {"Persistent", space->persistent}};
  }
  if (const std::optional<DeviceRange>& device = copy.device)
    object["Device"] = {
        {"Pool", device->pool}, {"SerialNumber", device->serial}, {"OffsetBytes", device->offset}};
  return object;
}

Namespace parse_namespace(const json& object) {
  const auto flag = [&](const char* name) {
    return property(object, name, json::value_t::boolean).get<bool>();
  };
  if (number(object, "Id") > UINT32_MAX) malformed("a namespace's `Id` has more than 32 bits");
  return {string(object, "SubsystemNQN"),
          static_cast<std::uint32_t>(number(object, "Id")),
          string(object, "HostNQN"),
          string(object, "Key"),
          string(object, "ControllerKey"),
          flag("HeaderDigests"),
          flag("DataDigests"),
          flag("Persistent")};
}

Copy parse_copy(const json& object) {
  Copy copy{.host = string(object, "Host"), .guarded = object.contains("Guarded")};
  const std::string server = string(object, "Server");
  const auto result = std::from_chars(server.data(), server.data() + server.size(), copy.server, 16);
  if (result.ec != std::errc() || result.ptr != server.data() + server.size()) {
    malformed("`Server` is not a hexadecimal number");
  }
  for (const json& rail : list(object, "Rails", max_rails)) {
    const auto* const kind = std::find(rail_kinds.begin(), rail_kinds.end(), string(rail, "Kind"));
    if (kind == rail_kinds.end()) continue;
    copy.rails.push_back({static_cast<Rail::Kind>(kind - rail_kinds.begin()), string(rail, "Address")});
  }
  if (object.contains("Ordering"))
    copy.ordering = string(object, "Ordering") == "Mirrored" ? Ordering::mirrored : Ordering::moving;
  if (object.contains("Namespace"))
    copy.space = parse_namespace(property(object, "Namespace", json::value_t::object));
  if (object.contains("Device")) {
    const json& device = property(object, "Device", json::value_t::object);
    copy.device = {string(device, "Pool"), string(device, "SerialNumber"), number(device, "OffsetBytes")};
  }
  return copy;
}

std::vector<Extent> parse_extents(const json& root, std::uint64_t size_bytes) {
  std::vector<Extent> extents;
  std::uint64_t covered = 0;
  for (const json& item : list(root, "Extents", max_extents)) {
    Extent extent{.offset = number(item, "OffsetBytes"), .size_bytes = number(item, "SizeBytes")};
    if (extent.offset != covered || extent.size_bytes == 0 || extent.size_bytes > size_bytes - covered) {
      malformed("its extents do not cover the region in order");
    }
    covered += extent.size_bytes;
    for (const json& copy : list(item, "Copies", max_copies)) extent.copies.push_back(parse_copy(copy));
    if (extent.copies.empty()) malformed("an extent has no copy");
    extents.push_back(std::move(extent));
  }
  if (extents.empty() || covered != size_bytes) malformed("its extents do not cover the region");
  return extents;
}

json parse_bounded(std::string_view text) {
  if (text.size() > max_text_bytes) malformed("it is longer than 1 MiB");
  std::size_t values = 0;
  const auto bound = [&](int depth, json::parse_event_t, json&) {
    if (depth > max_depth) malformed(fmt::format("it nests deeper than {} levels", max_depth));
    if (++values > max_values) malformed(fmt::format("it has more than {} parts", max_values));
    return true;
  };
  json root = json::parse(text, bound, /*allow_exceptions=*/false);
  if (!root.is_object()) malformed("it is not a JSON object");
  return root;
}

}  // namespace

std::string to_text(const Descriptor& descriptor) {
  json extents = json::array();
  for (const Extent& extent : descriptor.extents) {
    json copies = json::array();
    for (const Copy& copy : extent.copies) copies.push_back(copy_to_json(copy));
    extents.push_back(
        {{"OffsetBytes", extent.offset}, {"SizeBytes", extent.size_bytes}, {"Copies", std::move(copies)}});
  }
  json root{
      {"Version", Descriptor::version},
      {"Epoch", descriptor.epoch},
      {"SizeBytes", descriptor.size_bytes},
      {"Rights", descriptor.rights == Rights::read_write ? "ReadWrite" : "Read"},
      {"Token", descriptor.token.hex()},
      {"Extents", std::move(extents)},
  };
  if (descriptor.partition != 0) root["PartitionKey"] = descriptor.partition;
  return root.dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
}

Descriptor parse_descriptor(std::string_view text) {
  const json root = parse_bounded(text);
  const std::uint64_t version = number(root, "Version");
  if (version == 0) malformed("its version is 0");
  if (version > Descriptor::version) {
    fail(Errc::unsupported, "the region's descriptor has version {}, and this weft reads {}; use a newer one",
         version, Descriptor::version);
  }
  const std::string rights = string(root, "Rights");
  if (rights != "Read" && rights != "ReadWrite") malformed("`Rights` is neither Read nor ReadWrite");

  Descriptor descriptor;
  descriptor.epoch = number(root, "Epoch");
  descriptor.size_bytes = number(root, "SizeBytes");
  descriptor.rights = rights == "Read" ? Rights::read : Rights::read_write;
  descriptor.token = Token::from_hex(string(root, "Token"));
  descriptor.extents = parse_extents(root, descriptor.size_bytes);
  if (root.contains("PartitionKey")) {
    if (number(root, "PartitionKey") > 0x7fff) malformed("`PartitionKey` has more than 15 bits");
    descriptor.partition = static_cast<std::uint16_t>(number(root, "PartitionKey"));
  }
  return descriptor;
}

}  // namespace weft::base
