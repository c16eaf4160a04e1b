// A layout as the user built it, normalised.
#pragma once

#include <vector>

#include "transports/program/shape.hpp"

/// The handle of the C interface, which the data path reads directly.
struct weft_layout {
  weft::program::Shape shape;
  /// The same blocks in the order of their offsets, as far as they do not interleave, for a block device.
  weft::program::Shape ascending;
  /// Where each of those lies when the blocks are packed in `shape`'s order.
  weft::program::Shape origins;
};

namespace weft::program {

/// Owns what its shape refers to. The constructors throw weft::Error.
class Layout : public weft_layout {
 public:
  static constexpr std::size_t max_pieces = std::size_t{1} << 24;

  Layout(std::uint64_t block, std::span<const Dimension> dimensions);
  explicit Layout(std::span<const Piece> pieces);
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;

 private:
  void sort_dimensions();
  void sort_pieces();

  std::vector<Dimension> dimensions_;
  std::vector<Piece> pieces_;
  std::vector<std::uint64_t> positions_;
  // Empty if the layout ascends as it is. The origins follow the ascending ones.
  std::vector<Dimension> sorted_dimensions_;
  std::vector<Piece> sorted_pieces_;
  std::vector<std::uint64_t> sorted_positions_;
};

/// A layout of one dimension, cheap enough to build for a single operation: it allocates nothing.
class RowLayout : public weft_layout {
 public:
  /// Neither `block` nor `count` is zero. Throws Errc::overflow.
  RowLayout(std::uint64_t block, std::uint64_t count, std::uint64_t stride);
  RowLayout(const RowLayout&) = delete;
  RowLayout& operator=(const RowLayout&) = delete;

 private:
  Dimension row_;
};

}  // namespace weft::program
