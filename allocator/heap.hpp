// Pointers into extents. docs/allocators.md describes the whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "allocator/central.hpp"
#include "allocator/extent.hpp"
#include "allocator/thread_caches.hpp"

namespace weft::allocator {

/// Thread-safe. It never reads or writes the memory that it manages.
class Heap {
 public:
  /// Takes extents as it needs them, and never holds more than `limit_bytes` of them.
  explicit Heap(ExtentSource source, std::uint64_t limit_bytes = UINT64_MAX);
  /// Uses the whole pages within `memory`, and never grows.
  explicit Heap(std::span<std::byte> memory);

  /// The fast path: null unless the calling thread has such a block at hand.
  void* allocate_cached(std::size_t size, std::size_t alignment) noexcept {
    ThreadCache* cache = caches_.peek();
    if (cache == nullptr) [[unlikely]]
      return nullptr;
    ThreadCache::Bin& bin = cache->bin(class_of(size, alignment));
    if (bin.top == bin.bottom) [[unlikely]]
      return nullptr;
    return *--bin.top;
  }

  /// Throws weft::Error, or std::bad_alloc for want of bookkeeping, and stays usable.
  void* allocate(std::size_t size, std::size_t alignment);

  /// From any thread, without waiting for another. Null is ignored.
  void free(void* block) noexcept {
    if (ThreadCache* cache = caches_.peek()) [[likely]] {
      ThreadCache::Bin& bin = cache->bin(central_.class_at(block));
      if (bin.top != bin.end) [[likely]] {
        *bin.top++ = block;
        return;
      }
    }
    free_slowly(block);
  }

  /// Empties the calling thread's cache, and gives back every empty extent.
  void trim() noexcept;
  HeapStats stats() noexcept;

  /// A forked child shares the memory with its parent but not the bookkeeping. There `allocate` throws,
  /// `free` does nothing, and the heap must not be destroyed, since its locks may be held for ever.
  bool forked() const noexcept { return caches_.forked(); }

 private:
  void* take_small(SizeClass size_class);
  void free_slowly(void* block) noexcept;
  template <class Take>
  void* take_or_grow(std::size_t size, std::uint64_t need_bytes, Take take);
  void grow(std::size_t size, std::uint64_t need_bytes);

  const ExtentSource source_;
  const std::uint64_t limit_bytes_;
  std::mutex growth_mutex_;  ///< held across a call of the source, which may take milliseconds
  Central central_;
  ThreadCaches caches_;
};

}  // namespace weft::allocator
