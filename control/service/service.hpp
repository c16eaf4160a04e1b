// The Redfish service: Sunfish's core, with leases.
#pragma once

#include "base/config.hpp"
#include "control/redfish/loop.hpp"
#include "control/service/store.hpp"

namespace weft::control {

/// It runs on the loop's thread, and must live until the loop has stopped.
class Service {
 public:
  /// Carries on from what the store holds. Throws.
  Service(Loop& loop, Store& store, const base::Config& config, const std::string& admin_token);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  /// `on_ready` runs once every known agent has been reconciled, or has failed to answer.
  void start(const Loop::Task& on_ready);

  void handle(const Request& request, const Reply& reply);

  /// Each as "METHOD PATTERN".
  std::vector<std::string> routes() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::control
