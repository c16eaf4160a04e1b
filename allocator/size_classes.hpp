// The sizes that small requests are rounded up to.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace weft::allocator {

inline constexpr std::size_t page_bytes = 4096;
inline constexpr std::size_t huge_page_bytes = 2 << 20;
inline constexpr std::size_t min_alignment = 16;
inline constexpr std::size_t max_small_bytes = 32 << 10;
inline constexpr std::size_t max_span_bytes = 64 << 10;
inline constexpr std::size_t max_span_slots = 512;

/// As std::has_single_bit, which calls a library function on a baseline x86-64.
constexpr bool is_power_of_two(std::size_t value) noexcept { return (value ^ (value - 1)) > value - 1; }
static_assert(is_power_of_two(1) && is_power_of_two(SIZE_MAX / 2 + 1));
static_assert(!is_power_of_two(0) && !is_power_of_two(24) && !is_power_of_two(SIZE_MAX));

/// `alignment` is a power of two, and the result must fit.
constexpr std::size_t align_up(std::size_t value, std::size_t alignment) noexcept {
  return (value + alignment - 1) & ~(alignment - 1);
}

using SizeClass = std::uint8_t;
/// The class of whatever takes whole pages of its own.
inline constexpr SizeClass large_class = 0;
inline constexpr SizeClass class_count = 73;

struct ClassShape {
  std::uint32_t slot_bytes;
  std::uint32_t reciprocal;  ///< 2^32 over `slot_bytes`, rounded up: exact for any offset within a span
  std::uint32_t span_bytes;  ///< the most whole pages that the slots fill with nothing left over
};

/// Multiples of 16 up to 256, then eight to each doubling. So a multiple of a power of two lands in a class
/// that is a multiple of it too, and alignment needs nothing more than rounding the size up.
inline constexpr auto class_shapes = [] {
  std::array<ClassShape, class_count> shapes{};
  for (std::uint32_t i = 1, size = 0, step = min_alignment; i < class_count; ++i) {
    if (size == 16 * step) step *= 2;
    size += step;
    const std::size_t exact = std::lcm(size, page_bytes);
    const std::size_t most = std::min(max_span_bytes, max_span_slots * size);
    shapes[i] = {size, UINT32_MAX / size + 1, static_cast<std::uint32_t>(most / exact * exact)};
  }
  return shapes;
}();
static_assert(class_shapes.back().slot_bytes == max_small_bytes);

inline constexpr auto class_by_granule = [] {
  std::array<SizeClass, max_small_bytes / min_alignment + 1> classes{};
  SizeClass size_class = 1;
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if (i * min_alignment > class_shapes[size_class].slot_bytes) ++size_class;
    classes[i] = size_class;
  }
  return classes;
}();

constexpr SizeClass small_class_of(std::size_t size) noexcept {
  return class_by_granule[(size + min_alignment - 1) / min_alignment];
}

constexpr SizeClass class_of(std::size_t size) noexcept {
  if (size > max_small_bytes) [[unlikely]]
    return large_class;
  return small_class_of(size);
}

/// Gives `large_class` also for an alignment that is no power of two.
constexpr SizeClass class_of(std::size_t size, std::size_t alignment) noexcept {
  const std::size_t mask = alignment - 1;
  if (size > max_small_bytes || (mask & (alignment | page_bytes)) != 0) return large_class;
  return class_of(align_up(std::max<std::size_t>(size, 1), alignment));
}

}  // namespace weft::allocator
