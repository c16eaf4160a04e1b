// Reading an agent's tree.
#pragma once

#include "control/service/agents/source.hpp"

namespace weft::control {

inline constexpr std::size_t max_crawled_resources = 2048;
inline constexpr std::size_t max_crawled_bytes = 8U << 20;
/// weft's own agents may have so many times as much, for an InfiniBand subnet.
inline constexpr std::size_t own_agents_allowance = 16;
inline constexpr unsigned max_crawl_depth = 16;
inline constexpr std::chrono::seconds max_crawl_time{30};

/// The collections below which agents own resources.
std::set<std::string> top_collections();
/// Whether an agent may own this URI: a plain path below one of those.
bool is_agents_path(const std::string& path);

struct CrawlOrder {
  std::shared_ptr<AgentLink> agent;
  Dialect dialect;
  std::set<std::string> roots;
  /// What is neither fetched nor followed.
  std::function<bool(const std::string&)> skips;
};

/// Fetches the roots, all that they link to at this agent, and their ancestors. Of weft's own agents, the
/// collections of chunks and connections are left out, since the service makes what is in them. Beyond a
/// limit it fails as a whole. A resource for which the agent has failed is null.
void crawl(CrawlOrder order, std::function<void(const std::exception_ptr&, Resources)> done);

/// Throws if they exceed what one crawl may bring.
void check_size(const Resources& resources, Dialect dialect);

}  // namespace weft::control
