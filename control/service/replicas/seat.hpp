// A replica's hold on the database's lock.
#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "control/service/replicas/database.hpp"

namespace weft::control {

/// The times of a change of leader, which together fit into a client's `timeout`.
struct Succession {
  explicit Succession(std::chrono::nanoseconds timeout);

  std::chrono::milliseconds beat;   ///< between two questions to the database
  std::chrono::milliseconds idle;   ///< after which the database takes the lock from a silent leader
  std::chrono::milliseconds trust;  ///< for which a leader acts on one answer, and its successor waits
};

/// The service's store for as long as this replica leads. A successor waits out the time for which this one
/// trusts its last answer from the database, so no two ever act at once. No clocks need agree.
class Seat final : public Store {
 public:
  /// `database` has just taken the lock, and told of the last leader's `trust`.
  Seat(std::unique_ptr<Database> database, std::chrono::milliseconds trust, const Succession& times);
  /// Lets a successor begin at once, so whatever acted for this leader must be gone.
  ~Seat() override;

  /// Until then the last leader may still act.
  std::chrono::steady_clock::time_point free_from() const noexcept { return free_from_; }
  /// After that, and before anything is done as the leader. Throws.
  void begin();
  void announce(const Leader& leader);

  /// Whether this replica is sure to lead at this moment. Once false, it stays so.
  bool held() noexcept;

  std::map<std::string, std::string> load(Kind kind) override;
  Changes dump() override;
  void commit(const Changes& changes) override;

 private:
  using Clock = std::chrono::steady_clock;

  void use(const std::function<void()>& call);
  void confirm() noexcept;
  void beat();

  std::unique_ptr<Database> database_;
  Succession times_;
  Clock::time_point free_from_;
  bool begun_ = false;
  std::atomic<bool> lost_ = false;
  std::atomic<Clock::time_point> trusted_until_{};
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  std::thread heart_;
};

}  // namespace weft::control
