// The memory server as weftd sees it.
#pragma once

#include <memory>
#include <string>

#include "base/config.hpp"
#include "base/memory_source.hpp"

namespace weft::server {

/// Starts a memory server on a thread of its own. It listens on an abstract Unix socket and on a free
/// TCP port of `config.fabric.address`, which is also what its descriptors tell clients. Throws.
std::unique_ptr<base::MemorySource> open_memory_server(const base::Config& config);

}  // namespace weft::server
