#include "allocator/quarantine.hpp"

namespace weft::allocator {

void Quarantine::check(const Span& span, const void* block) noexcept {
  const Held held(lock_);
  check_locked(span, block);
}

void Quarantine::admit(const Span& span, void* block) noexcept {
  const Held held(lock_);
  check_locked(span, block);
  // The newest stays however large it is.
  while (admitted_ != released_ &&
         (admitted_ - released_ == max_blocks || held_bytes_ + span.slot_bytes() > max_bytes_)) {
    release_oldest();
  }
  ring_[admitted_++ % max_blocks] = block;
  held_bytes_ += span.slot_bytes();
}

void Quarantine::release_all() noexcept {
  const Held held(lock_);
  while (admitted_ != released_) release_oldest();
}

std::size_t Quarantine::held_bytes() noexcept {
  const Held held(lock_);
  return held_bytes_;
}

void Quarantine::check_locked(const Span& span, const void* block) noexcept {
  if (std::find(ring_.begin(), ring_.end(), block) != ring_.end()) refuse_free(block, "it is free already");
  span.zone->check_live(block);
}

void Quarantine::release_oldest() noexcept {
  void* block = std::exchange(ring_[released_++ % max_blocks], nullptr);
  held_bytes_ -= PageMap::span_at(block)->slot_bytes();
  Zone::give({&block, 1});
}

}  // namespace weft::allocator
