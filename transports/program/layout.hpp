// A layout as the user built it, normalised.
#pragma once

#include <vector>

#include "transports/program/shape.hpp"

/// The handle of the C interface, which the data path reads directly.
struct weft_layout {
  weft::program::Shape shape;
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
  std::vector<Dimension> dimensions_;
  std::vector<Piece> pieces_;
  std::vector<std::uint64_t> positions_;
};

}  // namespace weft::program
