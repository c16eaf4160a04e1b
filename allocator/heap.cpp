#include "allocator/heap.hpp"

#include <sched.h>

#include <bit>
#include <cstring>

namespace weft::allocator {
namespace {

/// Tags keep a cache from taking another position's blocks. They come round again, so they stop only most
/// blocks of another heap.
constexpr unsigned tag_count = UINT16_MAX / PageMap::tag_step;
constinit std::atomic<unsigned> tags_taken = 0;

unsigned default_stripes() noexcept {
  cpu_set_t allowed;
  constexpr int most = 16;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) != 0 ? most
                                                               : std::clamp(CPU_COUNT(&allowed) / 4, 1, most);
}

/// What one thread may keep of one class. A small heap must not vanish into its threads' caches.
std::uint32_t bin_bytes_for(const HeapSettings& settings) noexcept {
  return settings.checked
             ? 0
             : static_cast<std::uint32_t>(std::min<std::uint64_t>(64 << 10, settings.limit_bytes / 512));
}

}  // namespace

Heap::Heap(Source* source, const HeapSettings& settings) noexcept
    : supply_(source, settings.limit_bytes),
      positions_(source != nullptr ? std::clamp(source->positions(), 1U, tag_count) : 1),
      stripes_(settings.stripes != 0 ? settings.stripes
               : supply_.on_demand() ? default_stripes()
                                     : 1),
      zones_per_position_(stripes_ + (supply_.on_demand() ? 1 : 0)),
      first_tag_(tags_taken.fetch_add(positions_) % tag_count),
      bin_bytes_(bin_bytes_for(settings)) {
  if (settings.checked) {
    quarantine_ = make_record<Quarantine>(std::min<std::uint64_t>(16 << 20, settings.limit_bytes / 16));
    if (quarantine_ == nullptr) return;
  }
  const unsigned count = positions_ * zones_per_position_;
  zones_ = static_cast<std::atomic<Zone*>*>(take_bookkeeping(count * sizeof *zones_));
  for (unsigned index = 0; zones_ != nullptr && index < count; ++index)
    new (zones_ + index) std::atomic<Zone*>();
}

Heap::~Heap() {
  // First, since an exiting thread may be flushing its cache into the zones.
  roster_.dissolve();
  each_zone([](Zone& zone) { destroy_record(&zone); });
  give_bookkeeping(zones_);
  destroy_record(quarantine_);
}

/// `take(zone)` succeeds in an empty extent of `need.extent_bytes`.
template <class Take>
auto Heap::take_or_grow(unsigned index, const Need& need, Failure& failure, Take take) noexcept {
  decltype(take(*zone_at(index))) taken{};
  Zone* zone = zone_at(index);
  if (zone != nullptr && (taken = take(*zone))) [[likely]]
    return taken;

  const Held held(growth_lock_);
  zone = open_zone(index, failure);
  if (zone == nullptr) return taken;
  // Another thread may have grown the zone meanwhile, or may use up what this one adds.
  for (bool reclaimed = false; !(taken = take(*zone));) {
    if (grow(*zone, need, failure)) continue;
    if (std::exchange(reclaimed, true) || failure.status() == WEFT_ERROR_SERVICE_UNAVAILABLE) break;
    reclaim();
  }
  each_zone([&](Zone& other) {
    if (!taken) taken = take(other);
  });
  if (!taken) explain(need, failure);
  return taken;
}

void* Heap::allocate(std::size_t size, std::size_t alignment, Failure& failure) noexcept {
  const SizeClass size_class = class_of(size, alignment);
  if (size_class != large_class) return take_small(size_class, size, failure);
  if (is_power_of_two(alignment)) return take_large(size, alignment, 0, failure).data;
  failure.set(WEFT_ERROR_INVALID_ARGUMENT, "an alignment is a power of two, and %zu is not", alignment);
  return nullptr;
}

void* Heap::allocate_zeroed(std::size_t size, Failure& failure) noexcept {
  Zone::Large block{nullptr, size};
  if (size > max_small_bytes) {
    block = take_large(size, 1, 0, failure);
  } else {
    block.data = take_small(class_of(size), size, failure);
  }
  return block ? std::memset(block.data, 0, std::min(size, block.dirty_bytes)) : nullptr;
}

void* Heap::reallocate(void* block, std::size_t size, Failure& failure) noexcept {
  if (disowned()) return allocate(size, 1, failure);
  Span& span = span_of(block);
  if (quarantine_ != nullptr) quarantine_->check(span, block);
  const std::size_t usable = span.slot_bytes();
  if (span.size_class == large_class && size > max_small_bytes && size <= max_request_bytes) {
    const std::size_t size_bytes = align_up(size, granule_of(size));
    if (size_bytes == usable || span.zone->resize(span, size_bytes)) return block;
  }
  if (still_suits(usable, size)) return block;

  // A block that has grown tends to grow again, and copying it for every few pages would be quadratic.
  void* moved =
      size > max_small_bytes ? take_large(size, 1, size / 4, failure).data : allocate(size, 1, failure);
  if (moved == nullptr) return size <= usable ? block : nullptr;
  std::memcpy(moved, block, std::min(size, usable));
  free(block);
  return moved;
}

