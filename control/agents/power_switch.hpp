// The power of a pool that has a `power_command`, and the Chassis that stands for it.
#pragma once

#include <atomic>
#include <mutex>

#include "base/config.hpp"
#include "control/redfish/json.hpp"

namespace weft::control {

/// Thread-safe.
class PowerSwitch {
 public:
  /// Before the host's memory is looked at: nobody knows how the last agent has left the pools. Throws.
  static void switch_all_on(const std::vector<base::PoolConfig>& pools);

  /// Of a pool that is on. Throws.
  explicit PowerSwitch(const base::PoolConfig& pool);

  static std::string chassis_of(const std::string& pool);
  std::string action() const { return chassis_of(pool_) + "/Actions/Chassis.Reset"; }
  Json show() const;

  // Both run the command unless the pool is known to be so already, and throw if that fails.
  void switch_on();
  /// Refuses if `uses` has grown since the pool was seen empty.
  void switch_off(std::uint64_t uses_seen);

  /// Rises before each region is made.
  std::atomic<std::uint64_t> uses = 0;

 private:
  enum class State { unknown, on, off };

  void reach(State goal);
  void run(const char* word) const;

  const std::string pool_;
  const std::string command_;
  std::mutex mutex_;
  std::atomic<State> state_ = State::on;
};

}  // namespace weft::control
