// The benchmark's own checks and counters can tell right from wrong.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <numeric>
#include <weft/error.hpp>

#include "bench/harness/counters.hpp"
#include "bench/harness/race.hpp"
#include "bench/harness/statistics.hpp"

namespace weft::bench {
namespace {

class Race : public testing::Test {
 protected:
  static constexpr Work scatter{Work::Kind::put, {.block = 8, .count = 4, .stride = 16}};

  /// Scatters `blocks` blocks of `size` bytes, which is right for 4 of 8.
  Entry entry(const std::string& method, std::size_t blocks = 4, std::size_t size = 8) {
    return {scatter, "memory", method, [=, this](std::size_t times) {
              for (; times > 0; --times) {
                for (std::size_t i = 0; i < blocks; ++i) std::memcpy(&region[16 * i], &buffer[8 * i], size);
              }
              if (turns.back().empty()) turns.back() = method;
            }};
  }

  std::vector<Timing> run(const std::vector<std::vector<Entry>>& competitors) {
    return race(competitors, {region, buffer}, {.rounds = 3, .turn = {}}, [this] { turns.emplace_back(); });
  }

  std::vector<std::byte> region = std::vector<std::byte>(1024);
  std::vector<std::byte> buffer = std::vector<std::byte>(1024);
  std::vector<std::string> turns;
};

TEST_F(Race, CompetitorsTakeTurnsAndEachTurnIsChecked) {
  const auto timings = run({{entry("a")}, {entry("b")}});
  EXPECT_THAT(turns, testing::ElementsAre("a", "b", "b", "a", "a", "b"));
  ASSERT_EQ(timings.size(), 2U);
  EXPECT_EQ(timings[1].method, "b");
  EXPECT_EQ(timings[1].checks, 6U);
}

TEST_F(Race, RefusesAnEntryThatLeavesOutABlock) { EXPECT_THROW(run({{entry("short", 3)}}), Error); }

TEST_F(Race, RefusesAnEntryThatWritesIntoTheGaps) { EXPECT_THROW(run({{entry("wide", 4, 16)}}), Error); }

TEST_F(Race, RefusesAnEntryThatWritesPastTheEnd) { EXPECT_THROW(run({{entry("long", 5)}}), Error); }

TEST_F(Race, RefusesAWrongSettingEvenIfItWouldNotBeChosen) {
  EXPECT_THROW(run({{entry("right"), entry("long", 50)}}), Error);
}

TEST_F(Race, RefusesAnEntryThatReturnsBeforeItsBytesLand) {
  Entry late = entry("late");
  late.run = [land = late.run, in_flight = false](std::size_t times) mutable {
    if (std::exchange(in_flight, true)) land(times);
  };
  EXPECT_THROW(run({{late}}), Error);
}

TEST(Expectation, AChaseMustFollowEveryLink) {
  std::vector<std::byte> region(1024), buffer(1024);
  const Expectation expectation({Work::Kind::chase, {8, 8, 64}}, {region, buffer}, 1);
  std::uint64_t at = 0;
  for (int reads = 1; reads <= 8; ++reads) {
    std::memcpy(&at, &region.at(at), sizeof at);
    std::memcpy(buffer.data(), &at, sizeof at);
    EXPECT_EQ(expectation.met(), reads == 8);
  }
}

TEST(Distribution, PercentilesAreNearestRanks) {
  std::vector<double> figures(1000);
  std::iota(figures.rbegin(), figures.rend(), 1);
  const Distribution thousand(figures);
  EXPECT_EQ(thousand.percentile(0), 1);
  EXPECT_EQ(thousand.median(), 500);
  EXPECT_EQ(thousand.percentile(99.9), 999);
  EXPECT_EQ(thousand.percentile(100), 1000);
  EXPECT_EQ(Distribution({12, 8, 10}).spread(), 0.4);
}

TEST(Counters, CountEveryWayToAllocate) {
  EXPECT_EQ(count_allocations([] {}), 0U);
  EXPECT_EQ(count_allocations([] {
              std::free(opaque(std::malloc(8)));
              std::free(opaque(std::calloc(1, 8)));
              std::free(opaque(std::aligned_alloc(64, 64)));
              std::free(opaque(strdup(opaque("inside the C library"))));
            }),
            4U);
}

TEST(Counters, CountSystemCallsAndLetThemThrough) {
  EXPECT_EQ(count_system_calls([] {}), 0U);
  long answers[3] = {};
  EXPECT_EQ(count_system_calls([&] {
              for (long& answer : answers) answer = syscall(SYS_getpid);
            }),
            3U);
  EXPECT_THAT(answers, testing::Each(getpid()));
}

}  // namespace
}  // namespace weft::bench
