// What a heap knows of a run of pages. None of it lies in those pages.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "allocator/ranges.hpp"
#include "allocator/size_classes.hpp"

namespace weft::allocator {

/// Pages cut into equal slots, or one large block as a single slot.
///
/// Any thread frees a slot by setting its bit and then counting it in `returned`; whoever raises that from
/// zero queues the span for the holder of the heap's lock, who moves the count to `available`. A span is
/// retired only when all of its slots are available, so no thread can still be in the middle of a free.
struct alignas(64) Span {
  static constexpr unsigned max_slots = 512;

  std::array<std::atomic<std::uint64_t>, max_slots / 64> free_bits{};
  std::atomic<std::uint32_t> returned = 0;
  Span* next_returned = nullptr;

  // Constant while any slot is handed out.
  std::uintptr_t start = 0;
  Ranges::Block* block = nullptr;
  std::uint16_t slots = 0;
  SizeClass size_class = large_class;

  // Under the heap's lock.
  std::uint16_t available = 0;  ///< never more than the bits that are set
  Span* previous = nullptr;     ///< among its class's spans with an available slot
  Span* next = nullptr;

  std::uint64_t slot_bytes() const noexcept {
    return size_class == large_class ? block->range.size : class_bytes[size_class];
  }
};
static_assert(sizeof(Span) == 128);

}  // namespace weft::allocator
