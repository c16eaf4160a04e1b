#include "transports/mirror/receipts.hpp"

namespace weft::mirror {
namespace {

// What the containers take for each.
constexpr std::size_t overhead_bytes = 160;

}  // namespace

program::Range Receipts::find(const program::wire::Once& once) const noexcept {
  const auto found = by_slot_.find({once.queue, once.slot});
  return found != by_slot_.end() && found->second->once == once ? program::Range(found->second->answer)
                                                                : program::Range();
}

void Receipts::keep(const program::wire::Once& once, program::Range answer, Clock::time_point now) {
  expire(now);
  const auto [entry, fresh] = by_slot_.try_emplace({once.queue, once.slot});
  if (fresh) {
    entry->second = receipts_.emplace(receipts_.end());
    bytes_ += overhead_bytes;
  }
  receipts_.splice(receipts_.end(), receipts_, entry->second);
  Receipt& receipt = receipts_.back();
  bytes_ -= receipt.answer.capacity();
  receipt.answer.assign(answer.begin(), answer.end());
  bytes_ += receipt.answer.capacity();
  receipt.once = once;
  receipt.given = now;
}

bool Receipts::has_room(Clock::time_point now) noexcept {
  expire(now);
  return bytes_ < max_bytes;
}

void Receipts::expire(Clock::time_point now) noexcept {
  while (!receipts_.empty() && now - receipts_.front().given > program::receipt_lifetime) {
    const Receipt& oldest = receipts_.front();
    bytes_ -= overhead_bytes + oldest.answer.capacity();
    by_slot_.erase({oldest.once.queue, oldest.once.slot});
    receipts_.pop_front();
  }
}

}  // namespace weft::mirror
