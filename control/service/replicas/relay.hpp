// How a replica that does not lead passes requests to the one that does.
#pragma once

#include "control/redfish/loop.hpp"
#include "control/service/replicas/database.hpp"

namespace weft::control {

/// It runs on the loop's thread, and must live until the loop has stopped.
class Relay {
 public:
  static constexpr const char* choosing = "the replicas are choosing a leader";

  /// The leader is asked whether it is there while clients call, and has `patience` to answer.
  Relay(Loop& loop, std::chrono::nanoseconds patience) noexcept : loop_(loop), patience_(patience) {}

  void handle(const Request& request, const Reply& reply);

  std::optional<Leader> leader;
  /// What clients are told while there is none.
  const char* vacancy = choosing;
  /// Runs when clients go on calling this replica, and it has not reached the leader for that long.
  std::function<void(const Leader&, const std::string& reason)> on_silence;

 private:
  using Clock = std::chrono::steady_clock;

  /// Of a run of probes that have failed.
  struct Silence {
    Clock::time_point since;
    Clock::time_point last;
    std::string reason;
  };

  Origin origin() const { return {.url = leader->url, .public_key = leader->public_key}; }
  Call call_for(const Request& request) const;
  void stream(Call call, const Reply& reply);
  void probe();

  Loop& loop_;
  std::chrono::nanoseconds patience_;
  bool probing_ = false;
  std::optional<Silence> silence_;
};

/// For the leader: the request as its client sent it. Refuses one that was relayed to an earlier leader.
Request as_first_sent(Request request, const Leader& self);

}  // namespace weft::control
