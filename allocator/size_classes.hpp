// The sizes that small requests are rounded up to.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::allocator {

inline constexpr std::size_t page_bytes = 4096;
inline constexpr std::size_t min_alignment = 16;
inline constexpr std::size_t max_small_bytes = 32 << 10;

using SizeClass = std::uint8_t;
/// The class of whatever takes whole pages of its own.
inline constexpr SizeClass large_class = 0;
inline constexpr SizeClass class_count = 41;

/// Multiples of 16 up to 128, then four to each doubling. So a multiple of a power of two lands in a class
/// that is a multiple of it too, and alignment needs nothing more than rounding the size up.
inline constexpr auto class_bytes = [] {
  std::array<std::uint32_t, class_count> sizes{};
  for (std::uint32_t i = 1, step = min_alignment; i < class_count; ++i) {
    if (sizes[i - 1] == 8 * step) step *= 2;
    sizes[i] = sizes[i - 1] + step;
  }
  return sizes;
}();
static_assert(class_bytes.back() == max_small_bytes);

inline constexpr auto class_by_granule = [] {
  std::array<SizeClass, max_small_bytes / min_alignment> classes{};
  SizeClass size_class = 1;
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if (i * min_alignment >= class_bytes[size_class]) ++size_class;
    classes[i] = size_class;
  }
  return classes;
}();

/// Gives `large_class` also for a size of 0, and for an alignment that is no power of two.
constexpr SizeClass class_of(std::size_t size, std::size_t alignment) noexcept {
  const std::size_t mask = alignment - 1;
  const std::size_t last_byte = (size - 1) | mask;
  if (last_byte >= max_small_bytes || (mask & (alignment | page_bytes)) != 0) return large_class;
  return class_by_granule[last_byte / min_alignment];
}

}  // namespace weft::allocator
