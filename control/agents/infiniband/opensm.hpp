// Giving ports their partition keys through OpenSM.
#pragma once

#include <functional>

#include "control/agents/infiniband/subnet.hpp"

namespace weft::control::infiniband {

/// Hosts, as `host_key` gives them.
struct Membership {
  std::set<std::string> servers;                           ///< full members of every partition
  std::map<std::uint16_t, std::set<std::string>> clients;  ///< the limited members of each
};

/// The keys that the port is to have, with the bit for full membership.
std::set<std::uint16_t> keys_for(const Endpoint& port, const Membership& membership);

/// For OpenSM. It holds numbers and fixed words, and nothing that anybody has typed.
std::string partitions_text(const Subnet& subnet, const Membership& membership);

/// Throws unless the file is missing, empty or weft's own.
void check_partitions_file(const base::InfinibandConfig& config);

/// Brings the file up to date, has OpenSM read it if need be, and waits until the table of each active port
/// is right. Throws if one stays wrong, or when `stopping` says so.
void enforce(const base::InfinibandConfig& config, const Subnet& subnet, const Membership& membership,
             const std::function<bool()>& stopping);

}  // namespace weft::control::infiniband
