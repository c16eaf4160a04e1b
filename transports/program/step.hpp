// One step of a chain, as it is run and as it crosses the wire.
#pragma once

#include <weft/c/chain.h>

#include <algorithm>
#include <cstdint>

namespace weft::program {

/// A, B and C stand for the step's operands: a value plus a constant.
enum class Code : std::uint8_t {
  get,  ///< `b` bytes at A to the buffer at `c`
  put,  ///< `b` bytes from the buffer at `c` to A
  /// result = the `type` bytes at A. If `op` is not zero, that many steps from this one are a *walk*: loads
  /// of 8 bytes, each at an offset from the result of the one before, with results that follow each other.
  load,
  store,    ///< the `type` bytes at A = B
  atomic,   ///< result = `op` on the `type` at A, with operand B and expected value C
  compute,  ///< result = A `op` B
  require,  ///< fail unless A `op` B
  jump_if,  ///< if A `op` B, go forward to step `c`
  skip_unless,
  again,  ///< count the result down; go back to step `c` unless that makes it zero
  nothing,
  persist,  ///< the B bytes at A
};

/// A persist may wait for a disk, and holds up its server meanwhile.
inline constexpr std::uint32_t persist_cost = 256;

struct Step {
  enum Flag : std::uint8_t {
    loaded_offset = 1,  ///< A comes from the region, so a bad one is the data's fault and not the caller's
    must_break = 2,     ///< of `again`: reaching zero is a failure
    bulk = 4,           ///< of a get or put whose bytes did not travel with the chain
  };

  Code code = Code::nothing;
  std::uint8_t op = 0;
  std::uint8_t type = 0;
  std::uint8_t flags = 0;
  std::uint8_t result = 0;
  std::uint8_t value_a = 0;
  std::uint8_t value_b = 0;
  std::uint8_t value_c = 0;
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  std::uint64_t c = 0;

  bool has_buffer() const noexcept { return code == Code::get || code == Code::put; }

  /// What running it once takes of WEFT_MAX_CHAIN_COST.
  std::uint32_t cost() const noexcept {
    if (code == Code::persist) return persist_cost;
    return 1 + (has_buffer() ? static_cast<std::uint32_t>(std::min<std::uint64_t>(b / 256, 64)) : 0);
  }
};
static_assert(sizeof(Step) == 32);
static_assert(WEFT_MAX_VALUES == UINT8_MAX);

}  // namespace weft::program
