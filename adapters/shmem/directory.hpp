// From a symmetric address to the same object at another PE. It is all that a fast path reads.
#pragma once

#include <atomic>

#include "adapters/shmem/board.hpp"
#include "runtime/region.hpp"

namespace weft::shmem {

/// A range of symmetric addresses: a heap, global variables or the board. Each PE's is one region.
struct Segment {
  std::atomic<std::uintptr_t> start = 0;
  std::atomic<std::size_t> size = 0;  ///< zero while it is unused
  /// By PE. Until that is first reached, a stand-in whose view is closed.
  std::atomic<const weft_region*>* regions = nullptr;
};

/// Only the Space changes it, once the job has started.
struct Directory {
  int self = -1;
  int pe_count = 0;
  bool crowded = false;  ///< as in the Roll
  /// The default heap comes first, and the global variables next.
  std::array<Segment, max_segments> segments;

  /// Null if the address is not symmetric.
  [[gnu::always_inline]] const Segment* find(const void* address, std::size_t& offset) const noexcept {
    for (const Segment& segment : segments) {
      const std::size_t size = segment.size;
      offset = reinterpret_cast<std::uintptr_t>(address) - segment.start;
      if (offset < size) return &segment;
    }
    return nullptr;
  }

  /// Where the PE's object is mapped. Null if it is not, is empty, or anything is amiss: a Context says what.
  [[gnu::always_inline]] std::byte* in_place(const void* address, std::size_t size, int pe) const noexcept {
    std::size_t offset = 0;
    const Segment* const segment = find(address, offset);
    if (segment == nullptr || static_cast<unsigned>(pe) >= static_cast<unsigned>(pe_count)) [[unlikely]]
      return nullptr;
    const weft_view& view = segment->regions[pe].load()->view;
    if (!weft_view_covers(&view, 1, offset, size)) [[unlikely]]
      return nullptr;
    std::byte* const place = reinterpret_cast<std::byte*>(view.base) + offset;
    if (place == nullptr) __builtin_unreachable();
    return place;
  }
};

inline constinit Directory directory;

}  // namespace weft::shmem
