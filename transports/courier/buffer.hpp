// The caller's memory on one side of an operation.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace weft::courier {

/// `count` blocks whose starts are `stride` bytes apart.
struct Vector {
  std::byte* base;
  std::uint64_t block;
  std::uint64_t stride;
  std::uint64_t count;
};

/// Sets the bytes in such blocks, and the offset just past the last. False if either overflows.
bool measure(std::uint64_t block, std::uint64_t stride, std::uint64_t count, std::uint64_t& size,
             std::uint64_t& extent) noexcept;

/// A word or two need no call. With no bytes, either pointer may be null.
inline void copy_bytes(void* to, const void* from, std::size_t size) noexcept {
  if (size - 8 <= 8) {
    std::memcpy(to, from, 8);
    std::memcpy(static_cast<std::byte*>(to) + size - 8, static_cast<const std::byte*>(from) + size - 8, 8);
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

/// Its bytes are numbered in the order that they move.
class Buffer {
 public:
  static constexpr std::size_t max_vectors = 4;

  void assign(const void* bytes, std::size_t size) noexcept {
    flat_ = static_cast<std::byte*>(const_cast<void*>(bytes));
    size_ = size;
    count_ = 0;
  }
  /// Appends one of at most `max_vectors`. False if a size overflows.
  bool add(const Vector& vector) noexcept;

  std::uint64_t size() const noexcept { return size_; }
  bool is_flat() const noexcept { return count_ == 0; }
  /// Of one that is flat.
  std::byte* data() const noexcept { return flat_; }

  void gather(std::uint64_t position, std::byte* to, std::size_t size) const noexcept {
    is_flat() ? copy_bytes(to, flat_ + position, size) : copy(position, to, size, false);
  }
  void scatter(std::uint64_t position, const std::byte* from, std::size_t size) const noexcept {
    is_flat() ? copy_bytes(flat_ + position, from, size)
              : copy(position, const_cast<std::byte*>(from), size, true);
  }

 private:
  void copy(std::uint64_t position, std::byte* packed, std::size_t size, bool inward) const noexcept;

  std::byte* flat_ = nullptr;
  std::uint64_t size_ = 0;
  std::size_t count_ = 0;
  std::array<Vector, max_vectors> vectors_{};
};

}  // namespace weft::courier
