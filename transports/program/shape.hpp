// Where the bytes of one side of a transfer lie, and the copy between two such sides.
#pragma once

#include <weft/c/layout.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "transports/program/kernels.hpp"

namespace weft::program {

using Dimension = weft_dimension;
using Piece = weft_piece;

/// A view of a layout: strided blocks, or a list of pieces. Its bytes are numbered in the order that they
/// move, and that number is a *position*. No count and no piece is empty.
struct Shape {
  std::uint64_t size = 0;    ///< the bytes that it moves
  std::uint64_t extent = 0;  ///< the offset just past the furthest
  std::uint64_t block = 0;   ///< of pieces, their mean size
  Kernel kernel = nullptr;   ///< for `block`, if there are dimensions
  std::span<const Dimension> dimensions{};
  std::span<const Piece> pieces{};
  std::span<const std::uint64_t> positions{};  ///< of the pieces; needed only to start past the first

  static constexpr Shape contiguous(std::uint64_t size) noexcept { return {size, size, size}; }

  /// Each is false if the size or the extent overflows, or if something in the shape is empty.
  static bool make_strided(std::uint64_t block, std::span<const Dimension> dimensions, Shape& shape) noexcept;
  static bool make_pieces(std::span<const Piece> pieces, Shape& shape) noexcept;

  bool is_contiguous() const noexcept { return dimensions.empty() && pieces.empty(); }
};

/// Walks a shape from any position. Past the end its answers mean nothing.
class Cursor {
 public:
  Cursor(const Shape& shape, std::uint64_t position) noexcept;

  std::uint64_t offset() const noexcept { return start_ + used_; }
  /// The bytes that follow `offset()` without a gap.
  std::uint64_t run() const noexcept { return block_ - used_; }
  /// The whole blocks from here to the end of the fastest dimension, if there is one.
  std::uint64_t row() const noexcept {
    return used_ != 0 || shape_.dimensions.empty() ? 0 : shape_.dimensions[0].count - index_[0];
  }

  /// By at most `run()`.
  void skip_bytes(std::uint64_t bytes) noexcept {
    used_ += bytes;
    if (used_ == block_) next_block();
  }
  /// By at least one and at most `row()`.
  void skip_blocks(std::uint64_t blocks) noexcept {
    index_[0] += blocks - 1;
    start_ += (blocks - 1) * shape_.dimensions[0].stride;
    next_block();
  }

 private:
  void next_block() noexcept;
  void enter_piece() noexcept;

  const Shape& shape_;
  std::uint64_t start_ = 0;  // of the present block
  std::uint64_t block_;
  std::uint64_t used_ = 0;
  std::array<std::uint64_t, WEFT_MAX_DIMENSIONS> index_{};  // of pieces, the first is the piece's
};

/// A position in a shape that is laid over memory.
struct Place {
  std::byte* base;
  const Shape& shape;
  std::uint64_t position = 0;
};

/// Copies `length` bytes, which both shapes must have left.
void copy(const Place& to, const Place& from, std::uint64_t length) noexcept;

}  // namespace weft::program
