#include "allocator/supply.hpp"

#include <cerrno>

#include "allocator/size_classes.hpp"

namespace weft::allocator {

std::uint64_t Supply::room_bytes() const noexcept {
  return (limit_bytes_ - size_bytes_) / page_bytes * page_bytes;
}

std::size_t Supply::step_bytes(std::size_t held_bytes) const noexcept {
  // Untouched pages cost nothing, and larger extents fragment less. The cap leaves other zones their share.
  if (on_demand_) {
    const std::size_t step = std::clamp<std::size_t>(held_bytes, 4 << 20, 64 << 20);
    return std::min<std::uint64_t>(std::max(step, held_bytes / 8), limit_bytes_ / 8);
  }
  // A lease is committed whole, so the first is small: most heaps of thousands never need a second.
  return held_bytes == 0 ? 256 << 10 : std::max(huge_page_bytes, held_bytes / 8);
}

Growth Supply::plan(std::size_t needed_bytes, std::size_t wanted_bytes, unsigned position) const noexcept {
  wanted_bytes = std::max(needed_bytes, wanted_bytes);
  wanted_bytes = align_up(wanted_bytes, wanted_bytes >= huge_page_bytes ? huge_page_bytes : page_bytes);
  return {needed_bytes, std::min<std::uint64_t>(wanted_bytes, room_bytes()), position};
}

Extent Supply::take(const Growth& growth, Failure& failure) noexcept {
  const Extent extent = source_->take(growth, failure);
  if (extent.data != nullptr) borrow(extent);
  return extent;
}

void Supply::borrow(const Extent& extent) noexcept {
  ++extents_;
  raise_peak(size_bytes_ += extent.size_bytes);
}

void Supply::expect(std::size_t step_bytes, unsigned position) noexcept {
  const Growth growth = plan(std::min(step_bytes, page_bytes), step_bytes, position);
  const int saved = errno;
  source_->expect(growth.wanted_bytes != 0 ? growth : Growth{});
  errno = saved;
  raise_peak(size_bytes_ + growth.wanted_bytes);
}

void Supply::raise_peak(std::uint64_t bytes) noexcept {
  for (std::uint64_t seen = peak_bytes_; seen < bytes && !peak_bytes_.compare_exchange_weak(seen, bytes);) {
  }
}

void Supply::give(const Extent& extent) noexcept {
  // This is reached from `free`, which leaves errno alone.
  const int saved = errno;
  if (source_ != nullptr) source_->give(extent);
  errno = saved;
  size_bytes_ -= extent.size_bytes;
  --extents_;
}

}  // namespace weft::allocator
