// The shared heap within one process: blocks, roots, slots, and what it refuses.
#include <map>
#include <thread>

#include "tests/allocator/shared_rig.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

static_assert(std::contiguous_iterator<OffsetPtr<int>> && std::contiguous_iterator<OffsetPtr<const int>>);
static_assert(std::is_convertible_v<OffsetPtr<int>, OffsetPtr<const void>>);
static_assert(!std::is_convertible_v<OffsetPtr<void>, OffsetPtr<int>>);
static_assert(!std::is_constructible_v<OffsetPtr<int>, OffsetPtr<const int>>);

TEST(OffsetPointer, KeepsItsTargetThroughCopiesAndTellsItselfFromNull) {
  struct Ring {
    OffsetPtr<Ring> next;
  } ring;
  EXPECT_TRUE(all_zero(bytes_of(ring)));
  EXPECT_EQ(ring.next.get(), nullptr);
  ring.next = &ring;
  EXPECT_EQ(ring.next->next.load(), &ring);

  std::array numbers{3, 1, 2};
  const std::vector<OffsetPtr<int>> ends{numbers.data(), numbers.data() + 3, nullptr};
  std::sort(ends[0], ends[1]);
  EXPECT_EQ(numbers, (std::array{1, 2, 3}));
  EXPECT_EQ(ends[1] - ends[0], 3);
  EXPECT_EQ(static_cast<OffsetPtr<int>>(OffsetPtr<void>(ends[0]))[2], 3);
  EXPECT_FALSE(ends[2]);
}

class Shared : public testing::Test {
 protected:
  void expect_empty() {
    heap.check();
    EXPECT_EQ(heap.stats().used, 0U);
    heap.free(heap.allocate(heap.stats().capacity - 16));
  }

  const Runtime runtime = Runtime::open({.timeout = patience});
  const Region region = runtime.acquire({.size = 1_MiB, .mappable = true});
  SharedHeap heap{region};
};

TEST_F(Shared, AgreesWithAModelOnOverlapAlignmentContentsAndRunningOut) {
  std::mt19937_64 random(1);
  std::map<std::byte*, std::pair<std::size_t, std::uint64_t>> live;  // size and seed
  std::byte* const end = region.data() + region.size();
  const auto largest_gap = [&] {
    std::byte* from = end - heap.stats().capacity;
    std::ptrdiff_t largest = 0;
    for (const auto& [start, block] : live)
      largest = std::max(largest, start - std::exchange(from, start + block.first));
    return static_cast<std::size_t>(std::max(largest, end - from));
  };
  int refusals = 0;
  for (std::uint64_t step = 0; step < 40'000; ++step) {
    if (step % 200 == 0) heap.check();
    if (!live.empty() && random() % 100 < (step / 5000 % 2 == 0 ? 40U : 60U)) {
      const auto victim = std::next(live.begin(), random() % live.size());
      const auto [size, seed] = victim->second;
      ASSERT_TRUE(same_bytes({victim->first, size}, noise(size, seed))) << step;
      heap.free(victim->first);
      live.erase(victim);
      continue;
    }
    const std::size_t size = random() % (std::size_t{2} << random() % 16);
    const std::size_t alignment = std::size_t{1} << random() % 13;
    try {
      auto* const block = static_cast<std::byte*>(heap.allocate(size, alignment));
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(block) % std::max<std::size_t>(alignment, 16), 0U);
      const auto [at, is_new] = live.insert({block, {size, step}});
      ASSERT_TRUE(is_new);
      ASSERT_LE(block + size, std::next(at) == live.end() ? end : std::next(at)->first);
      ASSERT_TRUE(at == live.begin() || std::prev(at)->first + std::prev(at)->second.first <= block);
      fill({block, size}, step);
    } catch (const AllocationError&) {
      ++refusals;
      // Headers and rounding, on this block and the one before, take at most this much of a gap.
      ASSERT_LT(largest_gap(), size + alignment + 112) << step;
    }
    ASSERT_EQ(heap.stats().blocks, live.size());
  }
  EXPECT_GT(refusals, 100);
  for (const auto& [start, block] : live) heap.free(start);
  expect_empty();
}

TEST_F(Shared, RunningOutNamesTheCauseAndLeavesTheHeapUsable) {
  void* const all = heap.allocate(heap.stats().capacity - 16);
  for (const std::size_t size : {std::size_t{0}, std::size_t{2_MiB}, SIZE_MAX}) {
    EXPECT_THAT([&] { return heap.allocate(size); },
                ThrowsMessage<AllocationError>(HasSubstr("no free range")));
  }
  EXPECT_THROW(heap.find_or_create<int>("late"), std::bad_alloc);
  EXPECT_EQ(heap.find("late"), nullptr);
  heap.free(all);
  expect_empty();
}

