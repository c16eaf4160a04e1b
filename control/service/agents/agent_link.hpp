// The service's line to one agent.
#pragma once

#include <deque>
#include <memory>
#include <set>

#include "control/redfish/loop.hpp"

namespace weft::control {

/// The link is up from a reconciliation until the first order whose outcome is unknown. Then every other
/// order fails too, and the next reconciliation finds out what became of them.
class AgentLink : public std::enable_shared_from_this<AgentLink> {
 public:
  using Done = std::function<void(const Answer&)>;

  /// An agent that has a copy of a mirror is called this often.
  static constexpr std::chrono::milliseconds witness_period{250};

  AgentLink(Loop& loop, Origin origin, std::string method, std::chrono::nanoseconds timeout);
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  virtual ~AgentLink() = default;

  const Origin& origin() const noexcept { return origin_; }
  /// To a standby, or with other credentials. It is then reconciled again.
  void retarget(Origin origin);
  /// Until then, it is not called.
  void bar(std::string reason) { barred_ = std::move(reason); }
  std::chrono::nanoseconds timeout() const noexcept { return timeout_; }
  /// The URI of its ConnectionMethod.
  const std::string& method() const noexcept { return method_; }

  bool up() const noexcept { return generation_.has_value(); }
  /// Unlike `!up()`, this is false until the agent has had its first chance to answer.
  bool failed() const noexcept { return failed_; }
  /// Whether it has failed while `witness` went on answering. Otherwise the fault may be the service's own:
  /// it may have been stopped or cut off.
  bool is_lost_beside(const AgentLink& witness) const noexcept;
  /// What each create must carry. The link must be up.
  std::uint64_t generation() const { return generation_.value(); }

  void bring_up(std::uint64_t generation);
  void take_down(const std::string& reason);
  /// Takes it down without a warning, and without blame.
  void close();

  /// For what changes nothing that the ledger counts. It needs no link. The call's own time-out is added
  /// to the agent's, here and in `order`.
  void ask(Call call, Done done);
  /// The same for what only weft's own agents understand, which another's must have translated.
  virtual void consult(Call call, Done done) { ask(std::move(call), std::move(done)); }
  /// Consults it. `done` runs later, and never inside this call. The link is alive then, unless the answer is
  /// a failure.
  void order(Call call, Done done);

  /// Runs when the link goes up or down, before any order hears of it.
  std::function<void()> on_change = [] {};
  /// Ended chunks that the agent has said are still held.
  std::set<std::string> set_aside;
  /// Those who wait for the check that is under way.
  std::vector<Loop::Task> checkers;

 private:
  using Clock = std::chrono::steady_clock;

  Clock::duration longest_pause() const noexcept;
  void note(Clock::time_point sent, const Answer& answer) noexcept;
  void send_waiting();
  void answered(std::uint64_t number, const Answer& answer);
  void fail(Done done);

  Loop& loop_;
  Origin origin_;
  std::string method_;
  std::string barred_;
  std::chrono::nanoseconds timeout_;
  std::optional<std::uint64_t> generation_;
  bool failed_ = false;
  std::optional<Clock::time_point> unanswered_;  // when the last call to end was sent, if it got no answer
  std::optional<Clock::time_point> blamed_;      // when what took it down began
  Clock::time_point heard_{};
  Clock::time_point heard_since_{};  // with no long pause
  std::deque<std::pair<Call, Done>> waiting_;
  std::map<std::uint64_t, Done> sent_;
  std::uint64_t next_number_ = 0;
};

}  // namespace weft::control
