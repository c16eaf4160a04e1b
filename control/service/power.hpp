// Powering idle pools down, and up again when they are needed, through the reset action of their Chassis.
#pragma once

#include "control/service/agents/aggregation.hpp"

namespace weft::control {

/// A pool counts as asleep from before it is told to go off until it has been seen on, also across a restart.
class Power {
 public:
  Power(Loop& loop, Journal& journal, const Atlas& atlas, Estate& estate, Aggregation& aggregation,
        base::DaemonConfig config);
  /// Once the estate is loaded.
  void load(Store& store);

  void tick();

 private:
  using Clock = std::chrono::steady_clock;
  using Woken = std::function<void(const std::string& failure)>;

  /// A Chassis that can be reset, with all of the pools in it.
  struct Device {
    std::vector<std::string> pools;
    bool changing = false;
    std::optional<Clock::time_point> idle_since{};
    std::vector<Woken> waiters{};
  };

  /// Empty if it has none that can be reset.
  std::string chassis_of(const std::string& pool) const;
  bool is_idle(const Device& device) const;
  bool is_in_doubt(const Device& device) const;
  void mark(const Device& device, bool asleep);
  void wake(const std::string& pool, const Woken& done);
  void power_down(const std::string& chassis);
  void power_up(const std::string& chassis);
  void reset(const std::string& chassis, bool on, const Woken& done);
  void await_state(const std::string& chassis, bool on, Clock::time_point deadline, const Woken& done);

  Loop& loop_;
  Journal& journal_;
  const Atlas& atlas_;
  Estate& estate_;
  Aggregation& aggregation_;
  const base::DaemonConfig config_;
  std::map<std::string, Device> devices_;
  std::set<std::string> sleepers_;   ///< as stored
  std::set<std::string> inherited_;  ///< those that this service has yet to switch itself
};

}  // namespace weft::control
