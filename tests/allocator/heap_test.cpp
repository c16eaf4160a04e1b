#include "allocator/heap.hpp"

#include <cstring>
#include <future>
#include <latch>
#include <thread>
#include <weft/types.hpp>

#include "tests/allocator/model.hpp"
#include "tests/base/refusal.hpp"
#include "tests/support/process.hpp"

namespace weft::allocator {
namespace {

using test::Pool;
using test::refuses;

/// A block filled with a byte of its own.
struct Block {
  unsigned char* data = nullptr;
  std::size_t size = 0;
  unsigned char fill = 0;

  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(data); }
  bool intact() const { return data[0] == fill && std::memcmp(data, data + 1, size - 1) == 0; }
};

/// As the C interface does it.
void* allocate(Heap& heap, std::size_t size, std::size_t alignment = 1) {
  void* block = heap.allocate_cached(size, alignment);
  return block != nullptr ? block : heap.allocate(size, alignment);
}

Block random_block(Heap& heap, std::mt19937_64& random, unsigned size_bits) {
  const std::size_t size = test::any_size(random, size_bits);
  const std::size_t alignment = random() % 8 == 0 ? std::size_t{1} << random() % (size_bits + 2) : 1;
  const Block block{static_cast<unsigned char*>(allocate(heap, size, alignment)), size,
                    static_cast<unsigned char>(random())};
  EXPECT_EQ(block.address() % std::max(alignment, min_alignment), 0U);
  std::memset(block.data, block.fill, size);
  return block;
}

void churn(Heap& heap, unsigned seed, unsigned size_bits) {
  SCOPED_TRACE(seed);
  std::mt19937_64 random(seed);
  test::Occupancy model;
  std::vector<Block> live;
  // The heap swells and drains in turn, so that spans and extents come and go.
  for (int step = 0; step < 24'000 || !live.empty(); ++step) {
    const bool swelling = step < 24'000 && step / 4000 % 2 == 0;
    if (live.empty() || random() % 4 < (swelling ? 3U : 1U)) {
      live.push_back(random_block(heap, random, size_bits));
      ASSERT_TRUE(model.add(live.back().address(), live.back().size));
    } else {
      const Block block = test::draw(random, live);
      ASSERT_TRUE(block.intact());
      model.remove(block.address());
      heap.free(block.data);
    }
  }
  heap.trim();
  EXPECT_EQ(heap.stats().used_bytes, 0U);
}

TEST(Heap, BlocksAreAlignedNeverOverlapAndKeepTheirContents) {
  for (const unsigned size_bits : {6, 12, 18}) {
    Pool pool;
    Heap heap(pool.source());
    churn(heap, size_bits, size_bits);
    EXPECT_EQ(pool.leased, 0U);
  }
}

TEST(Heap, AFixedHeapKeepsToItsWholePagesAndCoalescesThemAll) {
  Pool pool;
  const Extent extent = pool.source()(32_MiB);
  Heap heap(extent.memory.subspan(8, 32_MiB - 16));
  churn(heap, 1, 15);
  EXPECT_EQ(allocate(heap, 32_MiB - 2 * page_bytes), extent.memory.data() + page_bytes);
  EXPECT_THAT([&] { allocate(heap, 1); }, refuses(Errc::out_of_memory, "larger region"));
}

TEST(Heap, OnePageServesAnyOneClassInTurn) {
  Pool pool;
  const Extent extent = pool.source()(page_bytes);
  Heap heap(extent.memory);
  for (const std::size_t size : {16, 4096, 100, 16}) heap.free(allocate(heap, size));
  for (int i = 0; i < 256; ++i) allocate(heap, 16);
  EXPECT_THAT([&] { allocate(heap, 16); }, refuses(Errc::out_of_memory));
  EXPECT_THAT([&] { Heap tiny(extent.memory.subspan(8)); }, refuses(Errc::invalid_argument, "Arena"));
}

TEST(Heap, EverySmallRequestGetsAClassThatIsAlignedAndWastesLittle) {
  for (std::size_t alignment = 1; alignment <= page_bytes; alignment *= 2) {
    for (std::size_t size = 1; size <= max_small_bytes; ++size) {
      const std::size_t given = class_bytes[class_of(size, alignment)];
      ASSERT_TRUE(given >= size && given % alignment == 0) << size << " at " << alignment;
      ASSERT_LT(given, size + size / 4 + std::max(alignment * 2, min_alignment));
    }
  }
}

TEST(Heap, NeverTouchesItsMemory) {
  Pool pool{.protection = PROT_NONE};
  Heap heap(pool.source());
  std::mt19937_64 random(1);
  std::vector<void*> blocks(5000);
  for (void*& block : blocks) block = allocate(heap, test::any_size(random, 20));
  std::jthread([&] {
    for (void* block : blocks) heap.free(block);
  }).join();
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(Heap, OddRequestsAreServedOrRefusedCleanly) {
  Pool pool;
  Heap heap(pool.source());
  EXPECT_NE(allocate(heap, 0), allocate(heap, 0));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(allocate(heap, 1, 64_MiB)) % 64_MiB, 0U);
  heap.free(nullptr);
  EXPECT_THAT([&] { allocate(heap, 16, 24); }, refuses(Errc::invalid_argument, "power of two"));
  EXPECT_THAT([&] { allocate(heap, SIZE_MAX); }, refuses(Errc::limit_exceeded));
  EXPECT_THAT([&] { allocate(heap, 1, std::size_t{1} << 63); }, refuses(Errc::limit_exceeded));
}

TEST(Heap, ABadFreeThatItNoticesEndsTheProcessWithTheReason) {
  const auto last_words = [](auto misuse) {
    return test::Process::fork([&] {
             Pool pool;
             Heap heap(pool.source());
             misuse(heap, static_cast<char*>(allocate(heap, 64)), static_cast<char*>(allocate(heap, 64_KiB)));
             heap.trim();
             return 0;
           })
        .finish()
        .err;
  };
  using testing::HasSubstr;
  EXPECT_THAT(last_words([](Heap& heap, char*, char*) { heap.free(&heap); }),
              HasSubstr("not from this heap"));
  EXPECT_THAT(last_words([](Heap& heap, char* small, char*) { heap.free(small + 16); }),
              HasSubstr("the start"));
  EXPECT_THAT(last_words([](Heap& heap, char*, char* large) { heap.free(large), heap.free(large); }),
              HasSubstr("free already"));
  EXPECT_THAT(last_words([](Heap& heap, char* small, char*) { heap.free(small), heap.free(small); }),
              HasSubstr("free already"));
}

TEST(HeapThreads, BlocksPassBetweenThreadsThatComeAndGo) {
  Pool pool;
  Heap heap(pool.source());
  std::vector<std::atomic<Block*>> exchange(512);
  const auto retire = [&](Block* given) {
    const std::unique_ptr<Block> block(given);
    if (!block) return;
    EXPECT_TRUE(block->intact());
    heap.free(block->data);
  };
  for (unsigned generation = 0; generation < 6; ++generation) {
    std::vector<std::jthread> threads(4);
    for (unsigned i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, seed = generation * 4 + i] {
        std::mt19937_64 random(seed);
        for (int step = 0; step < 8000; ++step) {
          auto* block = new Block(random_block(heap, random, seed % 2 == 0 ? 7 : 17));
          retire(exchange[random() % exchange.size()].exchange(block));
          if (step % 500 == 0) heap.trim();
        }
      });
    }
  }
  for (auto& slot : exchange) retire(slot);
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapThreads, AConsumersFreesReachTheProducer) {
  Pool pool;
  Heap heap(pool.source(), 256_KiB);
  std::vector<std::atomic<std::uint64_t*>> ring(1024);
  constexpr std::uint64_t count = 200'000;
  const std::jthread consumer([&] {
    for (std::uint64_t i = 0; i < count; ++i) {
      std::uint64_t* block = nullptr;
      while ((block = ring[i % ring.size()].exchange(nullptr)) == nullptr) std::this_thread::yield();
      EXPECT_EQ(*block, i);
      heap.free(block);
    }
  });
  for (std::uint64_t i = 0; i < count; ++i) {
    while (ring[i % ring.size()] != nullptr) std::this_thread::yield();
    ring[i % ring.size()] = new (allocate(heap, 64)) std::uint64_t(i);
  }
}

