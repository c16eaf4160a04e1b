// The standard parts of the resources that both the service and its agents show.
#pragma once

#include <chrono>

#include "base/descriptor.hpp"
#include "control/redfish/json.hpp"

namespace weft::control {

/// `schema` is such as "Fabric.v1_4_0". The Id is the URI's last segment.
Json resource(const std::string& path, std::string_view schema, std::string_view name);

/// `type` is such as "FabricCollection".
Json collection(const std::string& path, std::string_view type, const std::vector<std::string>& members);

/// An array of links.
Json links_to(const std::vector<std::string>& paths);

/// Of "#Fabric.v1_4_0.Fabric" in its @odata.type, "Fabric". Empty if it has none.
std::string type_of(const Json& resource);

/// As Redfish writes a time, in UTC.
std::string date_time(std::chrono::system_clock::time_point time = std::chrono::system_clock::now());

/// A version 4 UUID, made of 32 random hexadecimal digits.
std::string uuid_of(const std::string& digits);

/// What makes a Zone of two endpoints.
Json zone_resource(const std::string& name, const std::string& initiator, const std::string& target);

/// A Status.
Json health(bool available);

/// What Redfish calls a pool's parts, for memory and for block storage.
struct Vocabulary {
  const char* chunk;       ///< the type of a piece of the pool
  const char* collection;  ///< of those
  const char* connection;  ///< the ConnectionType
  const char* targets;     ///< the property in which a Connection lists its pieces
  const char* target;      ///< the link in each

  static const Vocabulary& of(bool block) noexcept;
};

/// A MemoryChunks resource or a Volume.
Json chunk_resource(const std::string& path, std::uint64_t size_bytes, bool persistent, bool block);
Json connection_resource(const std::string& path, const std::string& chunk_path, base::Rights rights,
                         bool block);

}  // namespace weft::control
