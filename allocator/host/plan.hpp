// Which nodes each CPU's memory comes from, read from the text that base::plan_for writes:
//
//     1;prefer;0-3,8=2,0,1;4-7=1,0,2
//     1;interleave;0-7=0:3,2
//
// After the version comes the policy, with a `!` if memory that cannot be placed must be refused. Each
// further part is a position: its CPUs, then its nodes in order, each with its weight unless that is 1.
#pragma once

#include <atomic>
#include <string_view>

#include "allocator/failure.hpp"
#include "allocator/host/stripes.hpp"

namespace weft::allocator {

/// It lives in one block of bookkeeping, with the arrays that it points to.
struct Plan {
  enum class Policy { prefer, bind, interleave };

  /// Null if the text is no plan, or there is no memory. `give_bookkeeping` ends it.
  static Plan* parse(std::string_view text, Failure& failure) noexcept;

  Policy policy = Policy::prefer;
  bool strict = false;
  std::span<std::span<Share>> positions;             ///< a share's index is its node
  std::span<std::uint16_t> position_of_cpu;          ///< a CPU that no position lists has the first
  std::span<std::atomic<std::uint64_t>> held_bytes;  ///< by node
};

}  // namespace weft::allocator
