// From a pointer to its span and size class, in two loads.
#pragma once

#include <cstdint>
#include <forward_list>

#include "allocator/span.hpp"
#include "allocator/sparse_array.hpp"

namespace weft::allocator {

/// Changes need the heap's lock. Looking up a block that is handed out needs none, since its entry is
/// constant for that time.
class PageMap {
 public:
  /// Null, or a span with its class in the low bits, so that a free need not read the span.
  class Entry {
   public:
    Entry() noexcept = default;
    explicit Entry(Span* span) noexcept : bits_(reinterpret_cast<std::uintptr_t>(span) | span->size_class) {}

    Span* span() const noexcept { return reinterpret_cast<Span*>(bits_ - size_class()); }
    SizeClass size_class() const noexcept { return bits_ % alignof(Span); }

   private:
    static_assert(class_count <= alignof(Span));
    std::uintptr_t bits_ = 0;
  };

  Entry find(const void* pointer) const noexcept {
    const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(pointer) / page_bytes;
    const Entry* leaf = root_[page / leaf_pages % root_leaves];
    return leaf == nullptr ? Entry() : leaf[page % leaf_pages];
  }

  /// Makes room for the entries of a range of addresses. Throws.
  void cover(Range range) {
    constexpr std::uint64_t leaf_bytes = leaf_pages * page_bytes;
    const std::uint64_t last = (range.start + range.size - 1) / leaf_bytes;
    if (last >= root_leaves) base::fail(Errc::unsupported, "a heap's memory must lie below address 2^48");
    for (std::uint64_t leaf = range.start / leaf_bytes; leaf <= last; ++leaf) {
      if (root_[leaf] == nullptr) root_[leaf] = &leaves_.emplace_front()[0];
    }
  }

  /// For each page of the span in which a block can start.
  void set(const Span& span, Entry entry) noexcept {
    const std::uintptr_t last = span.start + (span.slots - 1) * span.slot_bytes();
    for (std::uintptr_t page = span.start / page_bytes; page <= last / page_bytes; ++page) {
      root_[page / leaf_pages][page % leaf_pages] = entry;
    }
  }

 private:
  static constexpr std::size_t leaf_pages = 1 << 18;
  static constexpr std::size_t root_leaves = (std::size_t{1} << 48) / page_bytes / leaf_pages;

  SparseArray<Entry*, root_leaves> root_;
  std::forward_list<SparseArray<Entry, leaf_pages>> leaves_;
};

}  // namespace weft::allocator
