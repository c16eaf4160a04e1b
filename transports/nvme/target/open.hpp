// The block server as weftd sees it.
#pragma once

#include <memory>

#include "base/memory_source.hpp"

namespace weft::nvme {

/// Serves the volumes of `config.pools` through the target that `config.nvme` names. With `keys`, a host must
/// prove its lease's key. `rails` become where the target listens. Throws.
std::unique_ptr<base::MemorySource> open_block_server(const base::Config& config, bool keys,
                                                      std::vector<base::Rail>& rails);

}  // namespace weft::nvme
