// Clients' own writes to other vendors' resources, which go on to the agent that owns them.
#pragma once

#include "control/service/agents/aggregation.hpp"

namespace weft::control {

/// They bypass leases and quotas, so they are for the site's accounts alone.
class Forwarding {
 public:
  Forwarding(Atlas& atlas, Works& works, Aggregation& aggregation, Tasks& tasks, Router& router);

 private:
  const Source* foreign_owner(const std::string& path) const;
  /// Refuses if its agent does not answer.
  const Source& living_owner(const std::string& path) const;
  /// The agent's own URI for the action at this path, or empty.
  std::string action_target(const std::string& path) const;

  void create(const Visit& visit);
  void change(const Visit& visit);
  void remove(const Visit& visit);
  void act(const Visit& visit);

  Atlas& atlas_;
  Works& works_;
  Aggregation& aggregation_;
  Tasks& tasks_;
};

}  // namespace weft::control
