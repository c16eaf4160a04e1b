// How a heap comes by more memory, and what it says when it cannot.
#include <memory>

#include "allocator/heap.hpp"

namespace weft::allocator {
namespace {

/// From this size on, the half-used huge page at the end of a zone is a small share of it.
constexpr std::size_t min_dense_bytes = 16 << 20;

bool lack_records(Failure& failure) noexcept {
  failure.set(WEFT_ERROR_OUT_OF_MEMORY, "the process has no memory left for the heap's own records");
  return false;
}

}  // namespace

bool Heap::lend(std::span<std::byte> memory, Failure& failure) noexcept {
  void* start = memory.data();
  std::size_t size = memory.size();
  if (std::align(page_bytes, page_bytes, start, size) == nullptr) {
    failure.set(WEFT_ERROR_INVALID_ARGUMENT,
                "a heap needs a whole page of %s, and these %s hold none; use an Arena",
                SizeText(page_bytes).c_str(), SizeText(memory.size()).c_str());
    return false;
  }
  const Extent extent{static_cast<std::byte*>(start), size - size % page_bytes};
  if (PageMap::has_span_in({reinterpret_cast<std::uintptr_t>(start), extent.size_bytes})) {
    failure.set(WEFT_ERROR_INVALID_ARGUMENT,
                "another heap is using this memory; give each heap a region of its own");
    return false;
  }
  const Held held(growth_lock_);
  Zone* zone = open_zone(0, failure);
  if (zone == nullptr || !zone->add(extent, extent.size_bytes)) return lack_records(failure);
  supply_.borrow(extent);
  return true;
}

Zone* Heap::open_zone(unsigned index, Failure& failure) noexcept {
  Zone* zone = zone_at(index);
  if (zone == nullptr && zones_ != nullptr) {
    const unsigned at = index / zones_per_position_;
    zones_[index] = zone = make_record<Zone>(supply_, at, tag_of(at));
  }
  if (zone == nullptr) lack_records(failure);
  return zone;
}

bool Heap::grow(Zone& zone, const Need& need, Failure& failure) noexcept {
  // The request may have failed for want of records, and then more extents would not help.
  if (!zone.has_records()) return lack_records(failure);
  if (supply_.source() == nullptr || need.extent_bytes > supply_.room_bytes()) {
    failure = {};
    return false;
  }
  const std::size_t held_bytes = zone.size_bytes();
  Growth growth = supply_.plan(need.extent_bytes, std::max(need.wished_bytes, supply_.step_bytes(held_bytes)),
                               zone.position());
  growth.dense = need.small && held_bytes >= min_dense_bytes;

  // The free pages that there are have just proved useless. Trading them for the new ones keeps the peak
  // down, and costs no more than those do.
  std::size_t purged = supply_.on_demand() ? 0 : SIZE_MAX;
  each_zone([&](Zone& any) {
    if (purged < growth.wanted_bytes) purged += any.purge(growth.wanted_bytes - purged);
  });

  const Extent extent = supply_.take(growth, failure);
  if (extent.data == nullptr) return false;
  if (zone.add(extent, need.extent_bytes)) return true;
  supply_.give(extent);
  return lack_records(failure);
}

void Heap::reclaim() noexcept {
  roster_.flush_own();
  if (quarantine_ != nullptr) quarantine_->release_all();
  each_zone([](Zone& zone) { zone.drop_idle(); });
  if (supply_.source() != nullptr) supply_.source()->settle();
}

/// `failure` holds the source's reason, if it came to asking the source.
void Heap::explain(const Need& need, Failure& failure) noexcept {
  const SizeText request(need.request_bytes);
  if (failure.status() != WEFT_OK) {
    return failure.set(failure.status(), "the heap cannot grow for %s: %s", request.c_str(),
                       failure.sentence());
  }
  std::uint64_t used_bytes = 0;
  each_zone([&](Zone& zone) { used_bytes += zone.used_bytes(); });
  const SizeText used(used_bytes);
  const SizeText size(supply_.size_bytes());
  if (supply_.source() == nullptr) {
    return failure.set(WEFT_ERROR_OUT_OF_MEMORY,
                       "the heap's region has no room for %s in one piece: %s of its %s are in use; free "
                       "some, or use a larger region",
                       request.c_str(), used.c_str(), size.c_str());
  }
  failure.set(WEFT_ERROR_LIMIT_EXCEEDED,
              "the heap cannot grow for %s within its limit of %s: it holds %s, of which %s are in use; free "
              "some, or raise the limit",
              request.c_str(), SizeText(supply_.limit_bytes()).c_str(), size.c_str(), used.c_str());
}

}  // namespace weft::allocator
