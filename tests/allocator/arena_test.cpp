#include "allocator/arena.hpp"

#include <thread>
#include <weft/types.hpp>

#include "tests/allocator/model.hpp"
#include "tests/base/refusal.hpp"

namespace weft::allocator {
namespace {

using test::refuses;

TEST(Arena, BlocksNeverOverlapAndAreRefusedOnlyWhenNoGapHoldsThem) {
  constexpr std::uint64_t size_bytes = 100'003;
  for (unsigned seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Arena arena(size_bytes);
    test::Occupancy model;
    std::vector<std::uint64_t> live;
    for (int step = 0; step < 4000; ++step) {
      if (!live.empty() && random() % 5 < 2) {
        const std::uint64_t offset = test::draw(random, live);
        arena.free(offset);
        model.remove(offset);
        continue;
      }
      const std::uint64_t size = test::any_size(random, 14);
      const std::uint64_t alignment = std::uint64_t{1} << random() % 13;
      if (!model.has_room(size_bytes, size, alignment)) {
        ASSERT_THAT([&] { arena.allocate(size, alignment); }, refuses(Errc::out_of_memory));
        continue;
      }
      const std::uint64_t offset = live.emplace_back(arena.allocate(size, alignment));
      ASSERT_EQ(offset % alignment, 0U);
      ASSERT_LE(offset + size, size_bytes);
      ASSERT_TRUE(model.add(offset, size));
    }
    for (const std::uint64_t offset : live) arena.free(offset);
    EXPECT_EQ(arena.used_bytes(), 0U);
    EXPECT_EQ(arena.allocate(size_bytes, 8), 0U) << "the free ranges did not coalesce";
  }
}

TEST(Arena, ADoubleOrForeignFreeIsRefusedAndChangesNothing) {
  Arena arena(4096);
  const std::uint64_t kept = arena.allocate(100, 8);
  const std::uint64_t freed = arena.allocate(100, 8);
  arena.free(freed);
  for (const std::uint64_t offset : {freed, kept + 8, std::uint64_t{4096}, UINT64_MAX}) {
    EXPECT_THAT([&] { arena.free(offset); }, refuses(Errc::invalid_argument, std::to_string(offset)));
  }
  EXPECT_EQ(arena.used_bytes(), 100U);
}

TEST(Arena, ExtremeSizesAndAlignmentsDoNotWrapAround) {
  constexpr std::uint64_t half = std::uint64_t{1} << 63;
  Arena arena(UINT64_MAX);
  EXPECT_EQ(arena.allocate(0, half), 0U);
  EXPECT_THAT([&] { arena.allocate(UINT64_MAX, 1); }, refuses(Errc::out_of_memory, "in one piece"));
  EXPECT_EQ(arena.allocate(1, half), half);
  EXPECT_THAT([&] { arena.allocate(1, half); }, refuses(Errc::out_of_memory));
  EXPECT_THAT([&] { arena.allocate(1, 24); }, refuses(Errc::invalid_argument, "power of two"));
}

TEST(Arena, ThreadsGetDistinctBlocks) {
  Arena arena(1_MiB);
  std::vector<std::vector<std::uint64_t>> taken(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(taken.size());
    for (auto& mine : taken) {
      threads.emplace_back([&] {
        for (int i = 0; i < 2000; ++i) {
          arena.free(arena.allocate(64, 64));
          mine.push_back(arena.allocate(64, 8));
        }
      });
    }
  }
  test::Occupancy model;
  for (const auto& theirs : taken) {
    for (const std::uint64_t offset : theirs) ASSERT_TRUE(model.add(offset, 64));
  }
}

}  // namespace
}  // namespace weft::allocator
