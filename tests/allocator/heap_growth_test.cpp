// What a heap takes from its source, and gives back.
#include <deque>
#include <weft/types.hpp>

#include "tests/allocator/blocks.hpp"

namespace weft::allocator {
namespace {

using test::DrivenHeap;
using test::Pool;
using test::refused;

TEST(HeapGrowth, TakesFewLeasesAndLittleMoreThanItNeeds) {
  Pool pool(Pool::untouchable);
  DrivenHeap heap(pool);
  EXPECT_EQ(pool.requests, 0U);
  heap.get_many(4096, 1_MiB);
  EXPECT_LT(pool.requests, 60U);
  EXPECT_LE(pool.leased, 4_GiB + 4_GiB / 8);
  EXPECT_EQ(heap.stats().size_bytes, pool.leased);
  EXPECT_EQ(heap.stats().extents, pool.requests);
}

TEST(HeapGrowth, EveryLeaseButTheFirstIsAskedForAheadOfNeed) {
  Pool pool(Pool::untouchable);
  DrivenHeap heap(pool);
  std::mt19937_64 random(1);
  while (pool.leased < 256_MiB) heap.get(test::any_size(random, 16));
  EXPECT_EQ(pool.surprises, 1U);
}

TEST(HeapGrowth, ASteadyStateAsksForNothing) {
  Pool pool(Pool::untouchable);
  DrivenHeap heap(pool);
  std::mt19937_64 random(1);
  std::vector<void*> live(2000);
  const auto churn = [&] {
    for (int step = 0; step < 100'000; ++step)
      heap.put(std::exchange(live[random() % live.size()], heap.get(test::any_size(random, 18))));
  };
  churn();
  const unsigned before = pool.surprises;
  churn();
  EXPECT_EQ(pool.surprises, before);
}

TEST(HeapGrowth, StepsShrinkToTheLastPageOfAPoolAndTheHeapStaysUsable) {
  Pool pool;
  pool.capacity = 11_MiB + 12_KiB;
  DrivenHeap heap(pool);
  const auto blocks = heap.get_many(pool.capacity / page_bytes, page_bytes);
  EXPECT_TRUE(refused(heap.get(page_bytes), WEFT_ERROR_POOL_FULL, "for 4 KiB: the test's pool refuses"));
  heap.put(blocks[7]);
  EXPECT_EQ(heap.get(page_bytes), blocks[7]);
}

TEST(HeapGrowth, ASilentServiceIsNotWaitedForTwice) {
  Pool pool;
  pool.refusal = WEFT_ERROR_SERVICE_UNAVAILABLE;
  DrivenHeap heap(pool);
  EXPECT_TRUE(refused(heap.get(1), WEFT_ERROR_SERVICE_UNAVAILABLE));
  EXPECT_EQ(pool.requests, 1U);
  pool.refusal = WEFT_OK;
  EXPECT_NE(heap.get(1), nullptr);
}

TEST(HeapGrowth, TheLimitCanBeReachedButNotPassed) {
  for (const Pool::Kind kind : {Pool::leases, Pool::private_memory}) {
    Pool pool(kind);
    DrivenHeap heap(pool, {.limit_bytes = 5_MiB});
    const auto blocks = heap.get_many(80, 64_KiB);
    EXPECT_TRUE(refused(heap.get(1), WEFT_ERROR_LIMIT_EXCEEDED, "limit of 5 MiB"));
    EXPECT_EQ(pool.leased, 5_MiB);

    // Neither an idle extent nor a cached block stands in the way of one block of the full size.
    heap.put_all(blocks);
    heap.put_all(heap.get_many(1, 1));
    EXPECT_NE(heap.get(5_MiB), nullptr);
    EXPECT_EQ(heap.stats().peak_bytes, 5_MiB);
  }
}

TEST(HeapGrowth, EmptyLeasesGoBackButForOneHugePage) {
  Pool pool(Pool::untouchable);
  DrivenHeap heap(pool);
  heap.put_all(heap.get_many(1024, 1_MiB));
  EXPECT_LE(pool.leased + pool.expected_bytes, huge_page_bytes);
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapGrowth, WhatIsNeededAgainAndAgainIsKept) {
  Pool pool(Pool::untouchable);
  DrivenHeap heap(pool);
  for (int swing = 0; swing < 100; ++swing) heap.put(heap.get(50_MiB));
  EXPECT_EQ(pool.requests, 2U);
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapGrowth, TrimmingPrivateMemoryDropsTheFreePagesBetweenBlocks) {
  Pool pool(Pool::private_memory);
  DrivenHeap heap(pool);
  const auto blocks = heap.get_many(3, 1_MiB);
  for (void* block : blocks) test::Block::filled(block, 1_MiB, 7);
  heap.put(blocks[1]);
  heap.trim();
  std::vector<unsigned char> resident(1_MiB / page_bytes);
  ASSERT_EQ(::mincore(blocks[1], 1_MiB, resident.data()), 0);
  EXPECT_EQ(std::count(resident.begin(), resident.end(), 1), 0);
  for (void* kept : {blocks[0], blocks[2]})
    EXPECT_TRUE((test::Block{static_cast<unsigned char*>(kept), 1_MiB, 7}.intact()));
}

TEST(HeapGrowth, ThousandsOfHeapsLiveAtOnceAndReturnEverything) {
  Pool pool(Pool::untouchable);
  {
    std::deque<DrivenHeap> heaps;
    for (int i = 0; i < 3000; ++i) heaps.emplace_back(pool).get_many(2, 100);
    EXPECT_EQ(pool.leased, 3000 * 256_KiB);
    EXPECT_EQ(pool.expected_bytes, 0U);
    for (DrivenHeap& heap : heaps) ASSERT_EQ(heap.stats().used_bytes, 2 * 112U);
  }
  EXPECT_EQ(pool.leased, 0U);
}

}  // namespace
}  // namespace weft::allocator
