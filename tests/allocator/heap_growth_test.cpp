#include <deque>
#include <weft/types.hpp>

#include "allocator/heap.hpp"
#include "tests/allocator/model.hpp"
#include "tests/base/refusal.hpp"

namespace weft::allocator {
namespace {

using test::Pool;
using test::refuses;

std::vector<void*> take(Heap& heap, std::size_t count, std::size_t size) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = heap.allocate(size, 1);
  return blocks;
}

TEST(HeapGrowth, TakesFewLeasesAndLittleMoreThanItNeeds) {
  Pool pool{.protection = PROT_NONE};
  Heap heap(pool.source());
  EXPECT_EQ(pool.requests, 0U);
  take(heap, 4096, 1_MiB);
  EXPECT_LT(pool.requests, 35U);
  EXPECT_LE(pool.leased, 4_GiB + 4_GiB / 8);
  EXPECT_EQ(heap.stats().size_bytes, pool.leased);
}

TEST(HeapGrowth, StepsShrinkToTheLastPageOfAPoolAndTheHeapStaysUsable) {
  Pool pool{.capacity = 11_MiB + 12_KiB};
  Heap heap(pool.source());
  const auto blocks = take(heap, pool.capacity / page_bytes, page_bytes);
  EXPECT_THAT([&] { heap.allocate(page_bytes, 1); }, refuses(Errc::pool_full, "4 KiB", "the test's pool"));
  heap.free(blocks[7]);
  EXPECT_EQ(heap.allocate(page_bytes, 1), blocks[7]);
}

TEST(HeapGrowth, AFailureOtherThanAFullPoolIsNotRetried) {
  Pool pool{.on_request = [] { base::fail(Errc::service_unavailable, "no answer"); }};
  Heap heap(pool.source());
  EXPECT_THAT([&] { heap.allocate(1, 1); }, refuses(Errc::service_unavailable, "no answer"));
  EXPECT_EQ(pool.requests, 1U);
  pool.on_request = [] {};
  EXPECT_NE(heap.allocate(1, 1), nullptr);
}

TEST(HeapGrowth, TheLimitCanBeReachedButNotPassed) {
  Pool pool;
  Heap heap(pool.source(), 5_MiB);
  const auto blocks = take(heap, 80, 64_KiB);
  EXPECT_THAT([&] { heap.allocate(1, 1); }, refuses(Errc::limit_exceeded, "limit of 5 MiB"));
  EXPECT_EQ(pool.leased, 5_MiB);

  // Neither the spare nor a cached block stands in the way of one block of the full size.
  for (void* block : blocks) heap.free(block);
  heap.free(heap.allocate(1, 1));
  EXPECT_NE(heap.allocate(5_MiB, 1), nullptr);
}

TEST(HeapGrowth, EmptyLeasesGoBackExceptForOneSpare) {
  Pool pool{.protection = PROT_NONE};
  Heap heap(pool.source());
  for (void* block : take(heap, 1024, 1_MiB)) heap.free(block);
  EXPECT_EQ(pool.leased, Pages::max_spare_bytes);
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapGrowth, HoveringAtTheEdgeOfALeaseTakesNoMoreLeases) {
  Pool pool;
  Heap heap(pool.source());
  take(heap, 2, 1_MiB);
  for (int swing = 0; swing < 100; ++swing) heap.free(heap.allocate(1_MiB, 1));
  EXPECT_EQ(pool.requests, 2U);
}

TEST(HeapGrowth, AThousandHeapsLiveAtOnceAndReturnEverything) {
  Pool pool{.protection = PROT_NONE};
  {
    std::deque<Heap> heaps;
    for (int i = 0; i < 1000; ++i) heaps.emplace_back(pool.source(), 64_KiB).allocate(100, 1);
    EXPECT_EQ(pool.leased, 1000 * 64_KiB);
  }
  EXPECT_EQ(pool.leased, 0U);
}

}  // namespace
}  // namespace weft::allocator
