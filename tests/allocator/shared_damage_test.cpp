// Regions that hold no heap, another version of one, or a damaged one.
#include <sys/mman.h>

#include "allocator/shared/format.hpp"
#include "tests/allocator/shared_rig.hpp"

namespace weft::test {
namespace {

using allocator::shared::Geometry;
using allocator::shared::Header;

class SharedDamage : public testing::Test {
 protected:
  template <class Matcher>
  void expect_refused_unchanged(const Region& wrong, Matcher matcher) {
    const Bytes before = image_of(wrong);
    EXPECT_THAT([&] { SharedHeap{wrong}; }, matcher);
    EXPECT_TRUE(same_bytes(memory_of(wrong), before));
  }

  const Runtime runtime = Runtime::open();
  const Region region = runtime.acquire({.size = 64_KiB, .mappable = true});
  const std::span<std::byte> memory = memory_of(region);
};

TEST_F(SharedDamage, OtherDataIsRefusedWhereverItLies) {
  const Region odd = runtime.acquire({.size = 100'003, .mappable = true});
  for (const std::uint64_t offset : {0, 7, 64, 50'000, 100'002}) {
    odd.data()[offset] = std::byte{1};
    expect_refused_unchanged(odd, refuses(Errc::invalid_argument, "not a shared heap"));
    odd.data()[offset] = std::byte{0};
  }
  EXPECT_NO_THROW(SharedHeap(odd).check());
}

TEST_F(SharedDamage, ANewerFormatIsRefused) {
  SharedHeap{region};
  poke(memory, 0, peek(memory, 0) + (std::uint64_t{1} << allocator::shared::version_shift));
  expect_refused_unchanged(region, refuses(Errc::unsupported, "format 2", "newer"));
}

TEST_F(SharedDamage, ARegionThatCannotHoldAHeapIsRefused) {
  expect_refused_unchanged(runtime.acquire({.size = 64_KiB - 1, .mappable = true}),
                           refuses(Errc::limit_exceeded, "64 KiB"));
  const Region larger = runtime.acquire({.size = 1_MiB, .mappable = true});
  expect_refused_unchanged(runtime.expose(memory_of(larger).subspan(8)), refuses(Errc::misaligned, "4096"));
  const Region unmapped = runtime.acquire({.size = 1_MiB});
  EXPECT_THAT([&] { SharedHeap{unmapped}; }, refuses(Errc::unsupported, "mappable"));
}

TEST_F(SharedDamage, AHeapWithAnErasedHeaderIsNotMadeAfresh) {
  Record* const record = Record{99, 1}.write_to(SharedHeap(region).allocate(200));
  std::ranges::fill(memory.subspan(8, sizeof(Header) - 8), std::byte{0});
  EXPECT_THAT([&] { SharedHeap{region}; }, refuses(Errc::malformed, "erased"));
  EXPECT_TRUE(record->whole());
}

TEST_F(SharedDamage, AnOverrunIsReportedAndTheSlotKeepsItsBlock) {
  SharedHeap heap(region);
  auto& slot = *heap.find_or_create<OffsetPtr<std::byte>>("slot");
  std::byte* const block = heap.allocate_into(slot, 64);
  std::memset(block, 'x', 72);
  EXPECT_THAT([&] { heap.free_from(slot); }, refuses(Errc::malformed, "header is overwritten"));
  EXPECT_EQ(slot.get(), block);
  EXPECT_THAT([&] { return heap.allocate(1); }, refuses(Errc::malformed));
  EXPECT_THAT([&] { heap.check(); }, refuses(Errc::malformed));
}

// The heap lies between inaccessible pages, so a stray access ends the test.
TEST_F(SharedDamage, AnyDamagedWordIsReportedByCheckOrHarmless) {
  const Region fenced = runtime.acquire({.size = 192_KiB, .mappable = true});
  const std::span<std::byte> bytes = memory_of(fenced).subspan(64_KiB, 64_KiB);
  for (std::byte* fence : {fenced.data(), fenced.data() + 128_KiB})
    ASSERT_EQ(::mprotect(fence, 64_KiB, PROT_NONE), 0);
  const Region inner = Runtime::open({.timeout = 1ms}).expose(bytes);
  SharedHeap heap(inner);
  std::vector<void*> blocks, live;
  for (std::size_t i = 0; i < 24; ++i) blocks.push_back(heap.allocate(16 + i % 3 * 40));
  for (std::size_t i = 0; i < 24; ++i) i % 2 == 0 ? heap.free(blocks[i]) : live.push_back(blocks[i]);
  heap.find_or_create<OffsetPtr<int>>("slot");
  const Bytes sound = image_of(inner);

  const auto works = [](const std::function<void()>& call) {
    try {
      call();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  };
  const auto use = [&] {
    bool fine = works([&] { SharedHeap(inner).stats(); });
    fine &= works([&] { heap.create_into(*heap.find_or_create<OffsetPtr<int>>("slot")); });
    for (const std::size_t size : {16, 90, 3000})
      fine &= works([&] { std::memset(heap.allocate(size, 64), 1, size); });
    for (void* block : live) fine &= works([&] { heap.free(block); });
    fine &= works([&] { heap.remove_root("slot"); });
    return works([&] { heap.check(); }) && fine;
  };

  std::mt19937_64 random(1);
  int reported = 0;
  const std::uint64_t first = Geometry(bytes.size()).first;
  for (std::uint64_t offset = 0; offset < first + 2048; offset += 8) {
    const std::uint64_t was = peek(sound, offset);
    if (was == 0 && offset > offsetof(Header, lists) && offset < Geometry::bitmap && random() % 16 != 0)
      continue;
    for (const std::uint64_t value :
         {std::uint64_t{0}, was ^ 1, was + 16, was - 16, first, offset / 16 * 16 - 16, bytes.size(),
          ~std::uint64_t{0}, std::uint64_t{random()}}) {
      if (value == was) continue;
      copy(bytes, sound);
      poke(bytes, offset, value);
      const bool passed = works([&] { heap.check(); });
      reported += !passed;
      ASSERT_TRUE(use() || !passed) << "check missed " << value << " at " << offset;
    }
  }
  EXPECT_GT(reported, 1000);
}

}  // namespace
}  // namespace weft::test
