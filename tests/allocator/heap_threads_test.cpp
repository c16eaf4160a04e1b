// One heap, and many threads.
#include <future>
#include <latch>
#include <thread>
#include <weft/types.hpp>

#include "tests/allocator/blocks.hpp"
#include "tests/support/wait.hpp"

namespace weft::allocator {
namespace {

using test::Block;
using test::DrivenHeap;
using test::Pool;

void pass_blocks_around(Pool& pool, const HeapSettings& settings) {
  DrivenHeap heap(pool, settings);
  std::vector<std::atomic<Block*>> exchange(512);
  const auto retire = [&](Block* given, std::size_t new_size) {
    const std::unique_ptr<Block> block(given);
    if (!block) return;
    EXPECT_TRUE(block->intact());
    heap.put(new_size == 0 ? block->data : block->resized(heap, new_size).data);
  };
  for (unsigned generation = 0; generation < 4; ++generation) {
    std::vector<std::jthread> threads(4);
    for (unsigned i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, seed = generation * 4 + i] {
        std::mt19937_64 random(seed);
        const unsigned size_bits = seed % 2 == 0 ? 7 : 17;
        for (int step = 0; step < 4000; ++step) {
          auto* block = new Block(Block::random(heap, random, size_bits));
          Block* other = exchange[random() % exchange.size()].exchange(block);
          retire(other, step % 8 == 0 ? test::any_size(random, size_bits) : 0);
          if (step % 500 == 0) heap.trim();
          if (step % 300 == 0)
            Pool::here = static_cast<unsigned>(heap.stats().extents + seed) % pool.position_count;
        }
      });
    }
  }
  for (auto& slot : exchange) retire(slot, 0);
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapThreads, BlocksPassBetweenThreadsThatComeAndGo) {
  Pool pool;
  pass_blocks_around(pool, {});
}

TEST(HeapThreads, BlocksPassBetweenStripesAndPositions) {
  Pool pool(Pool::private_memory);
  pool.position_count = 2;
  pass_blocks_around(pool, {.stripes = 3});
}

TEST(HeapThreads, BlocksPassBetweenTheThreadsOfACheckedHeap) {
  Pool pool;
  pass_blocks_around(pool, {.checked = true});
}

TEST(HeapThreads, AThreadGetsOnlyTheMemoryOfThePositionWhereItIs) {
  Pool pool(Pool::private_memory);
  pool.position_count = 2;
  std::map<void*, unsigned, std::greater<>> position_from;
  pool.on_take = [&](const Extent& extent, const Growth& growth) {
    position_from[extent.data] = growth.position;
  };
  DrivenHeap heap(pool);
  std::mt19937_64 random(1);
  std::vector<void*> live;
  for (int step = 0; step < 20'000; ++step) {
    // A thread notices a move at its next call that the cache cannot serve.
    if (step % 1000 == 0) {
      Pool::here = step / 1000 % 2;
      heap.trim();
    }
    live.push_back(heap.get(test::any_size(random, 16)));
    ASSERT_EQ(position_from.lower_bound(live.back())->second, Pool::here) << step;
    if (live.size() > 1500) heap.put(test::draw(random, live));
  }
}

TEST(HeapThreads, AConsumersFreesReachTheProducer) {
  Pool pool;
  DrivenHeap heap(pool, {.limit_bytes = 256_KiB});
  std::vector<std::atomic<std::uint64_t*>> ring(1024);
  constexpr std::uint64_t count = 200'000;
  const std::jthread consumer([&] {
    for (std::uint64_t i = 0; i < count; ++i) {
      std::uint64_t* block = nullptr;
      while ((block = ring[i % ring.size()].exchange(nullptr)) == nullptr) std::this_thread::yield();
      EXPECT_EQ(*block, i);
      heap.put(block);
    }
  });
  for (std::uint64_t i = 0; i < count; ++i) {
    while (ring[i % ring.size()] != nullptr) std::this_thread::yield();
    ring[i % ring.size()] = new (heap.get(64)) std::uint64_t(i);
  }
}

TEST(HeapThreads, AFreeNeverWaitsForALock) {
  Pool pool;
  DrivenHeap heap(pool);
  const auto small = heap.get_many(2000, 64);
  const auto large = heap.get_many(20, 64_KiB);
  Roster::freeze();
  heap.freeze();
  auto other = std::async(std::launch::async, [&] {
    heap.put_all(small);
    heap.put_all(large);
  });
  EXPECT_EQ(other.wait_for(test::patience), std::future_status::ready);
  heap.thaw();
  Roster::thaw();
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapThreads, OthersCarryOnWhileOneWaitsForALease) {
  Pool pool;
  DrivenHeap heap(pool);
  void* large = heap.get_many(2, 64_KiB).front();
  pool.on_take = [&](auto&&...) {
    auto other = std::async(std::launch::async, [&] {
      heap.put(large);
      heap.put_all(heap.get_many(1, 100));
    });
    EXPECT_EQ(other.wait_for(test::patience), std::future_status::ready);
  };
  heap.get_many(1, 8_MiB);
  EXPECT_EQ(pool.requests, 2U);
}

TEST(HeapThreads, ADestructorThatRunsAfterTheThreadsCacheIsGoneMayUseTheHeap) {
  Pool pool;
  DrivenHeap heap(pool);
  // Keys end in the order in which they were made, so this one comes after the heap's.
  pthread_key_t late{};
  ::pthread_key_create(&late, [](void* its) {
    auto& same = *static_cast<DrivenHeap*>(its);
    same.put_all(same.get_many(10, 32));
  });
  std::jthread([&] {
    ::pthread_setspecific(late, &heap);
    heap.put(heap.get(32));
  }).join();
  EXPECT_EQ(heap.stats().used_bytes + heap.stats().cached_bytes, 0U);
}

TEST(HeapThreads, AThreadMayOutliveTheHeapsThatItUsed) {
  Pool pool;
  std::jthread([&] {
    for (int round = 0; round < 100; ++round) {
      DrivenHeap heap(pool);
      heap.put(new (heap.get(32)) int(round));
    }
  }).join();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapThreads, HundredsOfThreadsAtOnceLeaveNothingInTheirCaches) {
  Pool pool;
  DrivenHeap heap(pool);
  {
    std::latch all_seated(300);
    std::vector<std::jthread> threads(300);
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] {
        auto* mine = new (heap.get(8)) std::size_t(i);
        all_seated.arrive_and_wait();
        EXPECT_EQ(*mine, i);
        heap.put(mine);
      });
    }
  }
  EXPECT_EQ(heap.stats().used_bytes + heap.stats().cached_bytes, 0U);
}

}  // namespace
}  // namespace weft::allocator
