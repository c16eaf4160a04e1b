// The parts of the verbs path that need no adapter.
#include "transports/verbs/staging.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "transports/verbs/costs.hpp"

namespace weft::verbs {
namespace {

TEST(Staging, PiecesNeverOverlapOrWrapAndAnEmptyRingHasRoomForAny) {
  struct Piece {
    std::span<std::byte> bytes;
    std::uint64_t mark;
  };
  std::vector<std::byte> memory(Staging::bytes);
  Staging staging(memory.data());
  std::deque<Piece> taken;
  std::mt19937_64 random(1);
  for (int step = 0; step < 20'000; ++step) {
    const std::size_t size = 1 + random() % (Staging::max_piece_bytes >> random() % 12);
    std::byte* const start = staging.take(size);
    if (start != nullptr) {
      ASSERT_LE(start + size, memory.data() + memory.size());
      for (const Piece& other : taken)
        ASSERT_TRUE(start + size <= other.bytes.data() || start >= other.bytes.data() + other.bytes.size());
      taken.push_back({{start, size}, staging.mark()});
      continue;
    }
    ASSERT_FALSE(taken.empty());
    for (std::size_t count = 1 + random() % taken.size(); count != 0; --count, taken.pop_front())
      staging.give_up_to(taken.front().mark);
  }
}

TEST(Costs, ByDefaultManySmallBlocksGoAsAProgramAndFewOrLargeOnesAsAList) {
  const Costs costs({});
  EXPECT_TRUE(costs.prefers_list(16, 16 * 8));
  EXPECT_FALSE(costs.prefers_list(32, 32 * 8));
  EXPECT_FALSE(costs.prefers_list(1024, 1024 * 256));
  EXPECT_TRUE(costs.prefers_list(1024, 1024 * 512));
  EXPECT_FALSE(costs.prefers_registering(256 << 10));
  EXPECT_TRUE(costs.prefers_registering(512 << 10));
}

TEST(Costs, WhereRegisteringIsSlowerThanCopyingNothingIsRegistered) {
  EXPECT_FALSE(Costs({.registration_bytes_per_s = 1 << 30}).prefers_registering(UINT64_MAX));
}

}  // namespace
}  // namespace weft::verbs
