// Heaps and arenas through the public interface, on real leases.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <weft/weft.hpp>

#include "tests/base/refusal.hpp"
#include "tests/support/fabric.hpp"

namespace weft {
namespace {

using test::refuses;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class Allocators : public testing::Test {
 protected:
  const test::TemporaryDirectory folder;
  const Runtime runtime =
      Runtime::open({.config_file = folder.write("weft.toml", "[[pool]]\nname = 'small'\nsize = '21M'")});
};

TEST_F(Allocators, ContainersLiveOnAHeapThatOutlivesItsRuntime) {
  Heap heap(Runtime::open(), {.tier = Tier::capacity});
  std::pmr::vector<std::pmr::string> words(&heap);
  for (int i = 0; i < 50'000; ++i) words.emplace_back(std::string(40, 'x') + std::to_string(i));
  for (int i = 0; i < 50'000; ++i) ASSERT_TRUE(words[i].ends_with('x' + std::to_string(i)));
  EXPECT_GT(heap.stats().used, 50'000U * 40);
  EXPECT_GE(heap.stats().size, heap.stats().used);
}

TEST_F(Allocators, AHeapUsesAllOfAPoolSaysWhyItStopsAndGivesItBack) {
  Heap heap(runtime, {.pool = "small"});
  std::vector<void*> blocks(21);
  for (void*& block : blocks)
    block = std::fill_n(static_cast<char*>(heap.allocate(1_MiB)), 1_MiB, 'x') - 1_MiB;
  EXPECT_THAT([&] { return heap.allocate(1_MiB); }, ThrowsMessage<std::bad_alloc>(HasSubstr("small")));

  heap.deallocate(blocks.back(), 1_MiB);
  blocks.back() = heap.allocate(1_MiB);
  for (void* block : blocks) heap.free(block);
  heap.trim();
  EXPECT_EQ(heap.stats().size, 0U);
  EXPECT_TRUE(test::eventually([&] {
    try {
      return runtime.acquire({.size = 20_MiB}).size() != 0;
    } catch (const Error&) {
      return false;
    }
  }));
}

TEST_F(Allocators, TheCInterfaceGivesNullAndTheCause) {
  weft_heap_options options{.struct_size = sizeof options, .limit = 1_MiB};
  weft_heap* heap = nullptr;
  ASSERT_EQ(weft_heap_create(runtime.handle(), &options, &heap), WEFT_OK);
  EXPECT_EQ(weft_malloc(heap, 2_MiB), nullptr);
  EXPECT_THAT(weft_last_error(), HasSubstr("limit of 1 MiB"));
  EXPECT_NE(weft_malloc(heap, 100), nullptr);
  EXPECT_EQ(weft_aligned_alloc(heap, 48, 100), nullptr);
  EXPECT_THAT(weft_last_error(), HasSubstr("power of two"));
  weft_heap_destroy(heap);

  EXPECT_EQ(weft_heap_create(nullptr, nullptr, &heap), WEFT_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(weft_heap_create_in(nullptr, 0, &heap), WEFT_ERROR_INVALID_ARGUMENT);
  weft_arena* arena = nullptr;
  EXPECT_EQ(weft_arena_create(nullptr, &arena), WEFT_ERROR_INVALID_ARGUMENT);
}

TEST_F(Allocators, ARegionsFlagDoesNotPassForOneOfAHeap) {
  for (std::uint32_t flag = WEFT_MAPPABLE; flag <= WEFT_MIRRORED; flag <<= 1U) {
    if (flag == WEFT_ON_NODE) continue;
    const weft_heap_options options{.struct_size = sizeof options, .flags = flag};
    weft_heap* heap = nullptr;
    EXPECT_EQ(weft_heap_create(runtime.handle(), &options, &heap), WEFT_ERROR_INVALID_ARGUMENT) << flag;
  }
}

TEST_F(Allocators, TheCFamilyBehavesAsTheCLibrarysDoes) {
  const Heap owner(runtime);
  weft_heap* heap = owner.handle();
  auto* text = static_cast<char*>(weft_realloc(heap, nullptr, 6));
  std::memcpy(text, "hello", 6);
  text = static_cast<char*>(weft_realloc(heap, text, 3_MiB));
  EXPECT_STREQ(text, "hello");
  EXPECT_GE(weft_usable_size(heap, text), 3_MiB);
  std::fill_n(text, 3_MiB, 'x');
  weft_free(heap, text);
  weft_free(heap, nullptr);
  for (const std::size_t size : {24_KiB, 3_MiB}) {
    auto* zeros = static_cast<char*>(weft_calloc(heap, size / 8, 8));
    EXPECT_EQ(std::count(zeros, zeros + size, 0), size);
  }
  errno = 0;
  EXPECT_EQ(weft_calloc(heap, SIZE_MAX / 2 + 2, 2), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(weft_last_status(), WEFT_ERROR_LIMIT_EXCEEDED);
}

TEST_F(Allocators, TheStandardAllocatorServesAnyContainerAndAlignment) {
  struct alignas(256) Wide {
    int value;
  };
  Heap heap(runtime, {.limit = 8_MiB});
  {
    std::map<int, int, std::less<>, Allocator<std::pair<const int, int>>> squares(heap);
    std::vector<Wide, Allocator<Wide>> wide(3, heap);
    for (int i = 0; i < 1000; ++i) squares[i] = i * i;
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(wide.data()) % 256, 0U);
    EXPECT_GT(heap.stats().used, 1000U * 32);
    try {
      wide.resize(1'000'000);
      ADD_FAILURE() << "the limit was passed";
    } catch (const AllocationError& error) {
      EXPECT_EQ(error.code(), Errc::limit_exceeded);
    }
    EXPECT_EQ(squares.at(999), 999 * 999);
  }
  EXPECT_EQ(heap.stats().used, 0U);
}

TEST_F(Allocators, LinkingTheLibraryLeavesMallocAlone) {
  const test::Result symbols =
      test::run({{"nm", "-D", "--defined-only", test::build_path("lib/libweft.so")}});
  EXPECT_THAT(symbols.out, HasSubstr(" weft_malloc@"));
  for (const char* name : {" malloc", " free", " _Znw", " _Zdl"})
    EXPECT_THAT(symbols.out, Not(HasSubstr(name)));
}

TEST(AllocatorsOnThisHost, ThousandsOfHeapsNeedNoDescriptorEach) {
  const Runtime runtime = Runtime::open();
  std::deque<Heap> heaps;
  std::vector<int*> values(5000);
  for (int i = 0; int*& value : values) value = new (heaps.emplace_back(runtime).allocate(4)) int(i++);
  for (int i = 0; const int* value : values) ASSERT_EQ(*value, i++);
  EXPECT_LT(::dup(0), 100);
}

TEST(AllocatorsOnThisHost, APointerIsLocatedOnItsHeapsNodeAndCanBeMoved) {
  const int here = 0;
  const unsigned node = locate(&here).value();
  Heap heap(Runtime::open(), {.node = node});
  auto* bytes = static_cast<char*>(heap.allocate(1_MiB));
  EXPECT_EQ(locate(bytes + 512_KiB), std::nullopt);
  std::fill_n(bytes, 1_MiB, 'x');
  EXPECT_EQ(locate(bytes + 512_KiB), node);
  move_to({.tier = Tier::capacity}, bytes + 5, 1_MiB - 5);
  move_to({.node = node}, bytes, 1_MiB);
  EXPECT_EQ(locate(bytes), node);
  EXPECT_EQ(std::count(bytes, bytes + 1_MiB, 'x'), 1 << 20);

  EXPECT_THAT([&] { move_to({.node = 999}, bytes, 1); }, refuses(Errc::not_found, "node 999"));
  EXPECT_THAT([&] { move_to({.pool = "cxl0"}, bytes, 1); }, refuses(Errc::invalid_argument, "copy"));
  EXPECT_THAT([&] { move_to({}, bytes, SIZE_MAX); }, refuses(Errc::invalid_argument, "not all mapped"));
  EXPECT_THAT([] { locate(nullptr); }, refuses(Errc::invalid_argument, "not all mapped"));
}

TEST(AllocatorsOnThisHost, PlacesThatMakeNoSenseAreRefusedAtOnce) {
  const Runtime runtime = Runtime::open();
  const auto making = [&](const HeapOptions& options) {
    return [&runtime, options] { const Heap heap(runtime, options); };
  };
  EXPECT_THAT(making({.node = 999}), refuses(Errc::not_found, "node 999", "weft explain"));
  EXPECT_THAT(making({.tier = Tier::latency, .places = {{}}}), refuses(Errc::invalid_argument, "not both"));
  EXPECT_THAT(making({.places = std::vector<Place>(65)}), refuses(Errc::limit_exceeded, "at most 64"));
  EXPECT_THAT(making({.places = {{.weight = 256}}}), refuses(Errc::invalid_argument, "at most 255"));
  EXPECT_THAT(making({.places = {{.weight = 2}}, .policy = Policy::bind}),
              refuses(Errc::invalid_argument, "interleave"));
}

TEST_F(Allocators, NeitherAFixedHeapNorAnArenaWritesToItsRegion) {
  const Region region = runtime.acquire({.size = 1_MiB, .mappable = true});
  std::fill_n(region.data(), 1_MiB, std::byte{7});
  {
    Heap fixed(region);
    Arena arena(region);
    auto* block = static_cast<std::byte*>(fixed.allocate(100));
    EXPECT_TRUE(block >= region.data() && block + 100 <= region.data() + 1_MiB);
    fixed.free(block);
    arena.free(arena.allocate(100));
  }
  EXPECT_EQ(std::count(region.data(), region.data() + 1_MiB, std::byte{7}), 1 << 20);
}

TEST_F(Allocators, AFixedHeapNeedsAMappableWritableRegion) {
  const Region plain = runtime.acquire({.size = 1_MiB, .name = "shared"});
  const Region reader = runtime.attach("shared", {.mappable = true, .read_only = true});
  EXPECT_THAT([&] { Heap heap(plain); }, refuses(Errc::unsupported, "mappable"));
  EXPECT_THAT([&] { Heap heap(reader); }, refuses(Errc::read_only, "read-only"));

  const Region region = runtime.acquire({.size = 1_MiB, .mappable = true});
  std::optional<Heap> first(region);
  EXPECT_THAT([&] { Heap second(region); }, refuses(Errc::invalid_argument, "another heap"));
  first.reset();
  EXPECT_NE(Heap(region).allocate(1_MiB), nullptr);
}

TEST_F(Allocators, AForkedChildCannotHandOutItsParentsMemory) {
  auto heap = std::make_unique<Heap>(runtime);
  auto* kept = new (heap->allocate(8)) std::uint64_t(42);
  heap->free(heap->allocate(8));
  const test::Result child = test::Process::fork([&] {
                               heap->free(kept);
                               if (weft_malloc(heap->handle(), 8) != nullptr) return 1;
                               std::fputs(weft_last_error(), stderr);
                               heap.reset();
                               return weft_malloc(Heap(Runtime::open()).handle(), 8) != nullptr ? 0 : 2;
                             }).finish();
  EXPECT_EQ(child.status, 0);
  EXPECT_THAT(child.err, HasSubstr("parent process"));
  EXPECT_NE(heap->allocate(8), kept);
  EXPECT_EQ(*kept, 42U);
}

TEST(AllocatorsOnAService, AnArenaAndAHeapWorkWhereTheFabricPathIsForced) {
  test::Fabric fabric;
  fabric.add_agent();
  const test::ScopedEnvironment variables(fabric.environment());
  const Runtime runtime = Runtime::open({.transport = Path::fabric});
  const Region region = runtime.acquire({.size = 64_KiB});
  ASSERT_EQ(region.path(), Path::fabric);

  Heap heap(runtime);
  std::pmr::vector<std::uint64_t> offsets(&heap);
  Arena arena(region);
  Queue queue = runtime.queue();
  for (std::uint64_t i = 0; i < 64; ++i) {
    ASSERT_FALSE(queue.store(region, offsets.emplace_back(arena.allocate(1000, 1024)), i));
  }
  EXPECT_THAT([&] { return arena.allocate(1000); }, refuses(Errc::out_of_memory, "64 KiB"));
  for (std::uint64_t i = 0; i < 64; ++i) {
    std::uint64_t value = 0;
    ASSERT_FALSE(queue.load(region, offsets[i], value));
    EXPECT_EQ(value, i);
    arena.free(offsets[i]);
  }
  EXPECT_EQ(arena.used(), 0U);
  EXPECT_THAT([&] { arena.free(offsets[0]); }, refuses(Errc::invalid_argument, "freed already"));
}

}  // namespace
}  // namespace weft
