// Hashing and checking passwords with Argon2id, off the loop's thread.
#pragma once

#include <deque>

#include "control/redfish/loop.hpp"

namespace weft::control {

/// A hash takes 19 MiB and tens of milliseconds, so only a few run at once and the rest wait or are refused.
class Passwords {
 public:
  static constexpr std::size_t min_bytes = 8;
  static constexpr std::size_t max_bytes = 256;

  explicit Passwords(Loop& loop) noexcept : loop_(loop) {}

  /// In both, what `done` throws goes to `reply`.
  void hash(const std::string& password, const Reply& reply, std::function<void(const std::string&)> done);
  /// An empty hash matches nothing, and takes as long as another.
  void verify(const std::string& hash, const std::string& password, const Reply& reply,
              std::function<void(bool)> done);

 private:
  void run(Loop::Task work, const Reply& reply, Loop::Task done);
  void start_next();

  Loop& loop_;
  std::deque<Loop::Task> waiting_;
  std::size_t running_ = 0;
};

}  // namespace weft::control
