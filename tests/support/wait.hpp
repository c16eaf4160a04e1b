// Waiting for a condition, with a deadline.
#pragma once

#include <chrono>
#include <thread>

namespace weft::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long a test waits for what must happen. Only a failing test waits it out, so it is generous.
inline constexpr Clock::duration patience = 60s;

/// Asks until the condition holds. False if it never did.
template <class Condition>
[[nodiscard]] bool eventually(Condition&& condition, Clock::duration timeout = patience) {
  const auto deadline = Clock::now() + timeout;
  for (auto pause = 100us; !condition(); pause = std::min(pause * 2, 20'000us)) {
    if (Clock::now() >= deadline) return static_cast<bool>(condition());
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace weft::test
