// Making another vendor's resource valid, whatever its agent has put in it.
#pragma once

#include <functional>

#include "control/redfish/json.hpp"

namespace weft::control {

/// shapes.json gives the names, types and choices of the properties that weft knows to be standard, as DMTF's
/// Redfish schemas and SNIA's Swordfish schemas define them. A shape there is one of:
///
///   "text", "flag", "uuid", "ipv4", "link", "action"
///   "int" or "number", and perhaps a least and a greatest value
///   "hex", and perhaps a number of digits
///   "|A|B", one of these words
///   "$Name", the shape of that name
///   [SHAPE] or {"Property": SHAPE}
std::string_view shapes_text() noexcept;

/// Such as "Fabric.v1_4_0".
std::vector<std::string> shaped_namespaces();

/// What fits its type's shape stays, after such mending as "True" to true. Dead links go. All the rest moves
/// to Oem.Weft.Nonstandard, where links are plain text. With `available` false, its Status says so.
Json conform(const Json& given, const std::string& path, bool available,
             const std::function<bool(const std::string&)>& exists);

/// "Endpoint" for "Endpoints". Empty unless it is the usual name of a collection.
std::string_view member_type_of(std::string_view collection_name);

}  // namespace weft::control
