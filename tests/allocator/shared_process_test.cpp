// One shared heap in several processes, each with a lease and a mapping of its own.
#include <sys/mman.h>

#include <csignal>
#include <numeric>

#include "tests/allocator/shared_rig.hpp"

namespace weft::test {
namespace {

using SharedProcesses = SharedUnderService;

struct Node {
  std::uint64_t value;
  OffsetPtr<Node> next;
};
using Numbers = std::vector<int, SharedAllocator<int>>;

std::uint64_t address_of(const Region& region) { return reinterpret_cast<std::uintptr_t>(region.data()); }

/// Attaches where the process that says its address has not, and leaves nothing readable at that address.
Region attach_elsewhere(const Runtime& runtime, std::uint64_t size, Access access) {
  const std::uint64_t theirs = std::stoull(hear());
  // Where something is mapped already this fails, and the region cannot land there either.
  std::ignore = ::mmap(reinterpret_cast<void*>(theirs), size, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  Region region = runtime.attach("heap", access);
  EXPECT_NE(address_of(region), theirs);
  return region;
}

std::vector<std::uint64_t> values_from(const Node* node) {
  std::vector<std::uint64_t> values;
  for (; node != nullptr; node = node->next.get()) values.push_back(node->value);
  return values;
}

TEST_F(SharedProcesses, EveryReferenceInAHeapWorksAtAnotherAddress) {
  Process other = child([&] {
    const Region region = attach_elsewhere(connect(), 4_MiB, {.mappable = true});
    SharedHeap heap(region);
    Node* const head = heap.find<Node>("list");
    ASSERT_THAT(values_from(head), testing::ElementsAre(1, 2, 3));
    heap.free_from(head->next->next);
    heap.create_into(head->next->next)->value = 4;
    Numbers& numbers = *heap.find<Numbers>("numbers");
    ASSERT_THAT(numbers, testing::ElementsAre(0, 1, 2));
    for (int i = 3; i < 10'000; ++i) numbers.push_back(i);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(heap.find("page")) % 4096, 0U);
  });
  const Region region = create(connect(), 4_MiB);
  SharedHeap heap(region);
  Node* const head = heap.find_or_create<Node>("list", Node{1});
  heap.create_into(heap.create_into(head->next, Node{2})->next, Node{3});
  Numbers& numbers = *heap.find_or_create<Numbers>("numbers", heap);
  numbers = {0, 1, 2};
  heap.set_root("page", heap.allocate(1, 4096));
  other.write(std::to_string(address_of(region)) + '\n');
  ASSERT_TRUE(passes(other));

  EXPECT_THAT(values_from(head), testing::ElementsAre(1, 2, 4));
  std::vector<int> expected(10'000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_TRUE(std::ranges::equal(numbers, expected));
  std::destroy_at(&numbers);
  EXPECT_EQ(heap.stats().blocks, 5U);
  heap.check();
}

TEST_F(SharedProcesses, EveryReferenceInAPlainRegionWorksAtAnotherAddress) {
  Process other = child([&] {
    const Runtime runtime = connect();
    const Region region = attach_elsewhere(runtime, 1_MiB, {.mappable = true, .read_only = true});
    EXPECT_THAT(values_from(reinterpret_cast<Node*>(region.data() + 4096)), testing::ElementsAre(1, 2, 3));
    std::uint64_t value = 0;
    Chain chain;
    chain.get(chain.load(chain.load(0)), bytes_of(value));
    EXPECT_OK(runtime.queue().run(region, chain));
    EXPECT_EQ(value, 2U);
  });
  const Region region = create(connect(), 1_MiB);
  Node* const last = new (region.data() + 64) Node{3};
  new (region.data() + 4096) Node{1, new (region.data() + 500'000) Node{2, last}};
  poke(memory_of(region), 0, 8);
  poke(memory_of(region), 8, 500'000);
  other.write(std::to_string(address_of(region)) + '\n');
  EXPECT_TRUE(passes(other));
}

TEST_F(SharedProcesses, RacingOpenersMakeOneHeapAndOneRoot) {
  const Runtime runtime = connect();
  const Region region = create(runtime, 256_KiB);
  std::vector<Region> mappings;
  while (mappings.size() < 4) mappings.push_back(attach(runtime));
  const Region start = runtime.acquire({.size = 8, .mappable = true});
  std::atomic_ref arrived(*reinterpret_cast<std::uint64_t*>(start.data()));
  for (int round = 0; round < 40; ++round) {
    std::ranges::fill(memory_of(region), std::byte{0});
    arrived = 0;
    std::vector<Process> openers;
    openers.reserve(mappings.size());
    for (const Region& mapping : mappings) {
      openers.push_back(child([&] {
        for (++arrived; arrived != mappings.size();) std::this_thread::yield();
        ++*SharedHeap(mapping).find_or_create<std::atomic<int>>("count", 100);
      }));
    }
    for (Process& opener : openers) ASSERT_TRUE(passes(opener));
    const SharedHeap heap(region);
    heap.check();
    ASSERT_EQ(*heap.find<std::atomic<int>>("count"), 104);
    ASSERT_EQ(heap.stats().blocks, 1U);
  }
}

TEST_F(SharedProcesses, AReadOnlyAttacherFindsRootsAndChangesNothing) {
  const Runtime runtime = connect();
  const Region region = create(runtime, 1_MiB), view = attach(runtime, true);
  EXPECT_THAT([&] { SharedHeap{view}; }, refuses(Errc::not_found, "no shared heap yet"));
  SharedHeap heap(region), reader(view);
  heap.find_or_create<int>("answer", 42);
  EXPECT_EQ(*reader.find<const int>("answer"), 42);
  EXPECT_EQ(reader.stats().roots, 1U);
  reader.check();
  EXPECT_THAT([&] { return reader.allocate(1); }, refuses(Errc::read_only, "attach it for writing"));
  EXPECT_THAT([&] { reader.remove_root("answer"); }, refuses(Errc::read_only));
}

TEST_F(SharedProcesses, AStoppedHolderTimesWritersOutButNotReadersAndItsDeathFreesThem) {
  struct Stopper {
    Stopper() {
      say("holding");
      std::raise(SIGSTOP);
    }
  };
  Process holder = child([&] {
    hear();
    const Region region = attach(connect());
    SharedHeap(region).find_or_create<Stopper>("never");
  });
  const Region region = create(connect(2s), 1_MiB);
  SharedHeap heap(region);
  heap.find_or_create<int>("answer", 42);
  holder.write("go\n");
  ASSERT_EQ(holder.read_line(), "holding");

  EXPECT_THAT([&] { return heap.allocate(1); }, refuses(Errc::timed_out, "stopped", "kill it"));
  EXPECT_EQ(*SharedHeap(region).find<int>("answer"), 42);
  EXPECT_EQ(heap.find("never"), nullptr);
  holder.kill();
  heap.check();
  EXPECT_EQ(heap.stats().blocks, 1U);
  EXPECT_EQ(heap.stats().recoveries, 1U);
}

TEST_F(SharedProcesses, AnEndedLeaseIsReported) {
  const Runtime runtime = connect();
  const Region region = create(runtime, 1_MiB);
  const SharedHeap heap(region);
  runtime.release("heap");
  EXPECT_TRUE(eventually([&] { return error_of([&] { heap.check(); }) == Errc::lease_ended; }));
}

}  // namespace
}  // namespace weft::test
