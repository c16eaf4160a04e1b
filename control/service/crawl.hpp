// Reading an agent's tree.
#pragma once

#include "control/service/agent_link.hpp"

namespace weft::control {

/// The text of each resource, by URI.
using Resources = std::map<std::string, std::string>;

inline constexpr std::size_t max_crawled_resources = 2048;
inline constexpr std::size_t max_crawled_bytes = 8U << 20;
inline constexpr unsigned max_crawl_depth = 16;
inline constexpr std::chrono::seconds max_crawl_time{30};

/// Whether an agent may own this URI: a plain path below a collection of fabrics, chassis, systems or
/// storage.
bool is_agents_path(const std::string& path);

/// Fetches `root`, all that it links to at this agent, and their ancestors. The collections of chunks and
/// connections are left out, since the service makes what is in them. Beyond a limit it fails as a whole.
void crawl(const std::shared_ptr<AgentLink>& agent, const std::string& root,
           std::function<void(const std::exception_ptr&, const Resources&)> done);

}  // namespace weft::control
