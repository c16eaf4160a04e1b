// Which thread has which cache of which heap.
#pragma once

#include <cstdint>

#include "allocator/thread_cache.hpp"

namespace weft::allocator {

/// The caches of one heap. Every roster has a number, and every thread a table of its caches by that number,
/// so finding one costs the same however many heaps there are. Thread-safe.
class Roster {
 public:
  /// A thread's cache, and its place in both lists.
  struct Seat : ThreadCache {
    unsigned ordinal = 0;  ///< how many the roster had made before it
    Roster* roster = nullptr;
    Seat** entry = nullptr;  ///< in its thread's table
    Seat* previous = nullptr;
    Seat* next = nullptr;
  };

  Roster() noexcept;
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;

  /// Discards the caches with their blocks. It must come before the roster's end, and be the last call.
  void dissolve() noexcept;

  /// The calling thread's cache, or one that is both empty and full.
  ThreadCache& peek() const noexcept {
    const Table& table = own_table;
    if (number_ >= table.size) [[unlikely]]
      return nobody;
    return *table.seats[number_];
  }
  /// The same, and quicker, in a process that has one roster for good.
  static ThreadCache& peek_only() noexcept { return *own_table.newest; }

  /// Makes the calling thread's seat on first need; it is flushed when the thread exits. Null if there can be
  /// none just now. It never waits.
  Seat* find() noexcept {
    ThreadCache& cache = peek();
    return &cache != &nobody ? static_cast<Seat*>(&cache) : take_seat();
  }
  /// Flushes the calling thread's cache, if it has one.
  void flush_own() const noexcept { peek().flush(); }

  std::size_t cached_bytes() const noexcept;

  /// Keeps every roster from changing, as across a fork.
  static void freeze() noexcept;
  static void thaw() noexcept;
  /// In a forked child: every roster so far becomes `disowned`, and has no cache.
  static void disown_all() noexcept;
  bool disowned() const noexcept { return generation_ != generation; }

 private:
  struct Table {
    Seat* newest;
    Seat** seats;
    std::uint32_t size;
    bool closed;  ///< destructors that run after the thread's caches are gone may still use a heap
  };

  Seat* take_seat() noexcept;
  static bool widen_table(std::uint32_t size) noexcept;
  static void close_table(void*) noexcept;
  void remove(Seat* seat) noexcept;

  // The static model saves a call, and this is small enough for a library that is loaded late.
  [[gnu::tls_model("initial-exec"), gnu::visibility("hidden")]] static __thread Table own_table;
  [[gnu::visibility("hidden")]] static constinit Seat nobody;
  static constinit unsigned generation;

  std::uint32_t number_;
  const unsigned generation_ = generation;
  unsigned seats_made_ = 0;
  Seat* seats_ = nullptr;
};

}  // namespace weft::allocator
