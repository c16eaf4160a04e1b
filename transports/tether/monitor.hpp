// A runtime's tethers, and the thread that listens to them.
#pragma once

#include <map>

#include "transports/tether/tether.hpp"

namespace weft::tether {

/// Thread-safe. It must outlive every use of its tethers.
class Monitor {
 public:
  Monitor();

  /// The one tether to that server by that rail. It dials when it is first called. Throws weft::Error.
  std::shared_ptr<Tether> tether(std::uint64_t server, const base::Rail& rail);

 private:
  void run() noexcept;
  std::vector<std::shared_ptr<Tether>> live_tethers();

  const PortWatch ports_;
  std::mutex mutex_;
  std::map<std::pair<std::uint64_t, std::string>, std::shared_ptr<Tether>> tethers_;
  Background thread_;
};

}  // namespace weft::tether
