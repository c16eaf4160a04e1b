// One thread's own stock of one heap's small blocks.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "allocator/page_map.hpp"

namespace weft::allocator {

class Zone;

/// For an allocating function and its `free`, which then lie side by side. Processors tell loads apart by the
/// low byte of their address when they predict which must wait for a store. The load of a stack's top must,
/// and another that shared its entry would wait too: that has cost 4 ns a pair.
#define WEFT_FAST_PAIR [[gnu::section(".text.hot.pair"), gnu::aligned(128)]]

/// The compiler would use a slow string instruction for a size that it knows to be small, so this hides it.
inline std::size_t unbounded(std::size_t size) noexcept {
  asm("" : "+r"(size));
  return size;
}

inline void* zero(void* block, std::size_t size) noexcept { return std::memset(block, 0, unbounded(size)); }

/// Whether a block that is resized stays where it is.
constexpr bool still_suits(std::size_t usable_bytes, std::size_t size) noexcept {
  return size <= usable_bytes && std::max(size, min_alignment) > usable_bytes / 2;
}

/// A stack of pointers for each class. Linking the free blocks themselves would touch the heap's memory,
/// which may be slow, and which the program has often stopped touching. A new one is both empty and full.
class ThreadCache {
 public:
  constexpr ThreadCache() noexcept = default;
  ThreadCache(const ThreadCache&) = delete;
  ThreadCache& operator=(const ThreadCache&) = delete;

  /// Whether there was a block. Never for `large_class`.
  [[nodiscard]] bool pop(std::size_t size_class, void*& block) noexcept {
    void** const top = top_of(size_class);
    if (top == bottoms_[size_class]) [[unlikely]]
      return false;
    block = top[-1];
    set_top(size_class, top - 1);
    return true;
  }

  /// Takes any pointer, and keeps it if it is a small block of the thread's position and there is room.
  [[nodiscard]] bool push(void* block) noexcept {
    const std::size_t size_class = std::size_t{PageMap::label_at(block)} - tag_;
    if (size_class >= class_count) [[unlikely]]
      return false;
    void** const top = top_of(size_class);
    if (top == ends_[size_class]) [[unlikely]]
      return false;
    *top = block;
    set_top(size_class, top + 1);
    return true;
  }

  /// Whether it could make a small block into one of `size`. If `result` is another, the caller frees the
  /// first.
  [[nodiscard]] bool resize(void* block, std::size_t size, void*& result) noexcept {
    const std::size_t size_class = std::size_t{PageMap::label_at(block)} - tag_;
    if (size_class == large_class || size_class >= class_count) return false;
    const std::size_t usable_bytes = class_shapes[size_class].slot_bytes;
    result = block;
    if (still_suits(usable_bytes, size)) return true;
    if (!pop(class_of(size), result)) return false;
    std::memcpy(result, block, unbounded(std::min(size, usable_bytes)));
    return true;
  }

  /// From now on it keeps blocks with that tag, and no more than `bin_bytes` of a class.
  void serve(Label tag, std::uint32_t bin_bytes) noexcept;
  Label tag() const noexcept { return static_cast<Label>(tag_); }

  /// A block from the zone, which also fills half of the class's stack. Null if the zone has no room.
  void* refill(SizeClass size_class, Zone& zone) noexcept;
  /// Makes room for a block that `push` refused, if the class has a stack or can get one.
  void make_room(SizeClass size_class) noexcept;
  void flush() noexcept;
  /// Forgets its blocks, and frees its stacks.
  void discard() noexcept;

  /// For any thread.
  std::size_t cached_bytes() const noexcept;

 private:
  // Relaxed, with no partner: only the owner writes these, and others read them for statistics.
  void** top_of(std::size_t size_class) const noexcept {
    return __atomic_load_n(&tops_[size_class], __ATOMIC_RELAXED);
  }
  void set_top(std::size_t size_class, void** top) noexcept {
    __atomic_store_n(&tops_[size_class], top, __ATOMIC_RELAXED);
  }

  bool has_stack(SizeClass size_class) noexcept;

  // An array for each field, so that a class indexes it with no arithmetic. A stack is made on first need,
  // since most heaps use few classes.
  std::array<void**, class_count> tops_{};
  std::array<void**, class_count> bottoms_{};
  std::array<void**, class_count> ends_{};
  std::size_t tag_ = 0;
  std::uint32_t bin_bytes_ = 0;
};

}  // namespace weft::allocator
