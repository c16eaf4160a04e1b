// Where a heap's memory comes from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace weft::allocator {

struct Extent {
  std::span<std::byte> memory;  ///< whole pages
  /// Destroying it gives the memory back, on any thread and with no lock on the heap's blocks held.
  /// Memory without one stays with its heap.
  std::shared_ptr<void> lease;
};

/// Gives an extent of exactly that size, a multiple of the page size, or throws weft::Error. After
/// Errc::pool_full, quota_reached or out_of_memory the heap asks for less. One thread calls it at a time.
using ExtentSource = std::function<Extent(std::uint64_t size_bytes)>;

}  // namespace weft::allocator
