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
/// Sunfish fixes these two: where a service takes events, and where an agent takes its Context.
inline constexpr const char* event_listener = "/EventListener";
inline constexpr const char* subscription = "/redfish/v1/EventService/Subscriptions/SunfishServer";

inline std::string action(const std::string& resource, std::string_view name) {
  return resource + "/Actions/Oem/Weft." + std::string(name);
}

inline std::string last_segment(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string parent(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace uri

inline constexpr std::size_t max_renewals_per_request = 4096;

/// How often the service calls on each agent.
inline constexpr std::chrono::seconds agent_check_period{1};

/// What is added to a time-out for committing and zeroing memory: a second for each 64 MiB, up to a day.
constexpr std::chrono::milliseconds time_to_commit(std::uint64_t size_bytes) noexcept {
  constexpr std::uint64_t day_ms = 86'400'000;
  const std::uint64_t ms = size_bytes >> 16;
  return std::chrono::milliseconds(ms < day_ms ? ms : day_ms);
}

}  // namespace weft::control
