// Which libfabric providers weft would use here, for `weft explain`.
#pragma once

#include <string>
#include <vector>

#include "base/config.hpp"

namespace weft::fabric {

struct Verdict {
  std::string provider;
  std::string objection;  ///< why it is not used; empty if it may be
};

/// In order of preference. Loads libfabric, and throws weft::Error if that fails.
std::vector<Verdict> survey(const base::FabricConfig& config);

/// Whether the configuration or FI_PROVIDER names a provider.
bool is_asked_for(const base::FabricConfig& config);

}  // namespace weft::fabric
