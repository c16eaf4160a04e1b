// What a heap knows of a run of pages. None of it lies in those pages.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "allocator/ranges.hpp"
#include "allocator/size_classes.hpp"

namespace weft::allocator {

class Zone;

/// One large block, or the part of a Slab that every free reads.
///
/// A free that finds the zone's lock taken sets the slot's bit in `returned_bits`, and then counts it in
/// `returned`. Whoever raises that from zero queues the span for the holder of the lock, who takes over the
/// count and then the bits. A span is retired only when all of its slots are counted, so no thread can still
/// be in the middle of such a free.
struct alignas(64) Span {
  // Constant while any slot is handed out, except that a large block's owner may resize it.
  std::uintptr_t start = 0;
  Zone* zone = nullptr;
  Ranges::Block* block = nullptr;
  std::uint16_t slots = 1;
  SizeClass size_class = large_class;

  // Under the zone's lock.
  std::uint16_t available = 0;  ///< never more than the bits that are set
  Span* previous = nullptr;     ///< among its class's slabs with an available slot
  Span* next = nullptr;

  std::atomic<std::uint32_t> returned = 0;
  Span* next_returned = nullptr;

  std::size_t slot_bytes() const noexcept {
    return size_class == large_class ? block->range.size : class_shapes[size_class].slot_bytes;
  }
};
static_assert(sizeof(Span) == 64);

/// Pages cut into the equal slots of one class.
struct Slab : Span {
  static constexpr unsigned words = max_span_slots / 64;

  std::array<std::uint64_t, words> free_bits{};  ///< under the zone's lock
  std::array<std::atomic<std::uint64_t>, words> returned_bits{};
};

}  // namespace weft::allocator
