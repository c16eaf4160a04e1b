// Offsets within a range of bytes that need not be reachable from here.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "allocator/ranges.hpp"

namespace weft::allocator {

/// Thread-safe. Its calls throw weft::Error.
class Arena {
 public:
  explicit Arena(std::uint64_t size_bytes);

  std::uint64_t allocate(std::uint64_t size_bytes, std::uint64_t alignment);
  void free(std::uint64_t offset);
  std::uint64_t used_bytes() const;

 private:
  const std::uint64_t size_bytes_;
  mutable std::mutex mutex_;
  Ranges ranges_;
  std::unordered_map<std::uint64_t, Ranges::Block*> taken_;
  std::uint64_t used_bytes_ = 0;
};

}  // namespace weft::allocator
