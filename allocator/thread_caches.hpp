// Each thread's own stock of a heap's small blocks.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "allocator/central.hpp"
#include "allocator/sparse_array.hpp"

namespace weft::allocator {

/// A stack of pointers for each class. Linking the free blocks themselves would touch the heap's memory,
/// which may be slow, and which the program has often stopped touching.
class ThreadCache {
 public:
  struct Bin {
    void** top = nullptr;
    void** bottom = nullptr;
    void** end = nullptr;

    std::size_t capacity() const noexcept { return end - bottom; }
  };

  /// No bin holds more than `bin_bytes`. That of `large_class` is always both empty and full.
  explicit ThreadCache(std::uint64_t bin_bytes);

  Bin& bin(SizeClass size_class) noexcept { return bins_[size_class]; }
  void flush(Central& central) noexcept;

 private:
  alignas(64) std::array<Bin, class_count> bins_{};
  std::unique_ptr<void*[]> stacks_;
};

/// Finds the calling thread's cache by hashing its thread pointer. In a shared library that is quicker than
/// thread-local storage, and it costs the same however many heaps a thread uses.
class ThreadCaches {
 public:
  ThreadCaches(Central& central, std::uint64_t bin_bytes);
  ThreadCaches(const ThreadCaches&) = delete;
  ThreadCaches& operator=(const ThreadCaches&) = delete;
  ~ThreadCaches();

  /// Null also for the rare thread whose first seat was taken, and in a forked child.
  ThreadCache* peek() const noexcept { return seats_[first_seat()].cache_of(self()); }

  /// Makes the cache on first need; it is flushed when the thread exits. Null if there can be none.
  ThreadCache* find() noexcept;

  /// Whether this process is a fork of the one that made the heap.
  bool forked() const noexcept { return seats_[witness].owner == nullptr; }

 private:
  struct Seat {
    std::atomic<const void*> owner;
    ThreadCache* cache;  ///< only its owner reads it

    ThreadCache* cache_of(const void* thread) const noexcept {
      // Relaxed, with no partner: a thread acts only on a value that it stored itself.
      return owner.load(std::memory_order_relaxed) == thread ? cache : nullptr;
    }
  };
  struct Roster;
  class Tenancies;

  static constexpr unsigned hash_bits = 12;
  static constexpr std::size_t probes = 16;
  /// A seat past the others, which is always taken until a fork wipes it.
  static constexpr std::size_t witness = (1 << hash_bits) + probes;

  static const void* self() noexcept { return __builtin_thread_pointer(); }
  static std::size_t first_seat() noexcept {
    return reinterpret_cast<std::uintptr_t>(self()) * 0x9e3779b97f4a7c15 >> (64 - hash_bits);
  }

  ThreadCache* take_seat();

  SparseArray<Seat, witness + 1> seats_;
  std::uint64_t bin_bytes_;
  std::shared_ptr<Roster> roster_;
};

}  // namespace weft::allocator