TEST_F(Shared, RefusesAnAlignmentThatCannotHold) {
  EXPECT_THAT([&] { return heap.allocate(1, 24); }, refuses(Errc::invalid_argument, "power of two"));
  EXPECT_THAT([&] { return heap.allocate(1, 8192); }, refuses(Errc::limit_exceeded, "4096"));
}

TEST_F(Shared, CatchesDoubleAndForeignFrees) {
  auto* const first = static_cast<std::byte*>(heap.allocate(256));
  void* const joined = heap.allocate(256);
  auto* const kept = static_cast<std::byte*>(heap.allocate(256));
  // A perfect likeness of a block, inside another.
  std::memcpy(kept + 64, kept - 16, 16);
  heap.free(first);
  heap.free(joined);
  heap.free(nullptr);
  for (void* wrong : std::initializer_list<void*>{first, joined, kept + 80, kept + 1, region.data()}) {
    EXPECT_THAT([&] { heap.free(wrong); }, refuses(Errc::invalid_argument, "no live block"));
  }
  int local = 0;
  EXPECT_THAT([&] { heap.free(&local); }, refuses(Errc::invalid_argument, "outside"));
  heap.free(kept);
  expect_empty();
}

TEST_F(Shared, RootsAreSetFoundReplacedAndRemoved) {
  void *const a = heap.allocate(8), *const b = heap.allocate(8);
  EXPECT_EQ(heap.set_root("root", a), nullptr);
  EXPECT_EQ(heap.set_root("root", a), a);
  EXPECT_EQ(heap.find("root"), a);
  EXPECT_EQ(heap.find("roo"), nullptr);
  EXPECT_THAT([&] { heap.free(a); }, refuses(Errc::invalid_argument, "is a root"));
  EXPECT_THAT([&] { heap.set_root("second", a); }, refuses(Errc::invalid_argument, "is a root"));
  EXPECT_THAT([&] { heap.find<char[99]>("root"); }, refuses(Errc::name_taken, "99 bytes"));
  EXPECT_THAT(([&] { heap.find_or_create<std::array<char, 99>>("root"); }), refuses(Errc::name_taken));

  EXPECT_EQ(heap.set_root("root", b), a);
  heap.check();
  heap.free(a);
  EXPECT_EQ(heap.set_root("root", nullptr), b);
  heap.free(b);
  EXPECT_EQ(*heap.find_or_create<int>("root", 7), 7);
  EXPECT_EQ(*heap.find_or_create<int>("root", 8), 7);
  EXPECT_TRUE(heap.remove_root("root"));
  EXPECT_FALSE(heap.remove_root("root"));
  expect_empty();
}

TEST_F(Shared, EachLimitOnNamesHasItsOwnError) {
  const auto name = [](std::size_t number) {
    return std::string(SharedHeap::max_name - 4, 'n') + std::to_string(1000 + number);
  };
  for (std::size_t i = 0; i < SharedHeap::max_roots; ++i) heap.find_or_create<std::size_t>(name(i), i);
  EXPECT_THAT([&] { heap.find_or_create<int>("more"); }, refuses(Errc::names_full, "256"));
  EXPECT_THAT([&] { heap.find(name(0) + 'x'); }, refuses(Errc::limit_exceeded, "57", "56"));
  EXPECT_THAT([&] { heap.find(""); }, refuses(Errc::invalid_argument, "empty"));
  EXPECT_EQ(heap.stats().blocks, SharedHeap::max_roots);

  heap.remove_root(name(0));
  heap.find_or_create<int>("more");
  for (std::size_t i = 1; i < SharedHeap::max_roots; ++i) ASSERT_EQ(*heap.find<std::size_t>(name(i)), i);
  heap.check();
}

TEST_F(Shared, ASlotIsFilledOnceWithZerosAndEmptiedOnce) {
  auto& slot = *heap.find_or_create<OffsetPtr<std::byte>>("slot");
  heap.free(std::memset(heap.allocate(5000), 0xff, 5000));
  std::byte* const block = heap.allocate_into(slot, 5000);
  EXPECT_EQ(slot.get(), block);
  EXPECT_TRUE(all_zero({block, 5000}));
  EXPECT_EQ(heap.allocate_into(slot, 1), block);
  heap.free_from(slot);
  EXPECT_FALSE(slot);
  heap.free_from(slot);
  heap.remove_root("slot");
  expect_empty();
}

