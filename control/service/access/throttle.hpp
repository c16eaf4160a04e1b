// Slows the guessing of passwords, without letting a stranger lock an account.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

namespace weft::control {

/// An attempt counts as failed until it is forgiven, so many at once gain nothing. No I/O.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::seconds longest_pause{8};
  static constexpr std::chrono::minutes memory{15};
  static constexpr std::size_t max_keys = 65536;

  explicit Throttle(unsigned free_attempts) noexcept : free_attempts_(free_attempts) {}

  /// How long this attempt must wait. Nothing, if so many wait already that it is to be refused.
  std::optional<Clock::duration> admit(const std::string& key, Clock::time_point now) {
    if (records_.size() >= max_keys && !records_.contains(key)) records_.erase(records_.begin());
    Record& record = records_[key];
    if (now > record.last + memory) record = {};
    Clock::time_point turn = now;
    if (record.failures >= free_attempts_) {
      const auto pause =
          std::chrono::milliseconds(250) * (1 << std::min(record.failures - free_attempts_, 5U));
      turn = std::max(now, record.last + pause);
      if (turn > now + longest_pause) return std::nullopt;
    }
    record = {record.failures + 1, turn};
    return turn - now;
  }

  /// The last attempt did not fail.
  void forgive(const std::string& key) {
    const auto found = records_.find(key);
    if (found != records_.end() && --found->second.failures == 0) records_.erase(found);
  }
  void forget(const std::string& key) { records_.erase(key); }

 private:
  struct Record {
    unsigned failures = 0;
    Clock::time_point last{};
  };

  unsigned free_attempts_;
  std::map<std::string, Record> records_;
};

}  // namespace weft::control
