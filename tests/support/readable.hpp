// Waiting for a descriptor.
#pragma once

#include <poll.h>

#include <chrono>

namespace weft::test {

[[nodiscard]] inline bool readable(int fd, std::chrono::nanoseconds timeout) {
  pollfd wanted{fd, POLLIN, 0};
  const auto timeout_ms = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  return ::poll(&wanted, 1, static_cast<int>(timeout_ms)) == 1;
}

}  // namespace weft::test
