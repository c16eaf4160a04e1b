// The Redfish service: Sunfish's core, with leases.
#pragma once

#include "control/service/accounts.hpp"
#include "control/service/actions.hpp"

namespace weft::control {

/// It runs on the loop's thread, and must live until the loop has stopped.
class Service {
 public:
  /// Carries on from what the store holds. Throws.
  Service(Loop& loop, Store& store, const base::Config& config, const std::string& admin_token);

  /// `on_ready` runs once every known agent has been reconciled, or has failed to answer.
  void start(const Loop::Task& on_ready);

  void handle(const Request& request, const Reply& reply);

 private:
  void remove(const std::string& path, const Reply& reply);
  void expire_leases();
  void watch_agents();

  Loop& loop_;
  Journal journal_;
  Accounts accounts_;
  Estate estate_;
  Aggregation aggregation_;
  Broker broker_;
  Tree tree_;
  Actions actions_;
  bool store_failing_ = false;
};

}  // namespace weft::control
