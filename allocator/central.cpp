#include "allocator/central.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "allocator/list.hpp"
#include "base/units.hpp"

namespace weft::allocator {
namespace {

[[noreturn]] void bad_free(std::uintptr_t address, const char* fault) noexcept {
  std::fprintf(stderr, "weft: cannot free %p: %s\n", reinterpret_cast<void*>(address), fault);
  std::abort();
}

/// A class's spans double from one page to 64 KiB, so that a heap that holds little stays small.
std::uint64_t span_bytes(std::uint64_t slot_bytes, std::size_t spans_so_far) noexcept {
  const std::uint64_t aim = page_bytes << std::min<std::size_t>(spans_so_far, 4);
  const std::uint64_t slots = std::min<std::uint64_t>((aim + slot_bytes - 1) / slot_bytes, Span::max_slots);
  return base::round_up(slots * slot_bytes, page_bytes);
}

struct Slot {
  Span* span;
  unsigned index;
};

Slot locate(const PageMap& map, const void* block) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  Span* span = map.find(block).span();
  if (span == nullptr) bad_free(address, "it is not from this heap, or is free already");
  const std::uint32_t slot_bytes = class_bytes[span->size_class];
  const unsigned index = slot_bytes == 0 ? 0 : static_cast<std::uint32_t>(address - span->start) / slot_bytes;
  if (address != span->start + index * slot_bytes || index >= span->slots) {
    bad_free(address, "it is not the start of a block");
  }
  return {span, index};
}

}  // namespace

/// Holds the lock. Frees that found it taken are collected on the way in and on the way out.
class Central::Turn {
 public:
  explicit Turn(Central& central) noexcept : central_(central) {
    central_.mutex_.lock();
    central_.collect();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const Pages::Extents surplus = central_.pages_.take_surplus();
    central_.mutex_.unlock();
    central_.collect_unless_busy();
  }

 private:
  Central& central_;
};

void Central::add(Extent extent) {
  const Turn turn(*this);
  map_.cover({reinterpret_cast<std::uintptr_t>(extent.memory.data()), extent.memory.size()});
  pages_.add(std::move(extent));
}

std::size_t Central::take_small(SizeClass size_class, std::span<void*> blocks) {
  const Turn turn(*this);
  Span*& open = classes_[size_class].open;
  if (open == nullptr) open_span(size_class);
  std::size_t count = 0;
  while (open != nullptr && count < blocks.size()) count += take_slots(*open, blocks.subspan(count));
  return count;
}

void* Central::take_large(std::uint64_t size_bytes, std::uint64_t alignment) {
  const Turn turn(*this);
  const Span* span = make_span(large_class, size_bytes, alignment);
  if (span == nullptr) return nullptr;
  used_bytes_ += size_bytes;
  return reinterpret_cast<void*>(span->start);
}

void Central::give(std::span<void* const> blocks) noexcept {
  // Neighbours are often freed together, and then share their atomic operations.
  Slot first{};
  std::uint64_t bits = 0;
  for (const void* block : blocks) {
    const Slot slot = locate(map_, block);
    const std::uint64_t bit = std::uint64_t{1} << slot.index % 64;
    if (bits != 0 && (slot.span != first.span || slot.index / 64 != first.index / 64 || (bits & bit) != 0)) {
      return_slots(*first.span, first.index / 64, std::exchange(bits, 0));
    }
    first = slot;
    bits |= bit;
  }
  if (bits != 0) return_slots(*first.span, first.index / 64, bits);
  collect_unless_busy();
}

void Central::trim() noexcept {
  const Turn turn(*this);
  pages_.drop_spare();
}

HeapStats Central::stats() noexcept {
  const Turn turn(*this);
  return {pages_.size_bytes(), used_bytes_};
}

/// With no slot available yet.
Span* Central::make_span(SizeClass size_class, std::uint64_t size_bytes, std::uint64_t alignment) {
  spans_.reserve(1);
  Ranges::Block* block = pages_.take(size_bytes, alignment);
  if (block == nullptr) return nullptr;
  Span* span = spans_.take();
  span->start = block->range.start;
  span->block = block;
  span->size_class = size_class;
  span->slots =
      static_cast<std::uint16_t>(std::min<std::uint64_t>(size_bytes / span->slot_bytes(), Span::max_slots));
  map_.set(*span, PageMap::Entry(span));
  ++classes_[size_class].spans;
  return span;
}

void Central::open_span(SizeClass size_class) {
  const std::uint64_t slot_bytes = class_bytes[size_class];
  Span* span = make_span(size_class, span_bytes(slot_bytes, classes_[size_class].spans), page_bytes);
  if (span == nullptr) span = make_span(size_class, base::round_up(slot_bytes, page_bytes), page_bytes);
  if (span == nullptr) return;
  for (unsigned slot = 0; slot < span->slots; slot += 64) {
    // Relaxed, with no partner: other threads come to the span through the lock, or through a block of it.
    span->free_bits[slot / 64].store(UINT64_MAX >> (64 - std::min(span->slots - slot, 64U)),
                                     std::memory_order_relaxed);
  }
  span->available = span->slots;
  push_front(classes_[size_class].open, span);
}

std::size_t Central::take_slots(Span& span, std::span<void*> blocks) noexcept {
  const std::size_t wanted = std::min<std::size_t>(span.available, blocks.size());
  const std::uint64_t slot_bytes = span.slot_bytes();
  for (std::size_t word = 0, count = 0; count < wanted; ++word) {
    const std::uint64_t seen = span.free_bits[word];
    std::uint64_t left = seen;
    for (; left != 0 && count < wanted; left &= left - 1) {
      blocks[count++] =
          reinterpret_cast<void*>(span.start + (word * 64 + std::countr_zero(left)) * slot_bytes);
    }
    if (left != seen) span.free_bits[word] &= ~(seen ^ left);
  }
  used_bytes_ += wanted * slot_bytes;
  span.available = static_cast<std::uint16_t>(span.available - wanted);
  if (span.available == 0) erase(classes_[span.size_class].open, &span);
  return wanted;
}

void Central::return_slots(Span& span, unsigned word, std::uint64_t bits) noexcept {
  if (const std::uint64_t twice = span.free_bits[word].fetch_or(bits) & bits; twice != 0) {
    bad_free(span.start + (word * 64 + std::countr_zero(twice)) * span.slot_bytes(), "it is free already");
  }
  if (span.returned.fetch_add(std::popcount(bits)) != 0) return;
  Span* head = returned_;
  do {
    span.next_returned = head;
  } while (!returned_.compare_exchange_weak(head, &span));
}

void Central::collect() noexcept {
  if (returned_ == nullptr) return;
  for (Span* next = returned_.exchange(nullptr); next != nullptr;) {
    // The link is read first: once the count is zero, a free may queue the span again.
    Span* span = std::exchange(next, next->next_returned);
    const std::uint32_t count = span->returned.exchange(0);
    Class& kind = classes_[span->size_class];
    used_bytes_ -= count * span->slot_bytes();
    if (span->available == 0) push_front(kind.open, span);
    span->available = static_cast<std::uint16_t>(span->available + count);
    if (span->available < span->slots) continue;

    erase(kind.open, span);
    --kind.spans;
    map_.set(*span, {});
    pages_.give(span->block);
    spans_.give(span);
  }
}

void Central::collect_unless_busy() noexcept {
  while (returned_ != nullptr && mutex_.try_lock()) {
    collect();
    const Pages::Extents surplus = pages_.take_surplus();
    mutex_.unlock();
  }
}

}  // namespace weft::allocator
