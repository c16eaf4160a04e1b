#pragma once

#include <weft/c/layout.h>

#include <initializer_list>
#include <span>
#include <weft/error.hpp>
#include <weft/types.hpp>

namespace weft {

using Dimension = weft_dimension;
using Piece = weft_piece;

/// Which bytes of a region or a buffer a transfer touches, and in what order. Built once, used often;
/// it never changes, so threads may share it. Where blocks that are written overlap, any of them may win.
class Layout {
 public:
  /// Blocks of `block_size` bytes in up to 8 dimensions, the fastest first.
  static Layout strided(std::uint64_t block_size, std::span<const Dimension> dimensions) {
    weft_layout* handle = nullptr;
    detail::check(weft_layout_strided(block_size, dimensions.data(), dimensions.size(), &handle));
    return Layout(handle);
  }
  static Layout strided(std::uint64_t block_size, std::initializer_list<Dimension> dimensions) {
    return strided(block_size, std::span(dimensions.begin(), dimensions.size()));
  }

  /// The pieces, in the order given.
  static Layout pieces(std::span<const Piece> pieces) {
    weft_layout* handle = nullptr;
    detail::check(weft_layout_pieces(pieces.data(), pieces.size(), &handle));
    return Layout(handle);
  }
  static Layout pieces(std::initializer_list<Piece> list) {
    return pieces(std::span(list.begin(), list.size()));
  }

  /// One block: the region's side of a transfer that is strided only in the buffer.
  static Layout contiguous(std::uint64_t size) { return strided(size, std::span<const Dimension>()); }

  /// The bytes that it moves.
  std::uint64_t size() const noexcept { return weft_layout_size(handle()); }
  /// The offset just past its furthest byte.
  std::uint64_t extent() const noexcept { return weft_layout_extent(handle()); }

  const weft_layout* handle() const noexcept { return handle_.get(); }

 private:
  explicit Layout(weft_layout* handle) noexcept : handle_(handle) {}

  detail::Handle<weft_layout, weft_layout_destroy> handle_;
};

}  // namespace weft
