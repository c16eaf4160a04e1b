// Large tables of which little is used.
#pragma once

#include <sys/mman.h>

#include <array>
#include <cstddef>

#include "base/error.hpp"

namespace weft::allocator {

/// `Count` elements of zero bytes, which take memory only where they are touched.
template <class T, std::size_t Count>
class SparseArray {
 public:
  SparseArray()
      : data_(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                     0)) {
    if (data_ == MAP_FAILED) base::fail_system("map a heap's tables");
    ::madvise(data_, bytes, MADV_NOHUGEPAGE);
  }
  SparseArray(const SparseArray&) = delete;
  SparseArray& operator=(const SparseArray&) = delete;
  ~SparseArray() { ::munmap(data_, bytes); }

  T& operator[](std::size_t index) const noexcept { return static_cast<T*>(data_)[index]; }

  /// Makes it all zeros again in a forked child.
  void wipe_on_fork() const noexcept { ::madvise(data_, bytes, MADV_WIPEONFORK); }

 private:
  static constexpr std::size_t bytes = sizeof(std::array<T, Count>);

  void* data_;
};

}  // namespace weft::allocator
