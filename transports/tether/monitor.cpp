#include "transports/tether/monitor.hpp"

namespace weft::tether {

Monitor::Monitor() {
  thread_.start("weft-tethers", [this] { run(); });
}

std::shared_ptr<Tether> Monitor::tether(std::uint64_t server, const base::Rail& rail) {
  const Address address(rail);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Tether>& tether = tethers_[{server, rail.address}];
  if (!tether) tether = std::make_shared<Tether>(address, server, thread_.bell());
  return tether;
}

// A connected tether that nobody uses is kept for the next lease from its server.
std::vector<std::shared_ptr<Tether>> Monitor::live_tethers() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(tethers_, [](const auto& entry) {
    return !entry.second || (entry.second.use_count() == 1 && !entry.second->connected());
  });
  std::vector<std::shared_ptr<Tether>> live;
  live.reserve(tethers_.size());
  for (const auto& entry : tethers_) live.push_back(entry.second);
  return live;
}

void Monitor::run() noexcept {
  std::vector<pollfd> watched;
  while (!thread_.stopping()) {
    const std::vector<std::shared_ptr<Tether>> tethers = live_tethers();
    bool soon = false;
    watched.clear();
    for (const auto& tether : tethers) watched.push_back(tether->interest(soon));
    watched.push_back({.fd = thread_.bell().fd(), .events = POLLIN});
    watched.push_back({.fd = ports_.fd(), .events = POLLIN});

    poll(watched.data(), watched.size(), soon ? 1 : -1);
    thread_.bell().clear();
    for (std::size_t index = 0; index < tethers.size(); ++index) {
      if (soon || watched[index].revents != 0) tethers[index]->serve();
    }
    if (watched.back().revents == 0) continue;
    ports_.clear();
    for (const auto& tether : tethers) tether->check_port(ports_);
  }
}

}  // namespace weft::tether
