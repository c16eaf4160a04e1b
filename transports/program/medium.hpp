// What the executor asks of memory that is more than plain DRAM. transports/mapped/ has the answers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.hpp"

namespace weft::program {

using Range = std::span<const std::byte>;

/// Of persistent memory. Thread-safe.
class Persistence {
 public:
  /// Returns when the range would survive a loss of power.
  virtual base::Status persist(Range range) const noexcept = 0;

 protected:
  ~Persistence() = default;
};

/// A valid atomic on an aligned word.
struct AtomicCall {
  std::uint64_t offset;
  std::uint64_t operand;
  std::uint64_t expected;
  std::uint32_t op;
  std::uint32_t type;
};

/// Whether an operation on mapped memory that failed so may have been applied all the same.
constexpr bool leaves_doubt(base::Status status) noexcept {
  return status == WEFT_ERROR_TIMED_OUT || status == WEFT_ERROR_PEER_LOST;
}

/// Of memory that other hosts map, where the hardware does not keep their caches in step. Thread-safe.
class Coherence {
 public:
  /// Both work on every cache line that the range touches.
  virtual void publish(Range range) const noexcept = 0;
  virtual void refresh(Range range) const noexcept = 0;
  /// Its failures may leave doubt.
  virtual base::Status atomic(const AtomicCall& call, std::uint64_t& previous) noexcept = 0;

 protected:
  ~Coherence() = default;
};

}  // namespace weft::program
