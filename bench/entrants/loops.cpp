#include "bench/entrants/loops.hpp"

#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace weft::bench {
namespace {

template <std::size_t Block, std::size_t Count, std::size_t ToStep, std::size_t FromStep>
void copy_blocks(std::byte* __restrict to, const std::byte* __restrict from) {
  // For a long block of known size GCC emits a string instruction, which the C library's memcpy beats.
  const std::size_t size = Block > 128 ? opaque(Block) : Block;
  for (std::size_t i = 0; i < Count; ++i) std::memcpy(to + i * ToStep, from + i * FromStep, size);
}

template <Shape S>
constexpr std::pair<Shape, Loops> compiled{
    S, {copy_blocks<S.block, S.count, S.stride, S.block>, copy_blocks<S.block, S.count, S.block, S.stride>}};

template <std::size_t... Index>
constexpr auto compile_all(std::index_sequence<Index...>) {
  return std::array{compiled<column>, compiled<swept_shape(swept_blocks[Index])>...};
}

}  // namespace

Loops loops_for(const Shape& shape) {
  static constexpr auto all = compile_all(std::make_index_sequence<swept_blocks.size()>());
  for (const auto& [known, loops] : all) {
    if (known == shape) return loops;
  }
  base::fail(Errc::unsupported, "no loop is compiled for {} blocks of {} bytes; add the shape to loops.cpp",
             shape.count, shape.block);
}

}  // namespace weft::bench
