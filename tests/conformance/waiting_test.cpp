// Sleeping on a queue's descriptor, and waiting for a word.
#include "tests/conformance/site.hpp"
#include "tests/support/readable.hpp"

namespace weft::test {
namespace {

class Waiting : public Conformance {
 protected:
  // `low` is less than `high` as a T, but not as the other types of its width.
  template <Word T>
  void expect_compares_as(T low, T high) {
    using enum Compare;
    poke<T>(subject.memory, 8, low);
    const auto wait = [&](Compare compare, T value, std::chrono::nanoseconds timeout) {
      return queue.wait_until<decltype(value)>(region, 8, compare, value, timeout);
    };
    for (const Compare compare : {not_equal, less, less_equal}) EXPECT_OK(wait(compare, high, patience));
    for (const Compare compare : {equal, less_equal, greater_equal}) EXPECT_OK(wait(compare, low, 0ns));
    for (const Compare compare : {equal, greater, greater_equal})
      EXPECT_ERROR(wait(compare, high, 1ms), timed_out);
    for (const Compare compare : {not_equal, less, greater}) EXPECT_ERROR(wait(compare, low, 0ns), timed_out);
  }

  Subject subject = site.subject(8_MiB);
  const Region& region = subject.region;
  Counts counts{subject};
};

TEST_F(Waiting, PollLoopSeesEveryCompletion) {
  Buffer large(6_MiB, 1);
  std::array<Completion, 3> completions;
  const int fd = queue.arm();
  ASSERT_GE(fd, 0);
  for (int round = 0; round < 5; ++round) {
    ASSERT_OK(queue.prepare(Operation::put(region, 8, large.bytes())));
    for (int count = 0; count < 20; ++count) {
      Operation add = counts.increment();
      ASSERT_OK(queue.prepare(count % 8 == 7 ? add.fenced() : add));
    }
    queue.submit();
    for (std::size_t left = 21; left > 0; left -= queue.reap(completions)) {
      ASSERT_EQ(queue.arm(), fd);
      // Well under the queue's time-out, whose timer would hide a lost wake-up.
      ASSERT_TRUE(readable(fd, 20s)) << left << " left";
    }
  }
  EXPECT_EQ(counts.total(), 100U);
  EXPECT_TRUE(large.holds(subject.memory.subspan(8, 6_MiB)));
}

TEST_F(Waiting, IdleQueueLetsItsPollLoopSleep) {
  ASSERT_OK(queue.prepare(counts.increment()));
  queue.drain();
  EXPECT_TRUE(readable(queue.arm(), 20s));
  EXPECT_TRUE(eventually([&] {
    finish_all(queue);
    return !readable(queue.arm(), 20ms);
  }));
}

TEST_F(Waiting, WordIsComparedAsItsType) {
  expect_compares_as<std::uint64_t>(1, UINT64_MAX);
  expect_compares_as<std::uint32_t>(1, UINT32_MAX);
  expect_compares_as<std::int64_t>(-1, 1);
  expect_compares_as<std::int32_t>(-1, 1);
  expect_compares_as<double>(-2, -1);
  expect_compares_as<float>(-2, -1);
}

TEST_F(Waiting, WaitEndsWhenAnotherHolderWritesTheWord) {
  const Region reader = site.read_only(subject);
  const std::jthread echo([&] {
    Queue own = runtime.queue();
    for (std::uint64_t turn = 1; turn <= 20; ++turn) {
      ASSERT_OK(own.wait_until(reader, 0, Compare::equal, turn, patience));
      ASSERT_OK(own.store(region, 64, turn));
    }
  });
  for (std::uint64_t turn = 1; turn <= 20; ++turn) {
    ASSERT_OK(queue.store(region, 0, turn));
    ASSERT_OK(queue.wait_until(reader, 64, Compare::equal, turn, patience));
  }
}

TEST_F(Waiting, WaitAdvancesTheQueue) {
  Buffer large(6_MiB, 1);
  ASSERT_OK(queue.prepare(Operation::put(region, 8, large.bytes())));
  ASSERT_OK(queue.prepare(Operation::atomic(region, 0, Atomic::add, 1UL).fenced()));
  queue.submit();
  EXPECT_OK(queue.wait_until(subject.witness ? *subject.witness : region, 0, Compare::equal, 1UL, patience));
  EXPECT_EQ(finish_all(queue).size(), 2U);
}

TEST_F(Waiting, WaitThatTimesOutTellsWhatItSaw) {
  poke(subject.memory, 0, 41);
  std::uint64_t seen = 0;
  EXPECT_EQ(weft_wait_until(queue.handle(), region.handle(), 0, WEFT_U64, WEFT_EQUAL, 42, 1000, &seen),
            WEFT_ERROR_TIMED_OUT);
  EXPECT_EQ(seen, 41U);
}

TEST_F(Waiting, WaitForAWordThatCannotBeReadFails) {
  EXPECT_ERROR(queue.wait_until(region, 8_MiB, Compare::equal, 1UL), out_of_range);
  EXPECT_ERROR(queue.wait_until(region, 4, Compare::equal, 1UL), misaligned);
}

}  // namespace
}  // namespace weft::test
