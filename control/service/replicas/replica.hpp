// One of several weftd that serve from one database. Whichever holds its lock is the service, and the others
// relay to that one.
#pragma once

#include "control/service/replicas/relay.hpp"
#include "control/service/replicas/seat.hpp"

namespace weft::control {

class Replica {
 public:
  struct Setting {
    const base::Config& config;
    const Port& port;
    std::string url;  ///< by which the others reach `port`
    Identity identity;
    std::string admin_token;
    const base::Fd& stop;  ///< readable once `run` is to return
    Loop::Task on_ready;   ///< once, when it leads or knows who does
  };

  explicit Replica(Setting setting) : setting_(std::move(setting)), times_(setting_.config.timeout) {}

  /// Throws if the database holds what this weftd cannot serve.
  void run();

 private:
  bool stopping() const noexcept;
  void announce_readiness();

  /// Returns when the leader has changed, perhaps to this replica.
  void follow();
  void look(Loop& loop, Relay& relay);
  std::optional<Leader> ask(const std::optional<Leader>& silent);
  void lead();

  Setting setting_;
  Succession times_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Seat> seat_;
  std::optional<Leader> leader_;
  std::optional<Leader> silent_;  ///< one that is to be deposed
  /// A leader that has lost the lock gives the others the first chance.
  std::chrono::steady_clock::time_point candidate_from_;
  bool database_failing_ = false;
};

}  // namespace weft::control
