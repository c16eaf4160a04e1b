#include "transports/program/layout.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <random>
#include <weft/error.hpp>

namespace weft::program {
namespace {

using Dimensions = std::vector<Dimension>;
using Bytes = std::vector<std::byte>;

Bytes noise(std::size_t size, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

TEST(Layout, BlocksThatTouchBecomeOne) {
  const Layout layout(8, Dimensions{{4, 8}, {1, 999}, {3, 32}});
  EXPECT_TRUE(layout.shape.is_contiguous());
  EXPECT_EQ(layout.shape.block, 96U);
}

TEST(Layout, RowsThatContinueOneAnotherBecomeOneDimension) {
  const Layout layout(8, Dimensions{{4, 64}, {5, 256}, {2, 4096}});
  ASSERT_EQ(layout.shape.dimensions.size(), 2U);
  EXPECT_EQ(layout.shape.dimensions[0].count, 20U);
  EXPECT_EQ(layout.shape.size, 320U);
  EXPECT_EQ(layout.shape.extent, 4096U + 19 * 64 + 8);
}

TEST(Layout, PiecesThatTouchBecomeOneAndEmptyOnesGo) {
  const Layout layout(std::vector<Piece>{{10, 5}, {99, 0}, {15, 5}, {0, 4}});
  ASSERT_EQ(layout.shape.pieces.size(), 2U);
  EXPECT_EQ(layout.shape.pieces[0].size, 10U);
  EXPECT_EQ(layout.shape.extent, 20U);
}

TEST(Layout, ARowIsWhatALayoutOfOneDimensionIs) {
  for (const auto& [count, stride] : Dimensions{{1, 99}, {5, 8}, {5, 24}, {5, 4}}) {
    const RowLayout row(8, count, stride);
    const Layout layout(8, Dimensions{{count, stride}});
    for (const auto shape : {&weft_layout::shape, &weft_layout::ascending, &weft_layout::origins}) {
      const auto facts = [](const Shape& of) {
        return std::tuple(of.size, of.extent, of.block, of.dimensions.size());
      };
      EXPECT_EQ(facts(row.*shape), facts(layout.*shape)) << count << " blocks, " << stride << " apart";
    }
  }
  EXPECT_THROW(RowLayout(8, 3, UINT64_MAX / 2), Error);
}

TEST(Layout, ACopyCanBeCutAnywhere) {
  const Layout strided(6, Dimensions{{5, 10}, {3, 64}, {2, 300}});
  const Layout listed(std::vector<Piece>{{400, 7}, {0, 100}, {200, 1}, {120, 72}});
  ASSERT_EQ(strided.shape.size, listed.shape.size);
  const std::uint64_t size = strided.shape.size;
  Bytes source = noise(512, 1);

  for (const auto& [to, from] : {std::pair{&strided, &listed}, std::pair{&listed, &strided}}) {
    Bytes whole(512);
    copy({whole.data(), to->shape}, {source.data(), from->shape}, size);
    for (std::uint64_t cut = 0; cut < size; ++cut) {
      Bytes halves(512);
      copy({halves.data(), to->shape, cut}, {source.data(), from->shape, cut}, size - cut);
      copy({halves.data(), to->shape}, {source.data(), from->shape}, cut);
      ASSERT_EQ(halves, whole) << "cut at " << cut;
    }
  }
}

void check_kernel(std::uint64_t block, std::uint64_t to_stride, std::uint64_t from_stride) {
  const std::uint64_t count = block <= 8 ? 331 : 43;  // several of the widest vectors, and a rest
  // Exactly as long as the blocks need, so that AddressSanitizer sees a move that is too wide.
  const Bytes source = noise((count - 1) * from_stride + block, block);
  Bytes target((count - 1) * to_stride + block);
  Bytes expected = target;
  for (std::uint64_t i = 0; i < count; ++i)
    std::copy_n(&source[i * from_stride], block, &expected[i * to_stride]);

  choose_kernel(block)(target.data(), to_stride, source.data(), from_stride, block, count);
  ASSERT_EQ(target, expected) << "blocks of " << block << ", strides " << to_stride << " and " << from_stride;
}

TEST(Kernels, EveryInstructionSetMovesExactlyTheBlocks) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (std::uint64_t block = 1; block <= 520; ++block) {
      check_kernel(block, block, block + 3);
      check_kernel(block, block, 2 * block);
      check_kernel(block, block + 5, block);
      check_kernel(block, 2 * block + 1, block + 7);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace weft::program
