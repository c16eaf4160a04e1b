// The part of a heap that its threads share: spans, and the blocks in them.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "allocator/page_map.hpp"
#include "allocator/pages.hpp"

namespace weft::allocator {

struct HeapStats {
  std::uint64_t size_bytes = 0;  ///< of its extents
  std::uint64_t used_bytes = 0;  ///< in blocks that are handed out, or wait in a thread's cache
};

/// Thread-safe. Taking blocks locks; giving them back never waits for the lock.
class Central {
 public:
  SizeClass class_at(const void* pointer) const noexcept { return map_.find(pointer).size_class(); }

  void add(Extent extent);

  /// Fills the front of `blocks`, and returns how many it filled: 0 if there is no room.
  std::size_t take_small(SizeClass size_class, std::span<void*> blocks);
  /// Whole pages. Null if there is no room.
  void* take_large(std::uint64_t size_bytes, std::uint64_t alignment);

  /// Aborts on a pointer that is not a block of this heap, or is free already.
  void give(std::span<void* const> blocks) noexcept;

  /// Gives back every empty extent.
  void trim() noexcept;
  HeapStats stats() noexcept;

 private:
  class Turn;

  struct Class {
    Span* open = nullptr;  ///< the spans with an available slot
    std::size_t spans = 0;
  };

  Span* make_span(SizeClass size_class, std::uint64_t size_bytes, std::uint64_t alignment);
  void open_span(SizeClass size_class);
  std::size_t take_slots(Span& span, std::span<void*> blocks) noexcept;
  void return_slots(Span& span, unsigned word, std::uint64_t bits) noexcept;
  void collect() noexcept;
  void collect_unless_busy() noexcept;

  PageMap map_;
  alignas(64) std::atomic<Span*> returned_ = nullptr;

  alignas(64) std::mutex mutex_;
  std::uint64_t used_bytes_ = 0;
  std::array<Class, class_count> classes_{};
  Pages pages_;
  Recycler<Span> spans_;
};

}  // namespace weft::allocator
