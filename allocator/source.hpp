// Where a heap's memory comes from.
#pragma once

#include <cstddef>
#include <cstdint>

#include "allocator/failure.hpp"

namespace weft::allocator {

/// Whole pages that read as zeros at first.
struct Extent {
  std::byte* data = nullptr;
  std::size_t size_bytes = 0;
  void* lease = nullptr;  ///< the source's own
};

/// Both sizes are multiples of 4 KiB, and `wanted_bytes` is a multiple of 2 MiB once it is that large, unless
/// the heap's limit is near.
struct Growth {
  std::size_t needed_bytes = 0;  ///< the least that will do
  std::size_t wanted_bytes = 0;  ///< the most to give
  unsigned position = 0;
  bool dense = false;  ///< all of it will be touched, so huge pages waste nothing
};

/// Serves one heap, and outlives it. Thread-safe, and never calls its heap.
class Source {
 public:
  /// True for private memory whose pages cost nothing until they are touched. The heap may then drop free
  /// pages with MADV_DONTNEED.
  virtual bool on_demand() const noexcept = 0;

  /// CPUs that would get the same memory share a position. The heap keeps each position's memory apart.
  virtual unsigned positions() const noexcept { return 1; }
  /// The calling thread's, in a few nanoseconds.
  virtual unsigned position() const noexcept { return 0; }

  /// As much as the best place can give between the two sizes, aligned to 2 MiB if it is that large. With no
  /// `data` if there is none. The heap makes one such call at a time.
  virtual Extent take(const Growth& growth, Failure& failure) noexcept = 0;

  /// A hint that such a `take` is coming. It never waits. The source keeps at most one extent ready, and
  /// lets go of it when a `take` cannot use it, or when it is told to expect no bytes.
  virtual void expect(const Growth& /*growth*/) noexcept {}

  /// From any thread, in the course of a `free`, so it does not wait for a service.
  virtual void give(const Extent& extent) noexcept = 0;

  /// Lets go of what it keeps ready, and waits until all that it was given is back where it came from.
  virtual void settle() noexcept {}

 protected:
  // Not virtual, because a deleting destructor would need the C++ library.
  ~Source() = default;
};

}  // namespace weft::allocator
