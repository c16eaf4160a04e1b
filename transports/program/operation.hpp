// An operation as the caller gave it. This is inline because on a mapped region it is most of the cost.
#pragma once

#include <weft/c/queue.h>

#include <cstring>

#include "transports/program/chain.hpp"
#include "transports/program/executor.hpp"
#include "transports/program/layout.hpp"

namespace weft::program {

inline Chain& chain_of(const weft_op& op) noexcept { return static_cast<Chain&>(*op.chain); }

/// Whether an admitted operation may change anything at its server.
inline bool writes(const weft_op& op) noexcept {
  if (op.kind == WEFT_OP_CHAIN) return chain_of(op).writes();
  return op.kind == WEFT_OP_PUT || op.kind == WEFT_OP_SEND || op.kind >= WEFT_OP_ZERO ||
         (op.kind == WEFT_OP_ATOMIC && op.atomic != WEFT_ATOMIC_LOAD);
}

inline Status admit_transfer(const weft_op& op, const Bounds& bounds, std::uint64_t& size) noexcept {
  const weft_layout* const in_region = op.region_layout;
  const weft_layout* const in_buffer = op.buffer_layout;
  size = in_region != nullptr   ? in_region->shape.size
         : in_buffer != nullptr ? in_buffer->shape.size
                                : op.size;
  if (in_buffer != nullptr ? in_buffer->shape.size != size || in_buffer->shape.extent > op.size
                           : size > op.size) {
    return WEFT_ERROR_INVALID_ARGUMENT;
  }
  return bounds.check(op.offset, in_region != nullptr ? in_region->shape.extent : size,
                      op.kind == WEFT_OP_PUT);
}

/// Checks all that can be known of an operation without the memory, so that every path refuses alike and
/// before a byte moves. `size` becomes the number of bytes that a get, a put or a send moves.
[[gnu::always_inline]] inline Status admit(const weft_op& op, const Bounds& bounds,
                                           std::uint64_t& size) noexcept {
  size = op.size;
  if (op.buffer == nullptr && op.size != 0 && op.kind < WEFT_OP_PERSIST) return WEFT_ERROR_INVALID_ARGUMENT;
  switch (op.kind) {
    case WEFT_OP_GET:
    case WEFT_OP_PUT: return admit_transfer(op, bounds, size);
    case WEFT_OP_ATOMIC:
      if (!is_atomic(op.atomic, op.type) || (op.buffer != nullptr && op.size < width_of(op.type))) {
        return WEFT_ERROR_INVALID_ARGUMENT;
      }
      return bounds.check_atomic(op.offset, op.atomic, op.type);
    case WEFT_OP_CHAIN:
      if (op.chain == nullptr || !chain_of(op).complete()) return WEFT_ERROR_INVALID_ARGUMENT;
      chain_of(op).reset();
      return WEFT_OK;
    case WEFT_OP_SEND:
      if (bounds.block) return WEFT_ERROR_UNSUPPORTED;
      return op.size <= WEFT_MAX_MESSAGE ? WEFT_OK : WEFT_ERROR_LIMIT_EXCEEDED;
    case WEFT_OP_ZERO:
    case WEFT_OP_DISCARD:
      if (!bounds.block) return WEFT_ERROR_UNSUPPORTED;
      if (op.buffer != nullptr || op.buffer_layout != nullptr) return WEFT_ERROR_INVALID_ARGUMENT;
      [[fallthrough]];
    case WEFT_OP_PERSIST:
      // To ignore a layout would act on other bytes than were meant.
      return op.region_layout != nullptr ? WEFT_ERROR_INVALID_ARGUMENT
                                         : bounds.check_persist(op.offset, op.size);
  }
  return WEFT_ERROR_INVALID_ARGUMENT;
}

/// Runs a complete chain from `step`, which is then set if it fails. From step 0, it has been reset.
inline Status run(Chain& chain, const Memory& memory, std::uint16_t& step) noexcept {
  Run state{.steps = chain.steps(), .values = chain.values().data(), .next = step};
  const Status status = run(memory, state);
  if (status != WEFT_OK) step = static_cast<std::uint16_t>(state.next);
  return status;
}

/// Runs an admitted operation on memory that this process can reach. `step` is as for a chain.
[[gnu::always_inline]] inline Status execute(const weft_op& op, std::uint64_t size, const Memory& memory,
                                             std::uint16_t& step) noexcept {
  auto* const buffer = static_cast<std::byte*>(op.buffer);
  switch (op.kind) {
    case WEFT_OP_CHAIN: return run(chain_of(op), memory, step);
    case WEFT_OP_ATOMIC: {
      std::uint64_t previous = 0;
      const Status status = atomic(memory, op.offset, op.atomic, op.type, op.operand, op.expected, previous);
      if (status == WEFT_OK && buffer != nullptr) std::memcpy(buffer, &previous, width_of(op.type));
      return status;
    }
    case WEFT_OP_SEND: return deliver(memory, {buffer, size});
    case WEFT_OP_PERSIST: return persist(memory, op.offset, size);
    default: {
      const Shape packed = Shape::contiguous(size);
      const Shape& in_region = op.region_layout != nullptr ? op.region_layout->shape : packed;
      const Shape& in_buffer = op.buffer_layout != nullptr ? op.buffer_layout->shape : packed;
      return transfer(memory, op.kind == WEFT_OP_PUT, op.offset, in_region, 0, {buffer, in_buffer}, size);
    }
  }
}

}  // namespace weft::program