TEST_F(Shared, ASlotMustLieInALiveBlock) {
  OffsetPtr<int> local;
  auto* const large = static_cast<OffsetPtr<int>*>(std::memset(heap.allocate(800'000), 0, 800'000));
  auto* const freed = static_cast<OffsetPtr<int>*>(heap.allocate(64));
  heap.free(freed);
  for (auto* wrong : {&local, freed, large - 1, reinterpret_cast<OffsetPtr<int>*>(region.data()) + 1}) {
    EXPECT_THAT([&] { heap.create_into(*wrong); }, refuses(Errc::invalid_argument, "slot"));
    EXPECT_THAT([&] { heap.free_from(*wrong); }, refuses(Errc::invalid_argument, "slot"));
  }
  EXPECT_EQ(*heap.create_into(large[0], 4) + *heap.create_into(large[99'999], 5), 9);
  heap.check();
}

TEST_F(Shared, AConstructorMayAllocateAndOneThatThrowsLeavesNothing) {
  using Numbers = std::vector<int, SharedAllocator<int>>;
  EXPECT_EQ(heap.find_or_create<Numbers>("numbers", 100U, 7, heap)->at(99), 7);
  std::destroy_at(heap.find<Numbers>("numbers"));
  heap.remove_root("numbers");

  struct Meddler {
    explicit Meddler(SharedHeap& in) { in.find_or_create<int>("inner"); }
  };
  auto& slot = *heap.find_or_create<OffsetPtr<Meddler>>("slot");
  EXPECT_THAT([&] { heap.find_or_create<Meddler>("outer", heap); },
              refuses(Errc::invalid_argument, "initialiser"));
  EXPECT_THAT([&] { heap.create_into(slot, heap); }, refuses(Errc::invalid_argument, "initialiser"));
  EXPECT_FALSE(slot);
  heap.remove_root("slot");
  expect_empty();
}

TEST_F(Shared, AStoredAllocatorWorksForAsLongAsAnyOpenOfItsHeap) {
  const Region other = runtime.acquire({.size = 64_KiB, .mappable = true});
  std::optional<SharedHeap> first(other), second(other);
  SharedAllocator<int> allocator(*first);
  EXPECT_NE(allocator, SharedAllocator<int>(heap));
  first.reset();
  EXPECT_TRUE(allocator.allocate(1));
  EXPECT_EQ(second->stats().blocks, 1U);
  second.reset();
  EXPECT_THAT([&] { return allocator.allocate(1); }, refuses(Errc::not_found, "open it"));
}

TEST_F(Shared, ThreadsChangeItWhileAnotherFindsARoot) {
  const Record* const root = root_record(heap, "root", {100, 1});
  std::atomic<int> working = 3;
  std::vector<std::jthread> threads(3);
  for (std::uint64_t id = 0; std::jthread & thread : threads) {
    thread = std::jthread([&, seed = ++id] {
      for (std::uint64_t round = 0; round < 3000; ++round) {
        Record* const record =
            Record{round % 300, seed}.write_to(heap.allocate(sizeof(Record) + round % 300));
        EXPECT_TRUE(root_record(heap, std::to_string(seed), {40, round})->whole());
        EXPECT_TRUE(heap.remove_root(std::to_string(seed)));
        EXPECT_TRUE(record->whole() && record->seed == seed);
        heap.free(record);
      }
      --working;
    });
  }
  while (working != 0) ASSERT_EQ(heap.find("root"), root);
  heap.remove_root("root");
  expect_empty();
}

TEST_F(Shared, TheCInterfaceRefusesNull) {
  weft_shared_heap* const handle = heap.handle();
  void* block = nullptr;
  for (const weft_status status :
       {weft_shared_heap_open(nullptr, nullptr), weft_shared_allocate(nullptr, 1, 0, &block),
        weft_shared_allocate(handle, 1, 0, nullptr), weft_shared_find(handle, nullptr, 0, &block),
        weft_shared_find_or_create(handle, "name", nullptr, &block), weft_shared_free_from(handle, nullptr),
        weft_shared_heap_query(handle, nullptr)}) {
    EXPECT_EQ(status, WEFT_ERROR_INVALID_ARGUMENT);
  }
  weft_shared_heap_close(nullptr);
  expect_empty();
}

}  // namespace
}  // namespace weft::test
