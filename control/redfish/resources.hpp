// The standard parts of the resources that both the service and its agents show.
#pragma once

#include "base/descriptor.hpp"
#include "control/redfish/json.hpp"

namespace weft::control {

/// `schema` is such as "Fabric.v1_4_0". The Id is the URI's last segment.
Json resource(const std::string& path, std::string_view schema, std::string_view name);

/// `type` is such as "FabricCollection".
Json collection(const std::string& path, std::string_view type, const std::vector<std::string>& members);

/// A Status.
Json health(bool available);

Json chunk_resource(const std::string& path, std::uint64_t size_bytes, bool persistent);
Json connection_resource(const std::string& path, const std::string& chunk_path, base::Rights rights);

}  // namespace weft::control
