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

struct Renewal {
  std::chrono::milliseconds term{};
  std::set<LeaseId> ended{};
  std::set<LeaseId> degraded{};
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

  void hold(const LeaseId& lease, std::chrono::milliseconds term);
  /// Whether the lease was still held.
  bool drop(const LeaseId& lease);
  /// Tells the listener, if the lease is held.
  void lose(const LeaseId& lease, const std::string& reason);
  /// Renews now, for the news that this brings.
  void hurry();

 private:
  using Clock = std::chrono::steady_clock;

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
  std::map<LeaseId, bool> held_;  ///< true while its pool is known to be degraded
  std::optional<Clock::time_point> due_;
  std::atomic<std::chrono::milliseconds> term_{};  ///< as the service last stated it
  bool refused_ = false;                           ///< since the last renewal; for the thread alone
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weft::control
