// Heaps that grow by the leases of a real service.
#include <algorithm>
#include <weft/weft.hpp>

#include "tests/allocator/model.hpp"
#include "tests/base/refusal.hpp"
#include "tests/support/fabric.hpp"

namespace weft {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class HeapOnLeases : public testing::Test {
 protected:
  static test::Environment two_pools(test::Fabric& fabric) {
    fabric.add_agent({.memory = "16M", .pool = "near"});
    fabric.add_agent({.memory = "128M", .pool = "far"});
    return fabric.environment();
  }

  /// To within a huge page.
  std::uint64_t room_in(const std::string& pool) const {
    for (std::uint64_t size = pool == "near" ? 16_MiB : 128_MiB;; size -= 2_MiB) {
      try {
        return size == 0 ? 0 : runtime.acquire({.size = size, .pool = pool}).size();
      } catch (const Error& error) {
        if (error.code() != Errc::pool_full) throw;
      }
    }
  }

  test::Fabric fabric{{.environment = {{"WEFT_TIMEOUT", "2s"}}}};
  const test::ScopedEnvironment variables{two_pools(fabric)};
  const Runtime runtime = Runtime::open();
};

TEST_F(HeapOnLeases, GrowthFindsItsNextLeaseReady) {
  Heap heap(runtime, {.pool = "far"});
  EXPECT_EQ(heap.stats().size, 0U);
  while (heap.stats().used < 32_MiB) {
    *static_cast<char*>(heap.allocate(64_KiB)) = 1;
    // As a program would, that does some work between allocations.
    ASSERT_TRUE(test::eventually([&] { return heap.stats().size - heap.stats().used >= 128_KiB; }));
  }
  EXPECT_EQ(heap.stats().stalls, 1U);
  EXPECT_LE(heap.stats().peak_size, 32_MiB + 8_MiB);
}

TEST_F(HeapOnLeases, ASteadyStateNeedsNoServiceAndAnOutageLosesNothing) {
  Heap heap(runtime, {.pool = "far"});
  std::mt19937_64 random(1);
  std::vector<void*> live(1000);
  const auto churn = [&] {
    for (int step = 0; step < 200'000; ++step)
      heap.free(std::exchange(live[random() % live.size()], heap.allocate(test::any_size(random, 16))));
  };
  churn();
  const int* kept = new (heap.allocate(sizeof(int))) int(42);
  fabric.service().kill();
  churn();
  EXPECT_THAT([&] { return heap.allocate(64_MiB); }, ThrowsMessage<std::bad_alloc>(HasSubstr(fabric.url())));
  churn();
  fabric.service().restart();
  EXPECT_TRUE(test::eventually([&] { return weft_malloc(heap.handle(), 64_MiB) != nullptr; }));
  EXPECT_EQ(*kept, 42);
}

TEST_F(HeapOnLeases, EmptyLeasesGoBackUnasked) {
  Heap heap(runtime, {.pool = "far"});
  std::vector<void*> blocks(64);
  for (void*& block : blocks) block = heap.allocate(1_MiB);
  EXPECT_LE(room_in("far"), 64_MiB);
  for (void* block : blocks) heap.free(block);
  EXPECT_TRUE(test::eventually([&] { return heap.stats().size <= 2_MiB; })) << heap.stats().size;
  EXPECT_TRUE(test::eventually([&] { return room_in("far") >= 126_MiB; }));
}

TEST_F(HeapOnLeases, PoolsAreFilledInTheirOrder) {
  Heap heap(runtime, {.places = {{.pool = "near"}, {.pool = "far"}}});
  for (int i = 0; i < 8; ++i) std::ignore = heap.allocate(1_MiB);
  EXPECT_EQ(room_in("far"), 128_MiB);
  for (int i = 8; i < 144; ++i) std::ignore = heap.allocate(1_MiB);
  EXPECT_THAT([&] { return heap.allocate(1_MiB); }, ThrowsMessage<std::bad_alloc>(HasSubstr("near")));
}

TEST_F(HeapOnLeases, APreferredPoolSpillsAndABoundOneDoesNot) {
  Heap bound(runtime, {.pool = "near"});
  Heap preferring(runtime, {.pool = "near", .policy = Policy::prefer});
  EXPECT_EQ(weft_malloc(bound.handle(), 32_MiB), nullptr);
  EXPECT_EQ(weft_last_status(), WEFT_ERROR_POOL_FULL);
  EXPECT_NE(weft_malloc(preferring.handle(), 32_MiB), nullptr);
}

TEST_F(HeapOnLeases, OneBlockIsInterleavedOverPoolsByTheirWeights) {
  Heap heap(runtime,
            {.places = {{.pool = "near", .weight = 1}, {.pool = "far", .weight = 7}}, .limit = 64_MiB});
  auto* words = static_cast<std::uint64_t*>(heap.allocate(64_MiB));
  EXPECT_EQ(room_in("near"), 8_MiB);
  EXPECT_EQ(room_in("far"), 72_MiB);
  for (std::uint64_t i = 0; i < 64_MiB / 8; i += 512) words[i] = i;
  for (std::uint64_t i = 0; i < 64_MiB / 8; i += 512) ASSERT_EQ(words[i], i);
}

TEST_F(HeapOnLeases, WhatOneHeapHoldsReadyDoesNotStarveAnother) {
  Heap first(runtime, {.pool = "near"});
  Heap second(runtime, {.pool = "near"});
  std::ignore = first.allocate(8_MiB);
  ASSERT_TRUE(test::eventually([&] { return first.stats().size > 8_MiB; }));
  EXPECT_NE(weft_malloc(second.handle(), 8_MiB), nullptr) << weft_last_error();
}

TEST_F(HeapOnLeases, APoolThatIsNotThereIsNamed) {
  Heap heap(runtime, {.pool = "neat"});
  EXPECT_THAT([&] { return heap.allocate(1); }, ThrowsMessage<std::bad_alloc>(HasSubstr("neat")));
}

}  // namespace
}  // namespace weft
