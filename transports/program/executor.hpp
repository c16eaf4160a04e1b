// The one executor. It runs programs against a range of bytes and checks bounds and rights: in the
// client when the region is mapped, and in the memory server when it is not.
#pragma once

#include <span>

#include "base/error.hpp"
#include "transports/program/medium.hpp"
#include "transports/program/shape.hpp"
#include "transports/program/step.hpp"
#include "transports/program/word.hpp"

namespace weft::program {

using base::Status;

class Inbox;
class Primary;

/// What a holder may do.
struct Bounds {
  std::uint64_t size = 0;
  bool writable = false;
  bool persistent = false;
  bool block = false;

  Status check(std::uint64_t offset, std::uint64_t extent, bool write) const noexcept {
    if (write && !writable) return WEFT_ERROR_READ_ONLY;
    return offset <= size && extent <= size - offset ? WEFT_OK : WEFT_ERROR_OUT_OF_RANGE;
  }

  Status check_persist(std::uint64_t offset, std::uint64_t extent) const noexcept {
    return persistent || block ? check(offset, extent, true) : WEFT_ERROR_UNSUPPORTED;
  }

  /// For a valid atomic.
  Status check_atomic(std::uint64_t offset, unsigned op, unsigned type) const noexcept {
    if (block) return WEFT_ERROR_UNSUPPORTED;
    const Status status = check(offset, width_of(type), op != WEFT_ATOMIC_LOAD);
    return status == WEFT_OK && offset % width_of(type) != 0 ? WEFT_ERROR_MISALIGNED : status;
  }
};

/// A region as one holder may use it. `base` is a multiple of 8.
struct Memory {
  std::byte* base = nullptr;
  Bounds bounds{};
  Inbox* inbox = nullptr;                    ///< only exposed memory has one
  const Persistence* persistence = nullptr;  ///< set if `bounds.persistent` and `base` are
  Coherence* coherence = nullptr;            ///< null where the hardware sees to it
  Primary* primary = nullptr;                ///< at the server of memory that is mirrored or being moved
};

/// Moves `length` bytes between `buffer` and `shape` at `offset`, from `position` in that shape.
Status transfer(const Memory& memory, bool write, std::uint64_t offset, const Shape& shape,
                std::uint64_t position, const Place& buffer, std::uint64_t length) noexcept;

/// For a valid atomic.
Status atomic(const Memory& memory, std::uint64_t offset, unsigned op, unsigned type, std::uint64_t operand,
              std::uint64_t expected, std::uint64_t& previous) noexcept;

Status persist(const Memory& memory, std::uint64_t offset, std::uint64_t size) noexcept;

Status deliver(const Memory& memory, std::span<const std::byte> message) noexcept;

/// A chain on its way. It can stop on one host and go on from there on another.
struct Run {
  std::span<const Step> steps;
  std::uint64_t* values;
  std::uintptr_t buffers = 0;  ///< what the steps' buffer addresses count from
  std::uint32_t next = 0;      ///< the step to run; afterwards, the one that it stopped at
  std::int32_t fuel = WEFT_MAX_CHAIN_COST;
  std::uint8_t* gets_done = nullptr;  ///< if set, a bit for each step
};

/// Whether the steps are safe to run with `values` values and `buffer_bytes` of buffers.
bool verify(std::span<const Step> steps, std::size_t values, std::size_t buffer_bytes) noexcept;

/// Runs verified steps until the last is done, one fails, or a bulk step is found to be in bounds. On a
/// block region every step that touches it is one.
Status run(const Memory& memory, Run& run) noexcept;

}  // namespace weft::program
