// What weftd can be. Each runs until SIGTERM or SIGINT, and throws if it cannot start or go on.
#pragma once

#include <string>

#include "base/config.hpp"

namespace weft::daemon {

void run_service(const base::Config& config, const std::string& directory, const std::string& listen);

/// An agent and its memory server. With no `address`, both listen where the route to the service starts.
void run_agent(base::Config config, const std::string& address);

}  // namespace weft::daemon
