// An AggregationSource: an agent, or a whole server, and what it has.
#pragma once

#include <nlohmann/json.hpp>

#include "control/redfish/json.hpp"
#include "control/service/agents/agent_link.hpp"

namespace weft::control {

enum class Dialect {
  weft,
  standard,
  stock_agent,   ///< with the habits of Sunfish's reference agents
  stock_server,  ///< with those of its reference server
};

NLOHMANN_JSON_SERIALIZE_ENUM(Dialect, {{Dialect::weft, "Weft"},
                                       {Dialect::standard, "Redfish"},
                                       {Dialect::stock_agent, "SunfishAgent"},
                                       {Dialect::stock_server, "SunfishServer"}})

/// By the URIs that their agent knows them by.
using Resources = std::map<std::string, Json>;

struct Source {
  std::string id;
  Dialect dialect = Dialect::weft;
  std::string account{};  ///< that speaks for it, or "@ADDRESS" if it registered without one
  std::shared_ptr<AgentLink> agent{};
  bool polled = false;  ///< an administrator added it, so it may never send an event

  std::set<std::string> roots{};  ///< where a crawl starts
  Resources resources{};
  std::map<std::string, std::string> aliases{};  ///< what the service calls those whose URI another had first
  std::set<std::string> ghosts{};                ///< deleted, though a stock server goes on listing them
  std::uint64_t rank = 0;                        ///< among first uploads

  std::uint64_t changes = 0;  ///< tells a crawl that it has been overtaken
  std::chrono::steady_clock::time_point crawled = std::chrono::steady_clock::now();

  bool foreign() const noexcept { return dialect != Dialect::weft; }
  bool stock() const noexcept { return dialect == Dialect::stock_agent || dialect == Dialect::stock_server; }
  bool uploaded() const noexcept { return !roots.empty(); }
};

}  // namespace weft::control
