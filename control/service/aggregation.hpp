// The agents that have registered, and the resources that they own.
#pragma once

#include "control/redfish/json.hpp"
#include "control/service/crawl.hpp"
#include "control/service/estate.hpp"

namespace weft::control {

/// An AggregationSource: one run of one agent, known by its public key.
struct Source {
  std::string id;
  std::shared_ptr<AgentLink> agent;
  Resources resources;  ///< its ConnectionMethod, and whatever it has uploaded
  std::chrono::steady_clock::time_point since = std::chrono::steady_clock::now();

  bool uploaded() const noexcept { return resources.size() > 1; }
};

class Aggregation {
 public:
  /// `timeout` is how long an agent may stay silent.
  Aggregation(Loop& loop, Store& store, Journal& journal, Estate& estate, std::chrono::nanoseconds timeout);

  const std::map<std::string, Source>& sources() const noexcept { return sources_; }
  /// The source of each resource, by URI.
  const std::map<std::string, const Source*>& owners() const noexcept { return owners_; }

  /// Takes an Event from an agent: AggregationSourceDiscovered or ResourceCreated.
  void receive(const Fields& event, const Reply& reply);

  /// The agent's pools go, and every lease on them.
  void remove(const std::string& id);

  /// Checks on every agent, and drops those that registered long ago and uploaded nothing. `done` runs when
  /// each has answered or failed to.
  void check_all(const Loop::Task& done);

 private:
  void discover(const Fields& record, const Reply& reply);
  void enrol(const std::shared_ptr<AgentLink>& agent, const std::string& method, const Reply& reply);
  void upload(const std::string& id, const Fields& record, const Reply& reply);
  void admit(const std::string& id, const Resources& resources, const Reply& reply);
  /// Another source that has one of these URIs or pool names, and what it has.
  std::pair<const Source*, std::string> rival_of(const Source& source, const Resources& resources,
                                                 const AgentLink* ignored = nullptr) const;
  void install(Source& source, const Resources& resources);
  void save(const Source& source);
  Source& source_at(const std::string& id);

  Loop& loop_;
  Journal& journal_;
  Estate& estate_;
  std::chrono::nanoseconds timeout_;
  std::map<std::string, Source> sources_;
  std::map<std::string, const Source*> owners_;
};

}  // namespace weft::control
