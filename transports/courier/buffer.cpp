#include "transports/courier/buffer.hpp"

#include <algorithm>

#include "transports/program/shape.hpp"

namespace weft::courier {

bool measure(std::uint64_t block, std::uint64_t stride, std::uint64_t count, std::uint64_t& size,
             std::uint64_t& extent) noexcept {
  size = extent = 0;
  return block == 0 || count == 0 ||
         !(__builtin_mul_overflow(block, count, &size) ||
           __builtin_mul_overflow(stride, count - 1, &extent) ||
           __builtin_add_overflow(extent, block, &extent));
}

bool Buffer::add(const Vector& vector) noexcept {
  std::uint64_t size = 0;
  std::uint64_t extent = 0;
  if (!measure(vector.block, vector.stride, vector.count, size, extent) || size > UINT64_MAX - size_)
    return false;
  if (size == 0) return true;

  const bool gapless = vector.count == 1 || vector.stride == vector.block;
  if (size_ == 0 && gapless) {
    flat_ = vector.base;
  } else {
    if (size_ != 0 && is_flat()) vectors_[count_++] = {flat_, size_, size_, 1};
    vectors_[count_++] = gapless ? Vector{vector.base, size, size, 1} : vector;
  }
  size_ += size;
  return true;
}

void Buffer::copy(std::uint64_t position, std::byte* packed, std::size_t size, bool inward) const noexcept {
  for (const Vector* vector = vectors_.data(); size != 0; ++vector) {
    const program::Dimension row{vector->count, vector->stride};
    program::Shape shape;
    program::Shape::make_strided(vector->block, {&row, vector->count == 1 ? 0U : 1U}, shape);
    if (position >= shape.size) {
      position -= shape.size;
      continue;
    }
    const std::uint64_t length = std::min<std::uint64_t>(size, shape.size - position);
    const program::Shape flat = program::Shape::contiguous(length);
    const program::Place own{vector->base, shape, position};
    const program::Place other{packed, flat};
    program::copy(inward ? own : other, inward ? other : own, length);
    packed += length;
    size -= length;
    position = 0;
  }
}

}  // namespace weft::courier
