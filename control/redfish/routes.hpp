// The fixed URIs, and the limits on which clients, service and agents agree.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft::control {

namespace uri {

inline constexpr const char* root = "/redfish/v1";
inline constexpr const char* composition = "/redfish/v1/CompositionService";
inline constexpr const char* sources = "/redfish/v1/AggregationService/AggregationSources";
inline constexpr const char* methods = "/redfish/v1/AggregationService/ConnectionMethods";
inline constexpr const char* systems = "/redfish/v1/Systems";
inline constexpr const char* sessions = "/redfish/v1/SessionService/Sessions";
inline constexpr const char* accounts = "/redfish/v1/AccountService/Accounts";
inline constexpr const char* tenants = "/redfish/v1/Oem/Weft/Tenants";
inline constexpr const char* blocks = "/redfish/v1/CompositionService/ResourceBlocks";
inline constexpr const char* compose = "/redfish/v1/CompositionService/Actions/CompositionService.Compose";
inline constexpr const char* event_stream = "/redfish/v1/EventService/SSE";
inline constexpr const char* reports = "/redfish/v1/TelemetryService/MetricReports";
inline constexpr const char* schema = "/redfish/v1/Schemas/Weft_v1.xml";
/// Sunfish fixes these two: where a service takes events, and where an agent takes its Context.
inline constexpr const char* event_listener = "/EventListener";
inline constexpr const char* subscription = "/redfish/v1/EventService/Subscriptions/SunfishServer";

inline std::string action(const std::string& resource, std::string_view name) {
  return resource + "/Actions/Oem/Weft." + std::string(name);
}

inline std::string child(std::string_view path, std::string_view name) {
  return std::string(path).append("/").append(name);
}

/// Whether `path` is `top` or lies below it.
inline bool within(std::string_view path, std::string_view top) noexcept {
  return path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

inline std::string last_segment(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string parent(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace uri

inline constexpr std::size_t max_renewals_per_request = 4096;

/// How often the service calls on each agent.
inline constexpr std::chrono::seconds agent_check_period{1};

/// How long a device may take to go on or off.
inline constexpr std::chrono::seconds longest_power_change{120};

/// How long a subnet manager may take to give the ports their keys.
inline constexpr std::chrono::seconds longest_partition_change{60};

/// What is added to a time-out for committing and zeroing memory: a second for each 64 MiB, up to a day.
constexpr std::chrono::milliseconds time_to_commit(std::uint64_t size_bytes) noexcept {
  constexpr std::uint64_t day_ms = 86'400'000;
  const std::uint64_t ms = size_bytes >> 16;
  return std::chrono::milliseconds(ms < day_ms ? ms : day_ms);
}

}  // namespace weft::control
