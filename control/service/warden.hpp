// Gives mirrors their copies, and moves regions off the pools that are being drained or are degraded.
#pragma once

#include <deque>

#include "control/service/estate.hpp"

namespace weft::control {

/// A move is a further copy that takes over. Each look at a region gives at most one order, from what the
/// books say then, so the warden carries on from any failure or restart. The books are committed before any
/// order.
class Warden {
 public:
  static constexpr std::size_t max_copies_under_way = 8;

  Warden(Loop& loop, Estate& estate, Journal& journal) noexcept
      : loop_(loop), estate_(estate), journal_(journal) {}

  void start();

  /// Looks at the region now. `then` runs later, when any region may have come further.
  void tend(const std::string& region, const Loop::Task& then);
  /// Gives a new mirror its second copy. `done` gets what has gone wrong, if anything has.
  void establish(Chunk& region, const std::function<void(std::exception_ptr)>& done);

  /// Why a region can never be moved as it is held. Null if it can.
  const char* pin_of(const Chunk& region);
  /// Why it has not got the further copy that it needs. Empty if nothing is known to stand in the way.
  std::string obstacle_of(const Chunk& region);
  /// Everything is tried afresh.
  void forget_setbacks() noexcept { setbacks_.clear(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Setback {
    std::exception_ptr error;
    std::string text;
    Clock::time_point next_try;
    std::set<std::string> tried{};  ///< pools that could not commit the memory
  };

  void tick();
  void survey();
  void start_copies();
  void review(const std::string& id);
  void review_copies(Chunk& region);
  bool should_leave(const Chunk& region);
  bool is_good(const Chunk& follower) const { return !estate_.pool_of(follower).is_leaving(); }
  bool needs_copy(const Chunk& region);
  bool is_under_way(const std::string& id);

  // Each ends with another review.
  void add_copy(Chunk& region);
  void lead(Chunk& region);
  void hand_over(Chunk& region, const Chunk& heir);

  using Obeyed = std::function<void(Chunk& region, const Answer&)>;
  /// The region is not reviewed meanwhile. `obeyed` runs unless it has ended, or been replaced.
  void order(const Chunk& region, const Chunk& at, const Call& call, const Obeyed& obeyed);
  Call action(const Chunk& chunk, std::string_view name, Json terms) const;
  void note_setback(const Chunk& region, const Error& error, const std::string& pool = {});
  void wake();

  Loop& loop_;
  Estate& estate_;
  Journal& journal_;
  std::set<std::string> busy_;
  std::set<std::string> under_way_;  ///< regions that are being copied
  std::deque<std::string> backlog_;
  std::map<std::string, Setback> setbacks_;
  std::map<std::string, std::string> intakes_;  ///< by follower, until its primary has been told
  std::set<std::string> handed_over_;  ///< new primaries whose predecessors have said that they are none
  std::vector<Loop::Task> waiters_;
  Clock::time_point next_survey_{};
};

}  // namespace weft::control