void Heap::free(void* block) noexcept {
  if (block == nullptr || disowned()) return;
  Span& span = span_of(block);
  if (quarantine_ != nullptr) return quarantine_->admit(span, block);
  if (span.size_class == large_class) return span.zone->give_large(span, block);
  if (span.zone->position() == position()) {
    if (Roster::Seat* seat = seat_at(span.zone->position())) {
      seat->make_room(span.size_class);
      if (seat->push(block)) return;
    }
  }
  Zone::give({&block, 1});
}

std::size_t Heap::usable_size(const void* block) const noexcept {
  const Span* span = PageMap::span_at(block);
  return span != nullptr && &span->zone->supply() == &supply_ ? span->slot_bytes() : 0;
}

bool Heap::holds(const void* pointer) noexcept {
  bool found = false;
  each_zone([&](Zone& zone) { found = found || zone.holds(pointer); });
  return found;
}

void Heap::trim() noexcept {
  if (disowned()) return;
  const Held held(growth_lock_);
  reclaim();
  if (supply_.on_demand()) each_zone([](Zone& zone) { zone.purge(SIZE_MAX); });
}

HeapStats Heap::stats() noexcept {
  if (disowned()) return {};
  std::uint64_t taken_bytes = 0;
  each_zone([&](Zone& zone) { taken_bytes += zone.used_bytes(); });
  // Other threads go on meanwhile, so the two need not agree.
  const std::uint64_t cached_bytes =
      std::min(taken_bytes, quarantine_ != nullptr ? quarantine_->held_bytes() : roster_.cached_bytes());
  return {supply_.size_bytes(), supply_.peak_bytes(), taken_bytes - cached_bytes, cached_bytes,
          supply_.extents()};
}

void Heap::freeze() noexcept {
  growth_lock_.lock();
  if (quarantine_ != nullptr) quarantine_->freeze();
  each_zone([](Zone& zone) { zone.freeze(); });
}

void Heap::thaw() noexcept {
  each_zone([](Zone& zone) { zone.thaw(); });
  if (quarantine_ != nullptr) quarantine_->thaw();
  growth_lock_.unlock();
}

Label Heap::tag_of(unsigned position) const noexcept {
  return static_cast<Label>(((first_tag_ + position) % tag_count + 1) * PageMap::tag_step);
}

/// A thread that has moved to another position leaves the blocks of the old one behind.
Roster::Seat* Heap::seat_at(unsigned position) noexcept {
  Roster::Seat* seat = bin_bytes_ != 0 ? roster_.find() : nullptr;
  if (seat != nullptr && seat->tag() != tag_of(position)) seat->serve(tag_of(position), bin_bytes_);
  return seat;
}

inline Span& Heap::span_of(const void* block) const noexcept {
  Span* span = PageMap::span_at(block);
  if (span == nullptr) refuse_free(block, "it is not from this heap, or is free already");
  if (&span->zone->supply() != &supply_) refuse_free(block, "it is from another heap");
  return *span;
}

void* Heap::take_small(SizeClass size_class, std::size_t size, Failure& failure) noexcept {
  if (!admits(size, 1, failure)) return nullptr;
  const unsigned at = position();
  Roster::Seat* seat = seat_at(at);
  const unsigned stripe = seat != nullptr && stripes_ != 1 ? seat->ordinal % stripes_ : 0;
  const Need need{size, align_up(class_shapes[size_class].slot_bytes, page_bytes), 0, true};
  return take_or_grow(at * zones_per_position_ + stripe, need, failure, [&](Zone& zone) {
    void* block = nullptr;
    if (seat != nullptr) return seat->refill(size_class, zone);
    return zone.take_small(size_class, {&block, 1}) != 0 ? block : nullptr;
  });
}

Zone::Large Heap::take_large(std::size_t size, std::size_t alignment, std::size_t headroom,
                             Failure& failure) noexcept {
  if (!admits(size, alignment, failure)) return {};
  const std::size_t granule = granule_of(size);
  const std::size_t size_bytes = align_up(std::max<std::size_t>(size, 1), granule);
  alignment = std::max(alignment, page_bytes);
  const bool extent_is_aligned = size_bytes >= huge_page_bytes && alignment <= huge_page_bytes;
  const std::size_t extent_bytes = size_bytes + (extent_is_aligned ? 0 : alignment - page_bytes);
  const Need need{size, extent_bytes, extent_bytes + headroom, false};
  return take_or_grow((position() + 1) * zones_per_position_ - 1, need, failure, [&](Zone& zone) {
    return zone.take_large(size_bytes, alignment, std::max(alignment, granule));
  });
}

inline bool Heap::admits(std::size_t size, std::size_t alignment, Failure& failure) const noexcept {
  if (disowned()) [[unlikely]] {
    failure.set(WEFT_ERROR_FORKED, "the heap belongs to the parent process; make a new one after the fork");
    return false;
  }
  if (std::max(size, alignment) > max_request_bytes) [[unlikely]] {
    failure.set(WEFT_ERROR_LIMIT_EXCEEDED,
                "cannot allocate %s at a multiple of %zu: a heap's limit for both is %s",
                SizeText(size).c_str(), alignment, SizeText(max_request_bytes).c_str());
    return false;
  }
  return true;
}

/// Where pages cost nothing until they are touched, coarse sizes waste little. Blocks then keep starting at
/// the same few addresses, so a program that touches only their fronts does not in time touch every page.
std::size_t Heap::granule_of(std::size_t size) const noexcept {
  if (!supply_.on_demand()) return page_bytes;
  return std::clamp<std::size_t>(std::bit_floor(size) / 4, page_bytes, 64 << 10);
}

}  // namespace weft::allocator
