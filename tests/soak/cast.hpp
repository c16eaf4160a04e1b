// The hosts of a soak, and what runs on each.
#pragma once

#include <array>
#include <string_view>

namespace weft::soak {

enum Host : unsigned { head, steady, frail0, frail1, disk, target, node0, node1, host_count };

struct HostRole {
  std::string_view name;  ///< its pools are NAME, NAME-persistent and NAME-block
  bool memory = false;
  bool persistent = false;
  bool block = false;
  bool mortal = false;  ///< whether its weftd is ever killed

  constexpr bool has_agent() const noexcept { return memory || persistent || block; }
};

/// `head` has the service. `steady` has pools of every kind and is never killed, so that its leaks show.
inline constexpr std::array<HostRole, host_count> hosts{{
    {.name = "head", .mortal = true},
    {.name = "steady", .memory = true, .persistent = true, .block = true},
    {.name = "frail0", .memory = true, .mortal = true},
    {.name = "frail1", .memory = true, .mortal = true},
    {.name = "disk", .persistent = true, .mortal = true},
    {.name = "target", .block = true, .mortal = true},
    {.name = "node0"},
    {.name = "node1"},
}};

struct ClientRole {
  std::string_view name;
  Host host;  ///< it maps the pools of that host, and reaches all others over the network
  bool mortal;
};

inline constexpr std::array<ClientRole, 6> clients{{
    {"lasting@steady", steady, false},
    {"mortal@steady", steady, true},
    {"lasting@frail0", frail0, false},
    {"mortal@disk", disk, true},
    {"lasting@node0", node0, false},
    {"mortal@node1", node1, true},
}};

/// Regions that all clients hold at once. The first is in the pool `steady`.
inline constexpr std::array<std::string_view, 2> commons{"common", "mirror-common"};
/// In the pool `steady`, for the clients of that host.
inline constexpr std::string_view shared_heap_name = "heap";
/// By which the nemesis knows the regions that should have two copies.
inline constexpr std::string_view mirror_prefix = "mirror-";

}  // namespace weft::soak
