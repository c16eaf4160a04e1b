#include "transports/program/layout.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace weft::program {

Layout::Layout(std::uint64_t block, std::span<const Dimension> dimensions) {
  if (dimensions.size() > WEFT_MAX_DIMENSIONS) {
    base::fail(Errc::limit_exceeded, "a layout has at most {} dimensions, not {}; list its pieces instead",
               WEFT_MAX_DIMENSIONS, dimensions.size());
  }
  const auto empty = [](const Dimension& dimension) { return dimension.count == 0; };
  if (block == 0 || std::any_of(dimensions.begin(), dimensions.end(), empty)) return;
  if (!Shape::make_strided(block, dimensions, shape)) {
    base::fail(Errc::overflow, "the layout's counts times its strides, or its block size, overflow 64 bits");
  }

  // Merging keeps the size and the extent, so nothing below overflows.
  for (const Dimension& next : dimensions) {
    if (next.count == 1) continue;
    std::uint64_t span = 0;
    if (dimensions_.empty() && next.stride == block) {
      block *= next.count;
    } else if (!dimensions_.empty() &&
               !__builtin_mul_overflow(dimensions_.back().count, dimensions_.back().stride, &span) &&
               next.stride == span) {
      dimensions_.back().count *= next.count;
    } else {
      dimensions_.push_back(next);
    }
  }
  Shape::make_strided(block, dimensions_, shape);
}

Layout::Layout(std::span<const Piece> pieces) {
  if (pieces.size() > max_pieces) {
    base::fail(Errc::limit_exceeded, "a layout has at most {} pieces, not {}; split the transfer", max_pieces,
               pieces.size());
  }
  std::uint64_t position = 0;
  for (const Piece& piece : pieces) {
    if (piece.size == 0) continue;
    if (piece.size > UINT64_MAX - std::max(piece.offset, position)) {
      base::fail(Errc::overflow, "the piece of {} bytes at offset {} overflows 64 bits", piece.size,
                 piece.offset);
    }
    if (!pieces_.empty() && pieces_.back().offset + pieces_.back().size == piece.offset) {
      pieces_.back().size += piece.size;
    } else {
      pieces_.push_back(piece);
      positions_.push_back(position);
    }
    position += piece.size;
  }
  if (pieces_.empty() || (pieces_.size() == 1 && pieces_[0].offset == 0)) {
    shape = Shape::contiguous(position);
    return;
  }
  Shape::make_pieces(pieces_, shape);
  shape.positions = positions_;
}

}  // namespace weft::program
