#include "transports/program/shape.hpp"

#include <algorithm>
#include <cstring>

namespace weft::program {

bool Shape::make_strided(std::uint64_t block, std::span<const Dimension> dimensions, Shape& shape) noexcept {
  shape = contiguous(block);
  for (const Dimension& dimension : dimensions) {
    std::uint64_t span = 0;
    if (dimension.count == 0 || __builtin_mul_overflow(dimension.count - 1, dimension.stride, &span) ||
        __builtin_add_overflow(shape.extent, span, &shape.extent) ||
        __builtin_mul_overflow(shape.size, dimension.count, &shape.size)) {
      return false;
    }
  }
  shape.dimensions = dimensions;
  shape.kernel = choose_kernel(block);
  return block != 0;
}

bool Shape::make_pieces(std::span<const Piece> pieces, Shape& shape) noexcept {
  shape = {.pieces = pieces};
  for (const Piece& piece : pieces) {
    std::uint64_t end = 0;
    if (piece.size == 0 || __builtin_add_overflow(piece.offset, piece.size, &end) ||
        __builtin_add_overflow(shape.size, piece.size, &shape.size)) {
      return false;
    }
    shape.extent = std::max(shape.extent, end);
  }
  if (pieces.empty()) return false;
  shape.block = shape.size / pieces.size();
  return true;
}

Cursor::Cursor(const Shape& shape, std::uint64_t position) noexcept : shape_(shape), block_(shape.block) {
  if (!shape.pieces.empty()) {
    if (position != 0) {
      const auto after = std::upper_bound(shape.positions.begin(), shape.positions.end(), position);
      index_[0] = static_cast<std::uint64_t>(after - shape.positions.begin()) - 1;
      used_ = position - shape.positions[index_[0]];
    }
    enter_piece();
  } else if (position < block_) {
    used_ = position;
  } else if (block_ != 0) {
    used_ = position % block_;
    std::uint64_t blocks = position / block_;
    for (std::size_t d = 0; d < shape.dimensions.size(); ++d) {
      index_[d] = blocks % shape.dimensions[d].count;
      blocks /= shape.dimensions[d].count;
      start_ += index_[d] * shape.dimensions[d].stride;
    }
  }
}

void Cursor::enter_piece() noexcept {
  start_ = shape_.pieces[index_[0]].offset;
  block_ = shape_.pieces[index_[0]].size;
}

void Cursor::next_block() noexcept {
  used_ = 0;
  if (!shape_.pieces.empty()) {
    if (++index_[0] < shape_.pieces.size()) enter_piece();
    return;
  }
  for (std::size_t d = 0; d < shape_.dimensions.size(); ++d) {
    const Dimension& dimension = shape_.dimensions[d];
    if (++index_[d] < dimension.count) {
      start_ += dimension.stride;
      return;
    }
    start_ -= (dimension.count - 1) * dimension.stride;
    index_[d] = 0;
  }
}

namespace {

// How one side can supply or take blocks of a given size: from a row of its own, or cut from a longer run.
class Row {
 public:
  Row(Cursor& cursor, const Shape& shape, std::uint64_t block) noexcept
      : cursor_(cursor), own_(cursor.run() == block && cursor.row() != 0) {
    bytes_ = own_ ? cursor.row() * block : cursor.run();
    stride_ = own_ ? shape.dimensions[0].stride : block;
    kernel_ = own_ ? shape.kernel : nullptr;
  }

  std::uint64_t bytes() const noexcept { return bytes_; }
  std::uint64_t stride() const noexcept { return stride_; }
  Kernel kernel() const noexcept { return kernel_; }

  void skip(std::uint64_t count, std::uint64_t block) noexcept {
    own_ ? cursor_.skip_blocks(count) : cursor_.skip_bytes(count * block);
  }

 private:
  Cursor& cursor_;
  bool own_;
  std::uint64_t bytes_;
  std::uint64_t stride_;
  Kernel kernel_;
};

void copy_in_rows(const Place& to, const Place& from, std::uint64_t length) noexcept {
  Cursor writer(to.shape, to.position);
  Cursor reader(from.shape, from.position);
  while (length != 0) {
    const std::uint64_t block = std::min({writer.run(), reader.run(), length});
    Row written(writer, to.shape, block);
    Row read(reader, from.shape, block);
    std::byte* const target = to.base + writer.offset();
    const std::byte* const source = from.base + reader.offset();

    std::uint64_t count = 1;
    if (const Kernel kernel = written.kernel() != nullptr ? written.kernel() : read.kernel()) {
      count = std::min({written.bytes(), read.bytes(), length}) / block;
      kernel(target, written.stride(), source, read.stride(), block, count);
    } else {
      std::memcpy(target, source, block);
    }
    written.skip(count, block);
    read.skip(count, block);
    length -= count * block;
  }
}

bool is_one_whole_row(const Place& place, std::uint64_t length) noexcept {
  return place.shape.dimensions.size() == 1 && place.shape.size == length;
}

}  // namespace

void copy(const Place& to, const Place& from, std::uint64_t length) noexcept {
  if (length == 0) return;
  const Shape& target = to.shape;
  const Shape& source = from.shape;
  if (target.is_contiguous() && source.is_contiguous()) {
    std::memcpy(to.base + to.position, from.base + from.position, length);
  } else if (source.is_contiguous() && is_one_whole_row(to, length)) {
    const Dimension& row = target.dimensions[0];
    target.kernel(to.base, row.stride, from.base + from.position, target.block, target.block, row.count);
  } else if (target.is_contiguous() && is_one_whole_row(from, length)) {
    const Dimension& row = source.dimensions[0];
    source.kernel(to.base + to.position, source.block, from.base, row.stride, source.block, row.count);
  } else {
    copy_in_rows(to, from, length);
  }
}

}  // namespace weft::program
