// One thread's view of a heap, against a model.
#include <gmock/gmock.h>

#include <thread>
#include <weft/types.hpp>

#include "tests/allocator/blocks.hpp"
#include "tests/support/process.hpp"

namespace weft::allocator {
namespace {

using test::Block;
using test::DrivenHeap;
using test::Pool;
using test::refused;
using testing::HasSubstr;

/// The heap swells and drains in turn, so that spans and extents come and go.
void churn(DrivenHeap& heap, unsigned seed, unsigned size_bits) {
  SCOPED_TRACE(seed);
  std::mt19937_64 random(seed);
  test::Occupancy model;
  std::vector<Block> live;
  std::uint64_t usable_bytes = 0;
  const auto keep = [&](const Block& block) {
    const std::size_t usable = heap.usable_size(block.data);
    EXPECT_GE(usable, block.size);
    EXPECT_TRUE(model.add(block.address(), usable));
    usable_bytes += usable;
    live.push_back(block);
  };
  for (int step = 0; (step < 24'000 || !live.empty()) && !testing::Test::HasFailure(); ++step) {
    const bool swelling = step < 24'000 && step / 4000 % 2 == 0;
    if (step % 1000 == 0) {
      EXPECT_EQ(heap.stats().used_bytes, usable_bytes);
    }
    if (live.empty() || random() % 4 < (swelling ? 3U : 1U)) {
      keep(Block::random(heap, random, size_bits));
      continue;
    }
    const Block block = test::draw(random, live);
    EXPECT_TRUE(block.intact());
    model.remove(block.address());
    usable_bytes -= heap.usable_size(block.data);
    if (random() % 4 == 0) {
      keep(block.resized(heap, test::any_size(random, size_bits)));
    } else {
      heap.put(block.data);
    }
  }
  heap.trim();
  EXPECT_EQ(heap.stats().used_bytes, 0U);
}

TEST(Heap, BlocksAreAlignedNeverOverlapAndKeepTheirContents) {
  for (const Pool::Kind kind : {Pool::leases, Pool::private_memory}) {
    for (const unsigned size_bits : {6, 12, 18}) {
      Pool pool(kind);
      DrivenHeap heap(pool);
      churn(heap, size_bits + kind, size_bits);
      EXPECT_EQ(pool.leased, 0U);
    }
  }
}

TEST(Heap, ACheckedHeapKeepsTheSamePromises) {
  Pool pool;
  DrivenHeap heap(pool, {.checked = true});
  churn(heap, 2, 16);
  EXPECT_EQ(pool.leased, 0U);
}

/// Memory that is not zeros, for a heap that cannot grow.
class FixedHeap : public testing::Test {
 protected:
  std::span<std::byte> memory(std::size_t size) {
    bytes_.assign(size + page_bytes, std::byte{0xee});
    return std::span(bytes_).subspan(-reinterpret_cast<std::uintptr_t>(bytes_.data()) % page_bytes, size);
  }

  Failure failure;

 private:
  std::vector<std::byte> bytes_;
};

TEST_F(FixedHeap, KeepsToItsWholePagesAndCoalescesThemAll) {
  const auto bytes = memory(32_MiB);
  DrivenHeap heap(HeapSettings{});
  ASSERT_TRUE(heap.lend(bytes.subspan(8, 32_MiB - 16), failure));
  churn(heap, 1, 15);
  EXPECT_EQ(heap.get(32_MiB - 2 * page_bytes), bytes.data() + page_bytes);
  EXPECT_TRUE(refused(heap.get(1), WEFT_ERROR_OUT_OF_MEMORY, "larger region"));
}

TEST_F(FixedHeap, OnePageServesAnyOneClassInTurn) {
  const auto bytes = memory(page_bytes);
  DrivenHeap heap(HeapSettings{});
  EXPECT_FALSE(heap.lend(bytes.subspan(8), failure));
  EXPECT_THAT(failure.sentence(), HasSubstr("Arena"));
  ASSERT_TRUE(heap.lend(bytes, failure));
  for (const std::size_t size : {16, 4096, 100, 16}) heap.put_all(heap.get_many(1, size));
  heap.get_many(256, 16);
  EXPECT_TRUE(refused(heap.get(16), WEFT_ERROR_OUT_OF_MEMORY));
}

TEST(Heap, EverySmallRequestGetsAClassThatIsAlignedAndWastesLittle) {
  for (std::size_t alignment = 1; alignment <= page_bytes; alignment *= 2) {
    for (std::size_t size = 1; size <= max_small_bytes; ++size) {
      const std::size_t given = class_shapes[class_of(size, alignment)].slot_bytes;
      ASSERT_TRUE(given >= size && given % alignment == 0) << size << " at " << alignment;
      ASSERT_LT(given, size + size / 8 + std::max(alignment * 2, min_alignment));
    }
  }
}

TEST(Heap, NeverTouchesItsMemory) {
  Pool pool(Pool::untouchable);
  DrivenHeap heap(pool);
  std::mt19937_64 random(1);
  std::vector<void*> blocks(5000);
  for (void*& block : blocks) block = heap.get(test::any_size(random, 20));
  std::jthread([&] { heap.put_all(blocks); }).join();
  heap.trim();
  EXPECT_EQ(pool.leased, 0U);
}

TEST(Heap, OddRequestsAreServedOrRefusedCleanly) {
  Pool pool;
  DrivenHeap heap(pool);
  EXPECT_NE(heap.get(0), heap.get(0));
  void* aligned = heap.get(1, 64_MiB);
  EXPECT_TRUE(aligned != nullptr && reinterpret_cast<std::uintptr_t>(aligned) % 64_MiB == 0);
  heap.put(nullptr);
  EXPECT_TRUE(refused(heap.get(16, 24), WEFT_ERROR_INVALID_ARGUMENT, "power of two"));
  EXPECT_TRUE(refused(heap.get(16, 0), WEFT_ERROR_INVALID_ARGUMENT, "power of two"));
  EXPECT_TRUE(refused(heap.get(SIZE_MAX), WEFT_ERROR_LIMIT_EXCEEDED, "128 TiB"));
  EXPECT_TRUE(refused(heap.get_zeroed(SIZE_MAX), WEFT_ERROR_LIMIT_EXCEEDED));
  EXPECT_TRUE(refused(heap.change(aligned, SIZE_MAX), WEFT_ERROR_LIMIT_EXCEEDED));
  EXPECT_TRUE(refused(heap.get(1, std::size_t{1} << 63), WEFT_ERROR_LIMIT_EXCEEDED));
}

TEST(Heap, ABlockIsResizedInPlaceWhereItCanBe) {
  Pool pool(Pool::private_memory);
  DrivenHeap heap(pool);
  void* small = heap.get(100);
  EXPECT_EQ(heap.change(small, 112), small);
  EXPECT_EQ(heap.change(small, 70), small);

  void* large = heap.get(64_KiB);
  EXPECT_EQ(heap.change(large, 1_MiB), large);
  EXPECT_EQ(heap.change(large, 128_KiB), large);
  EXPECT_EQ(heap.get(64_KiB), static_cast<std::byte*>(large) + 128_KiB) << "the tail is free again";
  EXPECT_NE(heap.change(large, 1_MiB), large);
}

TEST(Heap, ABlockThatKeepsGrowingSeldomMoves) {
  Pool pool;
  DrivenHeap heap(pool);
  void* block = heap.get(64_KiB);
  int moves = 0;
  for (std::size_t size = 64_KiB; size <= 32_MiB; size += 4_KiB) {
    void* before = std::exchange(block, heap.change(block, size));
    moves += before != block ? 1 : 0;
  }
  EXPECT_LE(moves, 16);
}

TEST(Heap, AResizeThatFailsLeavesTheBlockAsItWas) {
  Pool pool;
  DrivenHeap heap(pool, {.limit_bytes = 1_MiB});
  const Block block = Block::filled(heap.get(100_KiB), 100_KiB, 7);
  EXPECT_TRUE(refused(heap.change(block.data, 2_MiB), WEFT_ERROR_LIMIT_EXCEEDED, "2 MiB"));
  EXPECT_TRUE(block.intact());
  EXPECT_EQ(heap.stats().used_bytes, 100_KiB);
}

TEST(Heap, FreshMemoryIsNotWrittenToMakeItZeros) {
  Pool pool(Pool::untouchable);
  DrivenHeap heap(pool);
  EXPECT_NE(heap.get_zeroed(1_GiB), nullptr);
}

using Misuse = std::function<void(DrivenHeap& heap, char* small, char* large)>;

std::string last_words(bool checked, const Misuse& misuse) {
  const test::Result result =
      test::Process::fork([&] {
        Pool pool;
        DrivenHeap heap(pool, {.checked = checked});
        misuse(heap, static_cast<char*>(heap.get(64)), static_cast<char*>(heap.get(64_KiB)));
        // A plain heap may notice only once the thread's cache is emptied.
        if (!checked) heap.trim();
        ::_exit(0);
        return 0;
      }).finish();
  return result.status == 128 + SIGABRT ? result.err : "it carried on";
}

TEST(Heap, ABadFreeEndsTheProcessWithTheReason) {
  const std::vector<std::pair<const char*, Misuse>> misuses{
      {"not from this heap", [](DrivenHeap& heap, char*, char*) { heap.put(&heap); }},
      {"the start", [](DrivenHeap& heap, char* small, char*) { heap.put(small + 16); }},
      {"the start", [](DrivenHeap& heap, char*, char* large) { heap.put(large + 16); }},
      {"free already",
       [](DrivenHeap& heap, char*, char* large) {
         heap.put_all({large, large});
       }},
      {"free already",
       [](DrivenHeap& heap, char* small, char*) {
         heap.put_all({small, small});
       }},
      {"another heap",
       [](DrivenHeap& heap, char*, char*) {
         Pool pool;
         DrivenHeap other(pool);
         heap.put(other.get(64));
       }},
  };
  for (const bool checked : {false, true}) {
    for (const auto& [reason, misuse] : misuses) EXPECT_THAT(last_words(checked, misuse), HasSubstr(reason));
  }
}

TEST(Heap, ACheckedHeapCatchesASecondFreeAfterOtherAllocations) {
  const auto twice = [](DrivenHeap& heap, char* small, char*) {
    heap.put(small);
    heap.get_many(100, 64);
    heap.put(small);
  };
  EXPECT_THAT(last_words(true, twice), HasSubstr("free already"));
  const auto resize_freed = [](DrivenHeap& heap, char* small, char*) {
    heap.put(small);
    heap.change(small, 60);
  };
  EXPECT_THAT(last_words(true, resize_freed), HasSubstr("free already"));
}

}  // namespace
}  // namespace weft::allocator
