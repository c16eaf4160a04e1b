#include "allocator/zone.hpp"

#include <unistd.h>

#include <bit>
#include <cstdio>
#include <cstdlib>

#include "allocator/list.hpp"

namespace weft::allocator {
namespace {

constexpr const char* freed_twice = "it is free already";

const void* slot_address(const Span& span, unsigned index) noexcept {
  return reinterpret_cast<const void*>(span.start + index * span.slot_bytes());
}

/// A class's slabs double from one page, so that a heap that holds little stays small.
std::size_t slab_bytes(const ClassShape& shape, std::size_t slabs_so_far) noexcept {
  const std::size_t aim = page_bytes << std::min<std::size_t>(slabs_so_far, 4);
  if (2 * aim > shape.span_bytes) return shape.span_bytes;
  return align_up(std::max<std::size_t>(aim / shape.slot_bytes, 1) * shape.slot_bytes, page_bytes);
}

}  // namespace

void refuse_free(const void* block, const char* fault) noexcept {
  std::array<char, 160> line{};
  const int length = std::snprintf(line.data(), line.size(), "weft: cannot free %p: %s\n", block, fault);
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), length);
  std::abort();
}

struct Zone::Slot {
  Span* span;
  unsigned index;

  unsigned word() const noexcept { return index / 64; }
  std::uint64_t bit() const noexcept { return std::uint64_t{1} << index % 64; }
  Slab& slab() const noexcept { return *static_cast<Slab*>(span); }
};