TEST(HeapThreads, OthersCarryOnWhileOneWaitsForALease) {
  Pool pool;
  Heap heap(pool.source());
  void* large = allocate(heap, 64_KiB);
  allocate(heap, 64_KiB);
  pool.on_request = [&] {
    auto other = std::async(std::launch::async, [&] {
      heap.free(large);
      heap.free(allocate(heap, 100));
    });
    EXPECT_EQ(other.wait_for(test::patience), std::future_status::ready);
  };
  allocate(heap, 8_MiB);
  EXPECT_EQ(pool.requests, 2U);
}

TEST(HeapThreads, ADestructorThatRunsAfterTheThreadsCacheIsGoneMayUseTheHeap) {
  struct Late {
    Heap& heap;
    ~Late() { heap.free(allocate(heap, 32)); }
  };
  Pool pool;
  Heap heap(pool.source());
  std::jthread([&] {
    thread_local const Late late{heap};
    heap.free(allocate(late.heap, 32));
  }).join();
  EXPECT_EQ(heap.stats().used_bytes, 0U);
}

TEST(HeapThreads, AThreadMayOutliveTheHeapsThatItUsed) {
  Pool pool;
  std::jthread([&] {
    for (int round = 0; round < 100; ++round) {
      Heap heap(pool.source());
      heap.free(allocate(heap, 32));
    }
  }).join();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(HeapThreads, HundredsOfThreadsAtOnceLeaveNothingInTheirCaches) {
  Pool pool;
  Heap heap(pool.source());
  {
    std::latch all_seated(300);
    std::vector<std::jthread> threads(300);
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] {
        auto* mine = new (allocate(heap, 8)) std::size_t(i);
        all_seated.arrive_and_wait();
        EXPECT_EQ(*mine, i);
        heap.free(mine);
      });
    }
  }
  EXPECT_EQ(heap.stats().used_bytes, 0U);
}

}  // namespace
}  // namespace weft::allocator
