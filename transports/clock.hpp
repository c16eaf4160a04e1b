// Deadlines.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace weft {

/// CLOCK_MONOTONIC.
using Clock = std::chrono::steady_clock;

/// A time-out of the C interface. A century stands in for anything longer, so that no sum overflows.
constexpr std::chrono::nanoseconds from_ns(std::uint64_t timeout_ns) noexcept {
  constexpr std::uint64_t century_ns = std::chrono::nanoseconds(std::chrono::years(100)).count();
  return std::chrono::nanoseconds(std::min(timeout_ns, century_ns));
}

inline Clock::time_point deadline_after(std::uint64_t timeout_ns) noexcept {
  return Clock::now() + from_ns(timeout_ns);
}

constexpr timespec to_timespec(std::chrono::nanoseconds time) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {.tv_sec = seconds.count(), .tv_nsec = (time - seconds).count()};
}

}  // namespace weft
