// The service's leases, and when each runs out.
#pragma once

#include <chrono>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/descriptor.hpp"

namespace weft::control {

/// Time that passes only while the service runs, so that being stopped or starved expires no lease.
class AwakeClock {
 public:
  using Duration = std::chrono::nanoseconds;

  /// A gap between two ticks counts for at most `longest_gap`.
  explicit AwakeClock(Duration longest_gap) noexcept : longest_gap_(longest_gap) {}

  Duration now() const noexcept { return at(std::chrono::steady_clock::now()); }
  void tick() noexcept {
    const auto real = std::chrono::steady_clock::now();
    awake_ = at(real);
    last_tick_ = real;
  }

 private:
  Duration at(std::chrono::steady_clock::time_point real) const noexcept {
    return awake_ + std::min<Duration>(real - last_tick_, longest_gap_);
  }

  Duration longest_gap_;
  Duration awake_{};
  std::chrono::steady_clock::time_point last_tick_ = std::chrono::steady_clock::now();
};

struct Holding {
  std::string id{};
  std::string chunk{};
  std::string request{};  ///< the tenant, and the id that it gave its request
  base::Rights rights = base::Rights::read;
  bool keep = false;                               ///< it renews itself
  std::string holder{};                            ///< the client that is told when it ends
  bool stays = false;                              ///< its holder could not follow the region
  std::optional<AwakeClock::Duration> deadline{};  ///< none until it is granted
  std::list<Holding*>::iterator turn{};

  std::string tenant() const { return request.substr(0, request.find('/')); }
};

/// Every lease has the same term, so the order of renewal is the order of expiry and nothing needs sorting.
class LeaseTable {
 public:
  const std::map<std::string, Holding>& all() const noexcept { return leases_; }

  Holding& add(const Holding& lease) {
    Holding& entry = leases_.emplace(lease.id, lease).first->second;
    by_request_[entry.request] = &entry;
    return entry;
  }

  void erase(const std::string& id) {
    const auto found = leases_.find(id);
    if (found == leases_.end()) return;
    if (found->second.deadline) order_.erase(found->second.turn);
    by_request_.erase(found->second.request);
    leases_.erase(found);
  }

  Holding* find(const std::string& id) {
    const auto found = leases_.find(id);
    return found == leases_.end() ? nullptr : &found->second;
  }

  Holding* find_request(const std::string& request) const {
    const auto found = by_request_.find(request);
    return found == by_request_.end() ? nullptr : found->second;
  }

  /// The deadline is no earlier than any other.
  void extend(Holding& lease, AwakeClock::Duration deadline) {
    if (lease.deadline) {
      order_.splice(order_.end(), order_, lease.turn);
    } else {
      lease.turn = order_.insert(order_.end(), &lease);
    }
    lease.deadline = deadline;
  }

  Holding* first_expired(AwakeClock::Duration now) const {
    return !order_.empty() && order_.front()->deadline <= now ? order_.front() : nullptr;
  }

 private:
  std::map<std::string, Holding> leases_;
  std::unordered_map<std::string, Holding*> by_request_;
  std::list<Holding*> order_;
};

}  // namespace weft::control
