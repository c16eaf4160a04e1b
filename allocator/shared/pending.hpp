// The one block that is on its way to or from a root or a slot.
//
// Neither a block's contents nor a slot can go through the log: they belong to callers, who may change them
// between a writer's death and the replay. So a call records the block as pending, does that work with plain
// stores, and then settles the record. If it dies, the next holder of the lock settles it in the same way.
#pragma once

#include "allocator/shared/blocks.hpp"

namespace weft::allocator::shared {

/// The bits of a weft_offset_ptr at `slot` that points at `target`.
constexpr Word pointer_bits(std::uint64_t slot, std::uint64_t target) noexcept {
  return target - slot + WEFT_OFFSET_BIAS;
}

struct Pending {
  Intent intent = Intent::none;
  std::uint64_t start = 0;
  std::uint64_t slot = 0;

  static Pending read(Transaction& transaction);
  void write(Transaction& transaction) const;
};

/// Under the lock. Frees the pending block unless it has an owner, and commits.
void settle_pending(Transaction& transaction);

}  // namespace weft::allocator::shared
