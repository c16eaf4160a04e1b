// From any pointer to what the process's heaps know of it, in two loads.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "allocator/span.hpp"

namespace weft::allocator {

/// What a small block's free needs to know: its zone's tag plus its class. 0 for any other pointer.
using Label = std::uint16_t;

/// One for the process. Only a span's zone changes its entries, which are constant while a block of it is
/// handed out. So they are all relaxed, with no partner: a thread comes by a block through that zone's lock,
/// or from another thread that did.
class PageMap {
 public:
  static constexpr Label tag_step = 128;
  static_assert(class_count <= tag_step);

  static Label label_at(const void* pointer) noexcept {
    const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(pointer) / page_bytes;
    const Leaf* leaf = leaf_of(page);
    if (leaf == nullptr) [[unlikely]]
      return 0;
    return leaf->labels[page % leaf_pages].load(std::memory_order_relaxed);
  }

  /// Null unless a block starts in the pointer's page, or that page is part of a slab.
  static Span* span_at(const void* pointer) noexcept {
    const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(pointer) / page_bytes;
    const Leaf* leaf = leaf_of(page);
    return leaf == nullptr ? nullptr : leaf->spans[page % leaf_pages].load(std::memory_order_relaxed);
  }

  /// Makes room for the entries of a range, for good. False if there is no memory, or it lies above 2^48.
  [[nodiscard]] static bool cover(Range range) noexcept;
  static bool has_span_in(Range range) noexcept;

  static void enter(Span& span, Label tag) noexcept { set(span, &span, tag + span.size_class); }
  static void erase(const Span& span) noexcept { set(span, nullptr, 0); }

 private:
  static constexpr std::size_t leaf_pages = 1 << 20;  // so that an address splits into its halves
  static constexpr std::size_t root_leaves = (std::size_t{1} << 48) / page_bytes / leaf_pages;

  /// Costs memory only where it is touched. The labels are apart, so that few cache lines hold them all.
  struct Leaf {
    std::array<std::atomic<Label>, leaf_pages> labels;
    std::array<std::atomic<Span*>, leaf_pages> spans;
  };

  static Leaf* leaf_of(std::uintptr_t page) noexcept {
    // Pairs with the exchange in `cover`.
    return root[page / leaf_pages % root_leaves].load(std::memory_order_acquire);
  }

  static void set(const Span& span, Span* value, Label label) noexcept {
    std::uintptr_t page = span.start / page_bytes;
    if (span.size_class == large_class) {
      return leaf_of(page)->spans[page % leaf_pages].store(value, std::memory_order_relaxed);
    }
    for (const std::uintptr_t end = page + span.block->range.size / page_bytes; page != end; ++page) {
      Leaf& leaf = *leaf_of(page);
      leaf.spans[page % leaf_pages].store(value, std::memory_order_relaxed);
      leaf.labels[page % leaf_pages].store(label, std::memory_order_relaxed);
    }
  }

  [[gnu::visibility("hidden")]] static constinit std::array<std::atomic<Leaf*>, root_leaves> root;
};

}  // namespace weft::allocator
