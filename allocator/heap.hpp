// Pointers into extents. docs/allocators.md describes the whole.
//
// Nothing that a Heap needs may throw or use the C++ library's compiled part, since it is also the `malloc`
// of programs that have neither.
#pragma once

#include <span>

#include "allocator/quarantine.hpp"
#include "allocator/roster.hpp"

namespace weft::allocator {

struct HeapSettings {
  std::uint64_t limit_bytes = UINT64_MAX;
  bool checked = false;
  /// Zones for small blocks at each position, over which threads are spread. By default one for every four
  /// CPUs where memory is on demand, and otherwise one, since each would need leases of its own.
  unsigned stripes = 0;
};

struct HeapStats {
  std::uint64_t size_bytes = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t used_bytes = 0;
  std::uint64_t cached_bytes = 0;
  std::uint64_t extents = 0;
};

/// Thread-safe. A call that gives null has filled in its `failure`, and has changed nothing.
class Heap {
 public:
  static constexpr std::uint64_t max_request_bytes = std::uint64_t{1} << 47;

  /// Takes extents as it needs them.
  explicit Heap(Source& source, const HeapSettings& settings = {}) noexcept : Heap(&source, settings) {}
  /// Has nothing until it is lent memory, and never grows.
  explicit Heap(const HeapSettings& settings) noexcept : Heap(nullptr, settings) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  /// Uses the whole pages within `memory`, which no other heap of the process may be using.
  [[nodiscard]] bool lend(std::span<std::byte> memory, Failure& failure) noexcept;

  /// For the fast paths: what this refuses goes to the calls below.
  ThreadCache& cache() const noexcept { return roster_.peek(); }

  void* allocate(std::size_t size, std::size_t alignment, Failure& failure) noexcept;
  /// Writes only what is not known to be zeros already.
  void* allocate_zeroed(std::size_t size, Failure& failure) noexcept;
  /// `block` is not null.
  void* reallocate(void* block, std::size_t size, Failure& failure) noexcept;
  /// Waits for no other thread, unless the heap is checked. Null is ignored.
  void free(void* block) noexcept;
  std::size_t usable_size(const void* block) const noexcept;

  /// Whether the pointer lies in the heap's memory, in a block or not. Slow.
  bool holds(const void* pointer) noexcept;
  /// Empties the calling thread's cache, and gives back all the memory that it can.
  void trim() noexcept;
  HeapStats stats() noexcept;
  std::uint64_t limit_bytes() const noexcept { return supply_.limit_bytes(); }

  /// After Roster::disown_all, allocating fails and the other calls do nothing. The heap must then not be
  /// destroyed, since its locks may be held for ever.
  bool disowned() const noexcept { return roster_.disowned(); }

  /// Keeps everything but the threads' caches from changing, so that a forked child can carry on with it.
  /// Roster::freeze comes first.
  void freeze() noexcept;
  void thaw() noexcept;
  /// While it is frozen: calls `visit(extent, range)` for each run of pages that is in use.
  template <class Visit>
  void each_used(Visit visit) noexcept {
    each_zone([&](Zone& zone) { zone.each_used(visit); });
  }

 private:
  /// What a zone lacks when it has no room for a request.
  struct Need {
    std::size_t request_bytes;  ///< as the caller gave it
    std::size_t extent_bytes;   ///< an empty extent of this size has room
    std::size_t wished_bytes;
    bool small;
  };

  Heap(Source* source, const HeapSettings& settings) noexcept;

  unsigned position() const noexcept {
    return positions_ == 1 ? 0 : supply_.source()->position() % positions_;
  }
  Label tag_of(unsigned position) const noexcept;
  Roster::Seat* seat_at(unsigned position) noexcept;
  Span& span_of(const void* block) const noexcept;
  bool admits(std::size_t size, std::size_t alignment, Failure& failure) const noexcept;

  void* take_small(SizeClass size_class, std::size_t size, Failure& failure) noexcept;
  Zone::Large take_large(std::size_t size, std::size_t alignment, std::size_t headroom,
                         Failure& failure) noexcept;
  std::size_t granule_of(std::size_t size) const noexcept;
  template <class Take>
  auto take_or_grow(unsigned index, const Need& need, Failure& failure, Take take) noexcept;

  // In growth.cpp, and under the growth lock.
  Zone* open_zone(unsigned index, Failure& failure) noexcept;
  bool grow(Zone& zone, const Need& need, Failure& failure) noexcept;
  void reclaim() noexcept;
  void explain(const Need& need, Failure& failure) noexcept;

  Zone* zone_at(unsigned index) const noexcept {
    // Pairs with the store in `open_zone`.
    return zones_ == nullptr ? nullptr : zones_[index].load(std::memory_order_acquire);
  }
  template <class Visit>
  void each_zone(Visit&& visit) noexcept {
    for (unsigned index = 0; index < positions_ * zones_per_position_; ++index) {
      if (Zone* zone = zone_at(index)) visit(*zone);
    }
  }

  Roster roster_;
  Supply supply_;
  const unsigned positions_;
  const unsigned stripes_;
  /// Where memory is on demand, large blocks have a zone of their own, after the stripes. Small blocks are
  /// then dense enough for huge pages, and a large one costs only the pages that are touched.
  const unsigned zones_per_position_;
  const unsigned first_tag_;
  const std::uint32_t bin_bytes_;
  std::atomic<Zone*>* zones_ = nullptr;  ///< null if there was no memory for them
  Quarantine* quarantine_ = nullptr;
  Lock growth_lock_;  ///< held across a call of the source, which may take milliseconds
};

}  // namespace weft::allocator
