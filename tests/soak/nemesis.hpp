// Kills, freezes and partitions, in an order that the seed decides.
#pragma once

#include <map>
#include <random>

#include "tests/soak/site.hpp"

namespace weft::soak {

class Nemesis {
 public:
  explicit Nemesis(Site& site) : site_(site), random_(site.settings.seed) {}

  /// One fault, or two that overlap. Returns when they are mended and every worker has carried on. `elapsed`
  /// is for the history, and spares the service in the second half, so that its leaks can show.
  void strike(Clock::duration elapsed);

  /// How many faults of each kind there have been.
  const std::map<std::string, unsigned>& counts() const noexcept { return counts_; }
  const std::vector<std::string>& history() const noexcept { return history_; }

 private:
  enum class Harm { kill, freeze };

  struct Fault {
    std::string kind;
    std::string victim;
    std::function<void(bool mend)> act;
    std::optional<Host> host{};  ///< whose daemon it kills or silences
  };

  Fault draw(bool spare_service);
  Fault draw_long(bool spare_service);
  Fault on_daemon(Host host, Harm harm);
  Fault on_client(std::size_t number, Harm harm);
  Fault cut_off(Host host);
  Fault cut_between(Host from, Host to);
  void await_mirrors();
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  Site& site_;
  std::mt19937_64 random_;
  std::vector<unsigned> deck_;
  std::map<std::string, unsigned> counts_;
  std::vector<std::string> history_;
};

}  // namespace weft::soak
