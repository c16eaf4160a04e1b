// What weftd can be. Each runs until SIGTERM or SIGINT, and throws if it cannot start or go on.
#pragma once

#include <string>

#include "base/config.hpp"

namespace weft::daemon {

void run_service(const base::Config& config, const std::string& directory, const std::string& listen);

/// One of the replicas on `config.daemon.database`. With no `known_as`, the others call it by the address
/// that it listens on, or else by the host's name.
void run_replica(const base::Config& config, const std::string& directory, const std::string& listen,
                 const std::string& known_as);

/// An agent and its memory server. With no `address`, both listen where the route to the service starts.
void run_agent(base::Config config, const std::string& address);

/// The agent of `config.infiniband`.
void run_subnet_agent(base::Config config, const std::string& address);

}  // namespace weft::daemon
