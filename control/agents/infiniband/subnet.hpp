// An InfiniBand subnet, as management datagrams show it. Its calls wait for the fabric, and throw
// weft::Error.
#pragma once

#include <map>
#include <set>

#include "base/config.hpp"

namespace weft::control::infiniband {

using Guid = std::uint64_t;

enum class LinkState { down = 1, initialising, armed, active };

struct SwitchPort {
  LinkState state = LinkState::down;
  Guid peer = 0;  ///< an adapter's port, or a switch
  unsigned peer_port = 0;
};

struct Switch {
  std::string description;
  unsigned lid = 0;
  bool present = true;
  std::map<unsigned, SwitchPort> ports{};
};

/// A port of an adapter.
struct Endpoint {
  std::string description;
  std::string host{};  ///< in the form that `host_key` gives; empty if it is not known
  unsigned lid = 0;
  LinkState state = LinkState::down;
  unsigned key_slots = 0;
  bool manages = false;  ///< the subnet manager runs on it
};

struct Subnet {
  std::map<Guid, Switch> switches;
  std::map<Guid, Endpoint> endpoints;
};

/// Without its domain, and in lower case. Empty if it is no host's name.
std::string host_key(std::string_view name);

/// What `known` has and the subnet lacks stays, as being down: a host keeps its keys while it restarts.
Subnet discover(const base::InfinibandConfig& config, Subnet known);

/// Of each of these ports that answers, with the bit for full membership.
std::map<Guid, std::set<std::uint16_t>> read_keys(const base::InfinibandConfig& config,
                                                  const std::map<Guid, Endpoint>& ports);

}  // namespace weft::control::infiniband
