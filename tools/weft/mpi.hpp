// Getting an MPI to choose the libfabric provider.
#pragma once

#include <string>
#include <vector>

#include "base/config.hpp"

namespace weft::cli {

/// Sets what Open MPI and MPICH need, and has the launcher in `command` pass it to other hosts. Throws if the
/// provider is not installed.
void select_provider(const base::Config& config, std::vector<std::string>& command);

}  // namespace weft::cli
