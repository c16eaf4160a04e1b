#include "allocator/shared/pending.hpp"

namespace weft::allocator::shared {
namespace {

constexpr std::uint64_t intent_at = offsetof(Header, pending_intent);
constexpr std::uint64_t block_at = offsetof(Header, pending_block);
constexpr std::uint64_t slot_at = offsetof(Header, pending_slot);

bool has_owner(const Transaction& transaction, const Pending& pending) {
  // The commit that names a block also clears the record.
  if (pending.intent == Intent::naming) return false;
  const Word bits = transaction.get(pending.slot);
  // Any other value shows that the pointer was stored, even if someone has since taken it elsewhere.
  if (pending.intent == Intent::filling_slot) return bits != WEFT_OFFSET_RESERVED;
  return bits == pointer_bits(pending.slot, pending.start + overhead);
}

}  // namespace

Pending Pending::read(Transaction& transaction) {
  const Pending pending{static_cast<Intent>(transaction.get(intent_at)), transaction.get(block_at),
                        transaction.get(slot_at)};
  require(pending.intent <= Intent::emptying_slot &&
              (pending.intent != Intent::none) == (pending.start != 0) &&
              (pending.intent > Intent::naming) == (pending.slot != 0),
          "the record of the pending block is overwritten", intent_at);
  return pending;
}

void Pending::write(Transaction& transaction) const {
  transaction.set(intent_at, static_cast<Word>(intent));
  transaction.set(block_at, start);
  transaction.set(slot_at, slot);
}

void settle_pending(Transaction& transaction) {
  const Pending pending = Pending::read(transaction);
  if (pending.intent == Intent::none) return;
  if (!has_owner(transaction, pending)) {
    Blocks blocks(transaction);
    blocks.free(blocks.at(pending.start, State::live));
  }
  Pending().write(transaction);
  transaction.commit();
}

}  // namespace weft::allocator::shared
