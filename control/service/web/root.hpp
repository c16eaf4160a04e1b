// The resources that describe the service itself: its root, its manager, its schemas and its registry.
#pragma once

#include <functional>
#include <set>
#include <string>

namespace weft::control {

class Router;

inline constexpr const char* manager_path = "/redfish/v1/Managers/weftd";

/// `id` has 32 hexadecimal digits, and never changes.
void add_root_routes(Router& router, const std::string& id,
                     const std::function<std::set<std::string>()>& further_namespaces);

}  // namespace weft::control
