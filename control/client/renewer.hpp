// Keeps a client's leases alive, and passes on what the service says of them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "control/client/client.hpp"

namespace weft::control {

/// What has become of a lease's region.
struct History {
  std::uint64_t epoch = 1;
  std::uint64_t copies_lost = 0;
  bool lacks_copy = false;
};

struct Renewal {
  std::chrono::milliseconds term{};
  std::set<LeaseId> ended{};
  std::set<LeaseId> degraded{};
  std::map<LeaseId, History> histories{};  ///< of those that have one
};

/// Thread-safe. Its thread sleeps while it holds no lease.
class Renewer {
 public:
  /// Renews one batch, or throws, within the time given.
  using Renew = std::function<Renewal(const std::vector<LeaseId>&, std::chrono::nanoseconds)>;

  Renewer(Renew renew, LeaseListener listener);
  Renewer(const Renewer&) = delete;
  Renewer& operator=(const Renewer&) = delete;
  ~Renewer();

  void hold(const LeaseId& lease, std::chrono::milliseconds term, const History& history);
  /// Whether the lease was still held.
  bool drop(const LeaseId& lease);
  /// Tells the listener, if the lease is held.
  void lose(const LeaseId& lease, const std::string& reason);
  /// Renews now, for the news that this brings.
  void hurry();

 private:
  using Clock = std::chrono::steady_clock;

  struct Known {
    History history;
    bool degraded = false;
  };

  void run();
  /// Returns the time until the next round.
  Clock::duration renew_all();
  void complain(const std::exception& error);
  std::vector<LeaseId> batch_after(const LeaseId& last);
  void report(const std::vector<LeaseId>& batch, const Renewal& renewal);

  Renew renew_;
  LeaseListener listener_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<LeaseId, Known> held_;
  std::optional<Clock::time_point> due_;
  std::atomic<std::chrono::milliseconds> term_{};  ///< as the service last stated it
  bool refused_ = false;                           ///< since the last renewal; for the thread alone
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weft::control
