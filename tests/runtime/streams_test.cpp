#include "runtime/paging/streams.hpp"

#include <gtest/gtest.h>

#include <random>

namespace weft::paging {
namespace {

const int area = 0, other_area = 0;

TEST(Streams, TheThirdFaultAtOneStrideStartsOneWhateverComesBetween) {
  Streams streams(64);
  for (std::int64_t step = 0; step < 3; ++step) {
    const Stream* const up = streams.follow(&area, 1000 + 3 * step);
    const Stream* const down = streams.follow(&area, 1100 - 7 * step);
    EXPECT_EQ(streams.follow(&other_area, 1001 + step * step * 50), nullptr);
    ASSERT_EQ(up != nullptr && down != nullptr, step == 2);
    if (step == 2) {
      EXPECT_EQ(std::pair(up->stride, down->stride), std::pair(3L, -7L));
    }
  }
}

TEST(Streams, AWindowGrowsWithEachHitUpToItsLimit) {
  Streams streams(64);
  Stream* stream = nullptr;
  for (std::int64_t page = 0; page < 3; ++page) stream = streams.follow(&area, page);
  for (const std::size_t window : {4, 16, 64, 64}) {
    ASSERT_NE(stream, nullptr);
    EXPECT_EQ(stream->window, window);
    stream->next += static_cast<std::int64_t>(window);
    stream = streams.follow(&area, stream->next);
  }
  streams.forget(&area);
  EXPECT_EQ(streams.follow(&area, 151), nullptr);
}

TEST(Streams, RandomFaultsMakeAlmostNone) {
  Streams streams(64);
  std::mt19937_64 random(1);
  int found = 0;
  for (int fault = 0; fault < 10'000; ++fault)
    found += streams.follow(&area, static_cast<std::int64_t>(random() % 65'536)) != nullptr ? 1 : 0;
  EXPECT_LT(found, 50);
}

}  // namespace
}  // namespace weft::paging
