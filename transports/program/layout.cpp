#include "transports/program/layout.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace weft::program {
namespace {

// The indices of the items by rising key. None if that is their own order.
template <class T>
std::vector<std::size_t> order_of(const std::vector<T>& items, std::uint64_t T::*key) {
  if (std::is_sorted(items.begin(), items.end(), [&](const T& a, const T& b) { return a.*key < b.*key; }))
    return {};
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](std::size_t a, std::size_t b) { return items[a].*key < items[b].*key; });
  return order;
}

[[noreturn]] void fail_overflow() {
  base::fail(Errc::overflow, "the layout's counts times its strides, or its block size, overflow 64 bits");
}

}  // namespace

Layout::Layout(std::uint64_t block, std::span<const Dimension> dimensions) {
  if (dimensions.size() > WEFT_MAX_DIMENSIONS) {
    base::fail(Errc::limit_exceeded, "a layout has at most {} dimensions, not {}; list its pieces instead",
               WEFT_MAX_DIMENSIONS, dimensions.size());
  }
  const auto empty = [](const Dimension& dimension) { return dimension.count == 0; };
  if (block == 0 || std::any_of(dimensions.begin(), dimensions.end(), empty)) return;
  if (!Shape::make_strided(block, dimensions, shape)) fail_overflow();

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
  sort_dimensions();
}

void Layout::sort_dimensions() {
  ascending = shape;
  origins = Shape::contiguous(shape.size);
  const std::vector<std::size_t> order = order_of(dimensions_, &Dimension::stride);
  if (order.empty()) return;
  std::vector<Dimension> packed = dimensions_;
  std::uint64_t stride = shape.block;
  for (Dimension& dimension : packed) dimension.stride = std::exchange(stride, stride * dimension.count);
  for (const auto* source : {&dimensions_, &packed}) {
    for (const std::size_t index : order) sorted_dimensions_.push_back((*source)[index]);
  }
  Shape::make_strided(shape.block, std::span(sorted_dimensions_).first(order.size()), ascending);
  Shape::make_strided(shape.block, std::span(sorted_dimensions_).last(order.size()), origins);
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
    shape = ascending = origins = Shape::contiguous(position);
    return;
  }
  Shape::make_pieces(pieces_, shape);
  shape.positions = positions_;
  sort_pieces();
}

void Layout::sort_pieces() {
  ascending = shape;
  origins = Shape::contiguous(shape.size);
  const std::vector<std::size_t> order = order_of(pieces_, &Piece::offset);
  if (order.empty()) return;
  sorted_pieces_.resize(2 * order.size());
  for (std::uint64_t rank = 0, position = 0; const std::size_t index : order) {
    sorted_pieces_[rank] = pieces_[index];
    sorted_pieces_[order.size() + rank++] = {positions_[index], pieces_[index].size};
    sorted_positions_.push_back(std::exchange(position, position + pieces_[index].size));
  }
  Shape::make_pieces(std::span(sorted_pieces_).first(order.size()), ascending);
  Shape::make_pieces(std::span(sorted_pieces_).last(order.size()), origins);
  ascending.positions = origins.positions = sorted_positions_;
}

RowLayout::RowLayout(std::uint64_t block, std::uint64_t count, std::uint64_t stride) : row_{count, stride} {
  if (!Shape::make_strided(block, {&row_, 1}, shape)) fail_overflow();
  origins = Shape::contiguous(shape.size);
  if (count == 1 || stride == block) shape = origins;
  ascending = shape;
}

}  // namespace weft::program
