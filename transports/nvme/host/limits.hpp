// What a controller and its namespace allow, and the memory that an I/O queue stages data in.
#pragma once

#include <atomic>

#include "transports/clock.hpp"
#include "transports/nvme/host/wire.hpp"

namespace weft::nvme {

struct Limits {
  std::uint32_t space = 0;  ///< the namespace's id
  std::uint32_t block_bytes = 0;
  std::uint32_t max_transfer_bytes = 0;
  std::uint16_t depth = 0;
  bool has_write_zeroes = false;
  bool has_deallocate = false;
  /// How long a controller that has lost its host may still run commands.
  Clock::duration afterlife{};
  /// Whether the target admits no new queue while a closed one still runs commands. Only weft's says so.
  bool drains_first = false;
};

/// What the I/O queues of one association share with it.
struct Bond {
  Limits limits;
  std::atomic<bool> ended = false;
};

/// An I/O queue that is connected.
struct IoQueue {
  /// Each command has a small stage of its own, and a few large ones are shared.
  static constexpr std::size_t small_stage_bytes = std::size_t{8} << 10;
  static constexpr std::size_t large_stage_bytes = std::size_t{128} << 10;
  static constexpr std::size_t large_stages = 4;
  static constexpr std::size_t memory_bytes =
      max_depth * small_stage_bytes + large_stages * large_stage_bytes;

  std::unique_ptr<Wire> wire;
  std::shared_ptr<Bond> bond;
};

}  // namespace weft::nvme
