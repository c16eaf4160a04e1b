// Reading another vendor's JSON, in which anything may be missing or of another type. Nothing here throws.
#pragma once

#include <nlohmann/json.hpp>

#include "control/redfish/http.hpp"
#include "control/redfish/json.hpp"

namespace weft::control::lenient {

/// What is at a path such as "/Links/Endpoints", or null.
inline const Json& at(const Json& value, std::string_view path) {
  static const Json nothing;
  if (path.empty()) return value;
  const std::size_t end = std::min(path.find('/', 1), path.size());
  const auto found = value.find(path.substr(1, end - 1));
  return found == value.end() ? nothing : at(*found, path.substr(end));
}

inline std::string text(const Json& value) {
  return value.is_string()                         ? value.get<std::string>()
         : value.is_number() || value.is_boolean() ? value.dump()
                                                   : "";
}

inline bool flag(const Json& value) { return lower_case(text(value)) == "true"; }

/// Decimal, or hexadecimal after 0x. Small enough that a number of MiB still fits as bytes.
inline std::optional<std::uint64_t> number(const Json& value, std::uint64_t most = std::uint64_t{1} << 40) {
  const std::string digits = text(value);
  char* end = nullptr;
  const std::uint64_t parsed =
      std::strtoull(digits.c_str(), &end, lower_case(digits).starts_with("0x") ? 16 : 10);
  return !digits.empty() && *end == '\0' && parsed <= most ? std::optional(parsed) : std::nullopt;
}

/// The target of a link, or of a text that stands for one, without a last slash. Else empty.
inline std::string link(const Json& value) {
  std::string target = text(value.is_object() ? at(value, "/@odata.id") : value);
  if (target.ends_with('/')) target.pop_back();
  return target.starts_with("/redfish/v1/") ? target : "";
}

/// One value counts as an array of one.
inline std::vector<Json> elements(const Json& value) {
  return value.is_array()  ? value.get<std::vector<Json>>()
         : value.is_null() ? std::vector<Json>()
                           : std::vector<Json>(1, value);
}

inline std::vector<std::string> links(const Json& value) {
  std::vector<std::string> targets;
  for (const Json& element : elements(value)) {
    if (std::string target = link(element); !target.empty()) targets.push_back(std::move(target));
  }
  return targets;
}

/// The DurableName in Identifiers that has this format, or empty.
inline std::string identifier(const Json& resource, const char* format) {
  for (const Json& entry : elements(at(resource, "/Identifiers"))) {
    if (at(entry, "/DurableNameFormat") == format) return text(at(entry, "/DurableName"));
  }
  return {};
}

/// Null unless the answer is a JSON object.
inline Json body(const Answer& answer) {
  try {
    return parse_object(answer.body);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace weft::control::lenient
