#include "control/service/foreign/shapes.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/host.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"
#include "control/service/foreign/lenient.hpp"

namespace weft::control {
namespace {

const Json& shapes() {
  static const Json all = Json::parse(shapes_text());
  return all;
}

/// What a schema requires, and what stands in if the agent leaves it out.
constexpr std::array<std::array<const char*, 3>, 3> requirements{
    {{"Chassis", "ChassisType", "Other"},
     {"MemoryChunks", "AddressRangeType", "Volatile"},
     {"MemoryRegion", "RegionType", "Static"}}};

bool is_word(std::string_view text, std::string_view others = "") {
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || others.find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

bool is_hexadecimal(std::string_view text) {
  return text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

bool is_uuid(std::string text) {
  for (const std::size_t dash : {8, 13, 18, 23}) {
    if (text.size() != 36 || std::exchange(text[dash], '0') != '-') return false;
  }
  return is_hexadecimal(text);
}

/// With no annotation left, so that nothing in it is taken for a link or a resource.
Json inert(const Json& value) {
  if (!value.is_structured()) return value;
  if (value.is_object() && value.size() == 1 && value.contains("@odata.id")) return inert(value.front());
  Json plain = value.is_array() ? Json::array() : Json::object();
  for (const auto& item : value.items()) {
    if (value.is_array()) {
      plain.push_back(inert(item.value()));
    } else if (item.key().find('@') == std::string::npos) {
      plain[item.key()] = inert(item.value());
    }
  }
  return plain;
}

struct Fitter {
  const std::string& path;
  const std::function<bool(const std::string&)>& exists;

  /// Null if nothing of the value fits. What does not goes to `rest`.
  Json fit(const Json& value, const Json& shape, const std::string& name, Json& rest) const {
    if (value.is_null()) return {};
    if (shape.is_string() && shape.get<std::string>().starts_with('$'))
      return fit(value, shapes().at(shape.get<std::string>()), name, rest);
    if (shape == "link" && !lenient::link(value).empty())
      return exists(lenient::link(value)) ? link_to(lenient::link(value)) : Json();
    if (shape.is_object() && value.is_object()) return fit_object(value, shape, rest);
    if (shape.is_array())
      return fit_array(value.is_array() ? value : Json::array({value}), shape.front(), name, rest);
    Json fitted = shape.is_string() ? fit_scalar(value, shape, name) : Json();
    if (fitted.is_null()) rest = inert(value);
    return fitted;
  }

  Json fit_object(const Json& value, const Json& shape, Json& rest) const {
    Json fitted = Json::object();
    for (const auto& item : value.items()) {
      if (item.key().find('@') != std::string::npos) continue;
      Json left = shape.contains(item.key()) ? Json() : inert(item.value());
      if (shape.contains(item.key())) {
        if (Json part = fit(item.value(), shape.at(item.key()), item.key(), left); !part.is_null())
          fitted[item.key()] = std::move(part);
      }
      if (!left.is_null()) rest[item.key()] = std::move(left);
    }
    return fitted;
  }

  Json fit_array(const Json& values, const Json& shape, const std::string& name, Json& rest) const {
    Json fitted = Json::array();
    for (const Json& value : values) {
      Json left;
      if (Json part = fit(value, shape, name, left); !part.is_null()) fitted.push_back(std::move(part));
      if (!left.is_null()) rest.push_back(std::move(left));
    }
    return fitted;
  }

  Json fit_scalar(const Json& value, const std::string& shape, const std::string& name) const {
    const std::string text = lenient::text(value);
    if (shape.starts_with('|')) {
      const std::size_t at = is_word(text, "_-") ? lower_case(shape + '|').find('|' + lower_case(text) + '|')
                                                 : std::string::npos;
      return at == std::string::npos ? Json() : Json(shape.substr(at + 1, text.size()));
    }
    std::istringstream words(shape);
    std::string kind;
    words >> kind;
    const std::vector<double> bounds{std::istream_iterator<double>(words), {}};
    if (kind == "action")
      return value.contains("target") ? Json{{"target", path + "/Actions/" + name.substr(1)}} : Json();
    if (kind == "flag")
      return lower_case(text) == "true" || lower_case(text) == "false" ? Json(lenient::flag(value)) : Json();
    if (kind == "int" || kind == "number") {
      Json number = Json::parse(text.substr(0, 32), nullptr, false);
      const bool fits = (kind == "int" ? number.is_number_integer() : number.is_number()) &&
                        (bounds.empty() || number >= bounds[0]) && (bounds.size() < 2 || number <= bounds[1]);
      return fits ? number : Json();
    }
    const bool fits = kind == "text"   ? value.is_primitive()
                      : kind == "uuid" ? is_uuid(text)
                      : kind == "ipv4"
                          ? text.find(':') == std::string::npos && !base::canonical_address(text).empty()
                          : kind == "hex" && lower_case(text).starts_with("0x") &&
                                is_hexadecimal(text.substr(2)) &&
                                (bounds.empty() || static_cast<double>(text.size() - 2) == bounds[0]);
    return fits ? Json(text) : Json();
  }
};

/// A type that has no shape keeps its own namespace, if that is spelt as one.
std::pair<std::string, Json> schema_of(const Json& given) {
  const std::string type = type_of(given);
  for (const auto& item : shapes().items()) {
    if (item.key().starts_with(type + '.')) return {item.key(), item.value()};
  }
  const std::string whole = lenient::text(lenient::at(given, "/@odata.type"));
  const bool sound = is_word(type) && whole.starts_with('#') && is_word(whole.substr(1), "._") &&
                     whole.find(".v") < whole.rfind('.');
  return {sound ? whole.substr(1, whole.rfind('.') - 1) : "", Json::object()};
}

}  // namespace

std::vector<std::string> shaped_namespaces() {
  std::vector<std::string> names;
  for (const auto& item : shapes().items()) {
    if (!item.key().starts_with('$')) names.push_back(item.key());
  }
  return names;
}

Json conform(const Json& given, const std::string& path, bool available,
             const std::function<bool(const std::string&)>& exists) {
  auto [schema, shape] = schema_of(given);
  const std::string type = schema.empty() ? "Item" : type_of(given);
  shape.update({{"Name", "text"}, {"Description", "text"}});
  Json standard = given;
  standard.erase("Id");
  standard.erase("Oem");

  Json rest;
  Json body = resource(path, "Resource", uri::last_segment(path));
  body.update(Fitter{path, exists}.fit_object(standard, shape, rest));
  body["@odata.type"] = '#' + (schema.empty() ? "Weft.v1_0_0" : schema) + '.' + type;
  for (const auto& [of, property, otherwise] : requirements) {
    if (type == of && !body.contains(property)) body[property] = otherwise;
  }
  // OpenStack's sushy refuses a system without these.
  for (const char* name : {"Actions", "Boot"}) {
    if (type == "ComputerSystem") body.emplace(name, Json::object());
  }
  if (!available && shape.contains("Status")) body["Status"] = health(false);

  const Json& oem = lenient::at(given, "/Oem");
  for (const auto& item : oem.items()) {
    if (item.key() == "Weft" || item.key() == "Sunfish_RM") continue;
    if (is_word(item.key(), "_") && item.value().is_object() && oem.is_object() &&
        inert(item.value()).is_object())
      body["Oem"][item.key()] = inert(item.value());
  }
  if (!rest.is_null()) body["Oem"].update(weft_oem("Foreign", {{"Nonstandard", std::move(rest)}}));
  return body;
}

std::string_view member_type_of(std::string_view collection_name) {
  static const std::map<std::string_view, std::string_view> irregular{{"AllocatedVolumes", "Volume"},
                                                                      {"Controllers", "StorageController"},
                                                                      {"ProvidingPools", "StoragePool"},
                                                                      {"ProvidingVolumes", "Volume"},
                                                                      {"Switches", "Switch"},
                                                                      {"Systems", "ComputerSystem"}};
  if (irregular.contains(collection_name)) return irregular.at(collection_name);
  for (const auto& [key, shape] : shapes().get_ref<const Json::object_t&>()) {
    const std::string_view type = std::string_view(key).substr(0, key.find('.'));
    if (collection_name == type ||
        (collection_name.ends_with('s') && collection_name.substr(0, collection_name.size() - 1) == type))
      return type;
  }
  return {};
}

}  // namespace weft::control
