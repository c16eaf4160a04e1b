// The part of a heap that some of its threads share: spans, and the blocks in them.
#pragma once

#include <span>

#include "allocator/lock.hpp"
#include "allocator/page_map.hpp"
#include "allocator/pages.hpp"
#include "allocator/supply.hpp"

namespace weft::allocator {

/// Ends the process, as the C library does: after a bad free, going on would hand one block to two owners.
[[noreturn, gnu::cold]] void refuse_free(const void* block, const char* fault) noexcept;

/// Thread-safe. Taking blocks locks; giving them back never waits for the lock.
class Zone {
 public:
  struct Large {
    void* data = nullptr;
    std::size_t dirty_bytes = 0;  ///< the rest reads as zeros

    explicit operator bool() const noexcept { return data != nullptr; }
  };

  Zone(Supply& supply, unsigned position, Label tag) noexcept
      : supply_(supply), position_(position), tag_(tag), pages_(supply.source() == nullptr) {}
  Zone(const Zone&) = delete;
  Zone& operator=(const Zone&) = delete;
  /// Gives back its extents, whatever is in them.
  ~Zone();

  const Supply& supply() const noexcept { return supply_; }
  unsigned position() const noexcept { return position_; }

  /// False if there is no memory for the records.
  [[nodiscard]] bool add(const Extent& extent, std::size_t needed_bytes) noexcept;

  /// Whether a request would find the records that it needs.
  bool has_records() noexcept;

  /// Fills the back of `blocks`, the lowest address last, and returns how many: 0 if there is no room.
  std::size_t take_small(SizeClass size_class, std::span<void*> blocks) noexcept;
  /// Whole pages, at a multiple of `wished_alignment` where that can be had.
  Large take_large(std::size_t size_bytes, std::size_t alignment, std::size_t wished_alignment) noexcept;
  /// Of a large block, to whole pages. False if its neighbour is in the way.
  bool resize(Span& span, std::size_t size_bytes) noexcept;

  /// Gives each block to its own zone. Refuses a pointer that is not a block, or is free already.
  static void give(std::span<void* const> blocks) noexcept;
  /// The same for one large block, whose span the caller has found.
  void give_large(Span& span, void* block) noexcept;
  /// Refuses a pointer that `give` would.
  void check_live(const void* block) noexcept;

  /// Gives back every empty extent.
  void drop_idle() noexcept;
  /// As Pages::purge.
  std::size_t purge(std::size_t bytes) noexcept;

  std::size_t size_bytes() noexcept;
  /// In blocks that are handed out, or wait in a thread's cache.
  std::size_t used_bytes() noexcept;
  bool holds(const void* pointer) noexcept;

  /// Keeps the zone from changing, as across a fork.
  void freeze() noexcept { lock_.lock(); }
  void thaw() noexcept { lock_.unlock(); }

  /// While it is frozen: calls `visit(extent, range)` for each run of pages that is in use.
  template <class Visit>
  void each_used(Visit&& visit) const noexcept {
    for (const Pages::Holding* holding = pages_.holdings(); holding != nullptr; holding = holding->next) {
      for (const Ranges::Block* block = holding->lowest; block != nullptr; block = block->above) {
        if (!block->free()) visit(holding->extent, block->range);
      }
    }
  }

 private:
  class Turn;
  struct Slot;

  struct Class {
    Span* open = nullptr;  ///< the slabs with an available slot
    std::size_t slabs = 0;
  };

  static Slot locate(const void* block) noexcept;

  bool open_slab(SizeClass size_class) noexcept;
  void** take_slots(Slab& slab, void** first, void** last) noexcept;
  std::size_t give_own(std::span<void* const> blocks) noexcept;
  void free_slots(Slab& slab, unsigned word, std::uint64_t bits) noexcept;
  void count_free(Span& span, unsigned count) noexcept;
  void return_slot(const Slot& slot) noexcept;
  void collect() noexcept;
  void look_ahead() noexcept;
  void leave() noexcept;
  void give_back(Pages::Holding* surplus) noexcept;

  Supply& supply_;
  const unsigned position_;
  const Label tag_;

  alignas(64) Lock lock_;
  std::atomic<Span*> returned_ = nullptr;
  std::size_t used_bytes_ = 0;
  bool expecting_ = false;  ///< whether the source has been told of the next growth
  Recycler<Span> spans_;

  Recycler<Slab> slabs_;
  std::array<Class, class_count> classes_{};
  Pages pages_;
};

}  // namespace weft::allocator
