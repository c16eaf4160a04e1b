// What each of two ranks does with one window, be they processes or hosts.
#pragma once

#include "tests/support/checks.hpp"

namespace weft::test {

/// Each sends the other data by a put and by stores, and both count to the same total.
inline void exchange_and_count(const Window& window, std::uint64_t adds) {
  constexpr std::uint64_t counter = 0;
  constexpr std::uint64_t block = 20'000;
  const auto flag_of = [](unsigned rank) { return 128 + rank * 64; };
  const auto data_of = [](unsigned rank) { return 4096 + rank * 64_KiB; };
  const unsigned self = window.rank;
  const unsigned other = 1 - self;

  const Runtime runtime = Runtime::open({.timeout = 5 * patience});
  const Region region = runtime.map(window);
  EXPECT_EQ(region.coherent(), window.coherent);
  Queue queue = runtime.queue();
  const auto meet = [&](std::uint64_t stage) {
    EXPECT_OK(queue.put(region, flag_of(self), bytes_of(stage)));
    EXPECT_OK(queue.wait_until(region, flag_of(other), Compare::greater_equal, stage, 5 * patience));
  };

  ASSERT_OK(queue.put(region, data_of(self), noise(block, self)));
  fill(memory_of(region).subspan(data_of(self) + block, block), 2 + self);
  ASSERT_OK(region.publish(data_of(self) + block, block));
  meet(1);
  Bytes got(block);
  ASSERT_OK(queue.get(region, data_of(other), got));
  EXPECT_TRUE(same_bytes(got, noise(block, other)));
  ASSERT_OK(region.refresh(data_of(other) + block, block));
  EXPECT_TRUE(same_bytes(memory_of(region).subspan(data_of(other) + block, block), noise(block, 2 + other)));

  // The ranks meet after each hundred, so that their adds interleave however different their speeds are.
  std::uint64_t stage = 2;
  for (std::uint64_t done = 0, previous = 0; done < adds; ++done) {
    if (done % 100 == 0) meet(stage++);
    ASSERT_OK(queue.fetch_add(region, counter, 1, previous));
  }
  meet(stage);
  std::uint64_t total = 0;
  ASSERT_OK(queue.load(region, counter, total));
  EXPECT_EQ(total, 2 * adds);
}

}  // namespace weft::test
