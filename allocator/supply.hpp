// A heap's dealings with its source: how much to take, and how much it holds.
#pragma once

#include <atomic>

#include "allocator/source.hpp"

namespace weft::allocator {

/// Thread-safe, but only one thread at a time may call `take`.
class Supply {
 public:
  /// With no source, the heap has only the memory that it is lent.
  Supply(Source* source, std::uint64_t limit_bytes) noexcept
      : source_(source), limit_bytes_(limit_bytes), on_demand_(source != nullptr && source->on_demand()) {}

  Source* source() const noexcept { return source_; }
  bool on_demand() const noexcept { return on_demand_; }
  std::uint64_t limit_bytes() const noexcept { return limit_bytes_; }
  std::uint64_t size_bytes() const noexcept { return size_bytes_; }
  /// Counts what it has asked for ahead of need too.
  std::uint64_t peak_bytes() const noexcept { return peak_bytes_; }
  std::uint64_t extents() const noexcept { return extents_; }
  /// What the limit still allows.
  std::uint64_t room_bytes() const noexcept;

  /// What a zone that holds `held_bytes` grows by.
  std::size_t step_bytes(std::size_t held_bytes) const noexcept;
  /// Rounds `wanted_bytes` as the source likes it, and keeps it within the limit.
  Growth plan(std::size_t needed_bytes, std::size_t wanted_bytes, unsigned position) const noexcept;

  Extent take(const Growth& growth, Failure& failure) noexcept;
  /// Has the source fetch the next step ahead of need. 0 calls that off.
  void expect(std::size_t step_bytes, unsigned position) noexcept;
  void give(const Extent& extent) noexcept;
  /// Counts memory that came from no source.
  void borrow(const Extent& extent) noexcept;

 private:
  void raise_peak(std::uint64_t bytes) noexcept;

  Source* const source_;
  const std::uint64_t limit_bytes_;
  const bool on_demand_;
  std::atomic<std::uint64_t> size_bytes_ = 0;
  std::atomic<std::uint64_t> peak_bytes_ = 0;
  std::atomic<std::uint64_t> extents_ = 0;
};

}  // namespace weft::allocator
