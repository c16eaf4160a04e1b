// What a process's regions and queues share.
#pragma once

#include <map>
#include <set>

#include "control/client/client.hpp"
#include "runtime/birth.hpp"
#include "runtime/events.hpp"
#include "runtime/pursuer.hpp"
#include "runtime/traffic.hpp"
#include "transports/link/pins.hpp"
#include "transports/server/memory_server.hpp"
#include "transports/tether/monitor.hpp"
#include "transports/verbs/domains.hpp"

namespace weft::runtime {

class Region;
class Steward;

/// Thread-safe. Regions, queues and pins each keep it alive.
class Runtime {
 public:
  static std::shared_ptr<Runtime> open(base::Config config);

  explicit Runtime(base::Config config);

  const Birth& birth() const noexcept { return birth_; }
  /// Throws Errc::forked in a forked child.
  void check_process() const;

  const base::Config& config() const noexcept { return config_; }
  control::Client& leases() noexcept { return *client_; }
  Events& events() noexcept { return events_; }
  Traffic& traffic() noexcept { return traffic_; }
  link::PinTable& pins() noexcept { return pins_; }
  verbs::Domains& domains() noexcept { return domains_; }
  /// Behind the embedded pools, and whatever the process exposes.
  server::MemoryServer& server() noexcept { return server_; }

  std::shared_ptr<tether::Tether> tether(std::uint64_t server, const base::Rail& rail);

  /// Takes and returns leases for heaps. Made on first need.
  Steward& steward();
  Pursuer& pursuer() noexcept { return pursuer_; }

  /// The region is told the control plane's news of its lease, until `unwatch` returns.
  void watch(const control::LeaseId& lease, Region& region);
  void unwatch(const control::LeaseId& lease) noexcept;

  /// Logs each different line once.
  void log_once(base::LogLevel level, const std::string& line);

 private:
  void on_news(const control::LeaseId& lease, control::LeaseNews news, const std::string& reason);

  const Birth birth_;
  const base::Config config_;
  Events events_;
  Traffic traffic_;
  verbs::Domains domains_;
  link::PinTable pins_;
  server::MemoryServer server_;

  std::mutex mutex_;
  std::optional<tether::Monitor> monitor_;  // made on first need, since it has a thread
  std::map<control::LeaseId, Region*> watched_;
  std::set<std::string> logged_;

  std::unique_ptr<control::Client> client_;
  Pursuer pursuer_;
  std::shared_ptr<Steward> steward_;  // made under `mutex_`
};

}  // namespace weft::runtime