/// Holds the lock. Frees that found it taken are collected on the way in and on the way out.
class Zone::Turn {
 public:
  explicit Turn(Zone& zone) noexcept : zone_(zone) {
    zone_.lock_.lock();
    if (zone_.returned_ != nullptr) zone_.collect();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { zone_.leave(); }

 private:
  Zone& zone_;
};

Zone::~Zone() {
  each_used([](const Extent&, Range range) {
    PageMap::erase(*PageMap::span_at(reinterpret_cast<void*>(range.start)));
  });
  pages_.drop_all();
  give_back(pages_.take_surplus());
}

bool Zone::add(const Extent& extent, std::size_t needed_bytes) noexcept {
  if (!PageMap::cover({reinterpret_cast<std::uintptr_t>(extent.data), extent.size_bytes})) return false;
  const Turn turn(*this);
  expecting_ = false;
  return pages_.add(extent, needed_bytes);
}

bool Zone::has_records() noexcept {
  const Turn turn(*this);
  return spans_.reserve(1) && slabs_.reserve(1) && pages_.has_records();
}

std::size_t Zone::take_small(SizeClass size_class, std::span<void*> blocks) noexcept {
  const Turn turn(*this);
  pages_.age();
  Span*& open = classes_[size_class].open;
  if (open == nullptr && !open_slab(size_class)) return 0;
  void** const end = blocks.data() + blocks.size();
  void** filled = end;
  while (open != nullptr && filled != blocks.data()) {
    filled = take_slots(*static_cast<Slab*>(open), blocks.data(), filled);
  }
  return end - filled;
}

Zone::Large Zone::take_large(std::size_t size_bytes, std::size_t alignment,
                             std::size_t wished_alignment) noexcept {
  const Turn turn(*this);
  pages_.age();
  if (!spans_.reserve(1)) return {};
  Ranges::Block* block = pages_.take(size_bytes, wished_alignment);
  if (block == nullptr && alignment != wished_alignment) block = pages_.take(size_bytes, alignment);
  if (block == nullptr) return {};
  Span& span = *spans_.take();
  span.start = block->range.start;
  span.zone = this;
  span.block = block;
  PageMap::enter(span, tag_);
  used_bytes_ += size_bytes;
  look_ahead();
  return {reinterpret_cast<void*>(span.start), block->dirty};
}

bool Zone::resize(Span& span, std::size_t size_bytes) noexcept {
  const Turn turn(*this);
  const std::size_t before = span.slot_bytes();
  if (!pages_.resize(span.block, size_bytes)) return false;
  used_bytes_ += size_bytes - before;
  look_ahead();
  return true;
}

void Zone::give(std::span<void* const> blocks) noexcept {
  while (!blocks.empty()) blocks = blocks.subspan(locate(blocks.front()).span->zone->give_own(blocks));
}

void Zone::give_large(Span& span, void* block) noexcept {
  if (reinterpret_cast<std::uintptr_t>(block) != span.start || !lock_.try_lock()) [[unlikely]]
    return give({&block, 1});
  count_free(span, 1);
  leave();
}

void Zone::check_live(const void* block) noexcept {
  const Turn turn(*this);
  const Slot slot = locate(block);
  if (slot.span->size_class != large_class && (slot.slab().free_bits[slot.word()] & slot.bit()) != 0) {
    refuse_free(block, freed_twice);
  }
}

void Zone::drop_idle() noexcept {
  const Turn turn(*this);
  pages_.drop_idle();
  expecting_ = false;
}

std::size_t Zone::purge(std::size_t bytes) noexcept {
  const Turn turn(*this);
  return pages_.purge(bytes);
}

std::size_t Zone::size_bytes() noexcept {
  const Turn turn(*this);
  return pages_.size_bytes();
}

std::size_t Zone::used_bytes() noexcept {
  const Turn turn(*this);
  return used_bytes_;
}

bool Zone::holds(const void* pointer) noexcept {
  const Turn turn(*this);
  for (const Pages::Holding* holding = pages_.holdings(); holding != nullptr; holding = holding->next) {
    const auto offset = reinterpret_cast<std::uintptr_t>(pointer) - holding->lowest->range.start;
    if (offset < holding->extent.size_bytes) return true;
  }
  return false;
}

inline Zone::Slot Zone::locate(const void* block) noexcept {
  Span* span = PageMap::span_at(block);
  if (span == nullptr) refuse_free(block, "it is not from this heap, or is free already");
  const ClassShape& shape = class_shapes[span->size_class];
  const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(block) - span->start;
  const auto index = static_cast<unsigned>(offset * shape.reciprocal >> 32);
  if (offset != index * shape.slot_bytes || index >= span->slots)
    refuse_free(block, "it is not the start of a block");
  return {span, index};
}

bool Zone::open_slab(SizeClass size_class) noexcept {
  if (!slabs_.reserve(1)) return false;
  const ClassShape& shape = class_shapes[size_class];
  Class& kind = classes_[size_class];
  Ranges::Block* block = pages_.take(slab_bytes(shape, kind.slabs), page_bytes);
  if (block == nullptr) block = pages_.take(align_up(shape.slot_bytes, page_bytes), page_bytes);
  if (block == nullptr) return false;

  Slab& slab = *slabs_.take();
  slab.start = block->range.start;
  slab.zone = this;
  slab.block = block;
  slab.size_class = size_class;
  slab.slots = slab.available = static_cast<std::uint16_t>(block->range.size * shape.reciprocal >> 32);
  for (unsigned slot = 0; slot < slab.slots; slot += 64) {
    slab.free_bits[slot / 64] = UINT64_MAX >> (64 - std::min(slab.slots - slot, 64U));
  }
  PageMap::enter(slab, tag_);
  push_front<Span>(kind.open, &slab);
  ++kind.slabs;
  look_ahead();
  return true;
}

/// Fills downward from `last`, so that a stack hands out rising addresses. Returns where it stopped.
void** Zone::take_slots(Slab& slab, void** first, void** last) noexcept {
  const std::size_t count = std::min<std::size_t>(slab.available, last - first);
  const std::size_t slot_bytes = class_shapes[slab.size_class].slot_bytes;
  void** const stop = last - count;
  for (unsigned word = 0; last != stop; ++word) {
    const std::uintptr_t start = slab.start + word * 64 * slot_bytes;
    std::uint64_t bits = slab.free_bits[word];
    for (; bits != 0 && last != stop; bits &= bits - 1) {
      *--last = reinterpret_cast<void*>(start + std::countr_zero(bits) * slot_bytes);
    }
    slab.free_bits[word] = bits;
  }
  used_bytes_ += count * slot_bytes;
  slab.available = static_cast<std::uint16_t>(slab.available - count);
  if (slab.available == 0) erase<Span>(classes_[slab.size_class].open, &slab);
  return stop;
}

/// Frees blocks from the front for as long as they are this zone's, and returns how many.
std::size_t Zone::give_own(std::span<void* const> blocks) noexcept {
  const bool locked = lock_.try_lock();
  std::size_t count = 0;
  for (; count < blocks.size(); ++count) {
    const Slot slot = locate(blocks[count]);
    if (slot.span->zone != this) break;
    if (!locked) {
      return_slot(slot);
      continue;
    }
    if (slot.span->size_class != large_class) free_slots(slot.slab(), slot.word(), slot.bit());
    count_free(*slot.span, 1);
  }
  // The holder may have left before it could see what was just returned.
  if (locked || lock_.try_lock()) leave();
  return count;
}

inline void Zone::free_slots(Slab& slab, unsigned word, std::uint64_t bits) noexcept {
  if (const std::uint64_t twice = slab.free_bits[word] & bits; twice != 0) {
    refuse_free(slot_address(slab, word * 64 + std::countr_zero(twice)), freed_twice);
  }
  slab.free_bits[word] |= bits;
}

inline void Zone::count_free(Span& span, unsigned count) noexcept {
  used_bytes_ -= count * span.slot_bytes();
  if (span.size_class == large_class) {
    PageMap::erase(span);
    pages_.give(span.block);
    return spans_.give(&span);
  }
  Class& kind = classes_[span.size_class];
  if (span.available == 0) push_front(kind.open, &span);
  span.available = static_cast<std::uint16_t>(span.available + count);
  if (span.available < span.slots) [[likely]]
    return;
  erase(kind.open, &span);
  --kind.slabs;
  PageMap::erase(span);
  pages_.give(span.block);
  slabs_.give(static_cast<Slab*>(&span));
}

void Zone::return_slot(const Slot& slot) noexcept {
  Span& span = *slot.span;
  const bool large = span.size_class == large_class;
  if (!large && (slot.slab().returned_bits[slot.word()].fetch_or(slot.bit()) & slot.bit()) != 0) {
    refuse_free(slot_address(span, slot.index), freed_twice);
  }
  if (span.returned++ != 0) {
    if (large) refuse_free(slot_address(span, 0), freed_twice);
    return;
  }
  Span* head = returned_;
  do {
    span.next_returned = head;
  } while (!returned_.compare_exchange_weak(head, &span));
}

void Zone::collect() noexcept {
  for (Span* next = returned_.exchange(nullptr); next != nullptr;) {
    // The link is read first: once the count is zero, a free may queue the span again.
    Span& span = *std::exchange(next, next->next_returned);
    const std::uint32_t count = span.returned.exchange(0);
    if (span.size_class != large_class) {
      auto& slab = static_cast<Slab&>(span);
      for (unsigned word = 0; word < Slab::words; ++word) {
        if (slab.returned_bits[word] != 0) free_slots(slab, word, slab.returned_bits[word].exchange(0));
      }
    }
    count_free(span, count);
  }
}

/// Has the next lease fetched while half a step of room is left.
inline void Zone::look_ahead() noexcept {
  if (supply_.on_demand() || expecting_ || supply_.source() == nullptr) return;
  const std::size_t step = supply_.step_bytes(pages_.size_bytes());
  if (pages_.has_about(std::min(step, pages_.size_bytes()) / 2)) return;
  expecting_ = true;
  supply_.expect(step, position_);
}

/// Unlocks. A free queues its span before it tries the lock, and this looks at the queue after unlocking, so
/// one of the two always collects.
[[gnu::always_inline]] inline void Zone::leave() noexcept {
  do {
    if (returned_ != nullptr) collect();
    Pages::Holding* surplus = pages_.take_surplus();
    if (surplus != nullptr && std::exchange(expecting_, false)) supply_.expect(0, position_);
    lock_.unlock();
    if (surplus != nullptr) [[unlikely]]
      give_back(surplus);
  } while (returned_ != nullptr && lock_.try_lock());
}

void Zone::give_back(Pages::Holding* surplus) noexcept {
  while (surplus != nullptr) {
    supply_.give(surplus->extent);
    destroy_record(std::exchange(surplus, surplus->next));
  }
}

}  // namespace weft::allocator
