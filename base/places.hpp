// From the places that a caller names to the nodes and pools that they mean on one host.
#pragma once

#include <span>
#include <string_view>
#include <weft/place.hpp>

#include "base/topology.hpp"

namespace weft::base {

inline constexpr unsigned max_weight = 255;

/// "bandwidth,latency", "node0:3, node2:1", "0,2", "pool=cxl0". Both parse in any case, and throw
/// Errc::invalid_argument with the choices.
std::vector<Place> parse_places(std::string_view text);
Policy parse_policy(std::string_view text);
std::string_view name_of(Policy policy) noexcept;

/// A node, a pool, or a pool's memory on a node.
struct Target {
  std::optional<unsigned> node{};
  std::string pool{};
  unsigned weight = 1;

  bool operator==(const Target&) const = default;
};

/// CPUs for which the places mean the same.
struct Position {
  std::vector<unsigned> cpus;   ///< ascending
  std::vector<Target> targets;  ///< best first, and never empty
};

struct Resolution {
  Policy policy;
  std::vector<Position> positions;  ///< never empty
};

/// Throws Errc::not_found for a node or a persistent tier that the host lacks, and Errc::invalid_argument.
Resolution resolve(const Topology& topology, std::span<const Place> places, std::optional<Policy> policy);

/// The resolution as the text that allocator/host/plan.hpp describes. It is empty where there is nothing to
/// decide: on a host with one node, and for `Tier::any` alone unless that is interleaved. It refuses pools.
std::string plan_for(const Topology& topology, std::span<const Place> places, std::optional<Policy> policy);

/// The nodes that a place stands for, apart from its pool: its node, or the best of its tier. Never empty.
std::vector<Node> nodes_of(const Place& place, const Neighbourhood& from);

/// Throws that the host lacks this node or, given none, any persistent one.
[[noreturn]] void fail_no_node(Tier tier, std::optional<unsigned> node);

}  // namespace weft::base
