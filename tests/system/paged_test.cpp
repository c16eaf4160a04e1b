// A region behind a pointer.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <csignal>

#include "tests/support/userfault.hpp"
#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

constexpr std::size_t page = 4096;

std::span<std::byte> memory_of(const PagedView& view) { return {view.data(), view.size()}; }

std::size_t resident_bytes(const PagedView& view) {
  std::vector<unsigned char> flags((view.size() + page - 1) / page);
  EXPECT_EQ(::mincore(view.data(), view.size(), flags.data()), 0);
  return page * std::ranges::count_if(flags, [](unsigned char flag) { return (flag & 1) != 0; });
}

void touch(const PagedView& view, std::uint64_t offset) {
  [[maybe_unused]] const std::byte seen = *static_cast<const volatile std::byte*>(view.data() + offset);
}

class Paged : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_userfaultfd()) GTEST_SKIP() << no_userfaultfd;
    fabric.add_agent({.memory = "",
                      .config = "[[pool]]\nname = 'far'\nsize = '256M'\n[[pool]]\nname = 'disks'\nkind = "
                                "'block'\nsize = '64M'"});
  }

  Region filled(const Runtime& runtime, const Request& request) {
    Region region = runtime.acquire(request);
    EXPECT_OK(runtime.queue().put(region, 0, noise(request.size, 1)));
    return region;
  }

  Fabric fabric;
};

class PagedOnAnyPath : public Paged, public testing::WithParamInterface<Path> {};
INSTANTIATE_TEST_SUITE_P(, PagedOnAnyPath, testing::Values(Path::mapped, Path::fabric, Path::nvme),
                         [](const auto& row) { return row.param == Path::nvme ? "nvme" : path_name(row); });

TEST_P(PagedOnAnyPath, BehavesAsPlainMemoryUnderAnyUseAndHint) {
  const bool block = GetParam() == Path::nvme;
  const Runtime runtime = open_client(fabric, block ? Path::fabric : GetParam());
  Queue queue = runtime.queue();
  for (const bool blank : {false, true}) {
    const Request request{.size = 6_MiB + (block ? 512 : 100), .block = block};
    const Region region = blank ? runtime.acquire(request) : filled(runtime, request);
    Bytes model = blank ? Bytes(region.size()) : noise(region.size(), 1);
    std::optional<PagedView> view(std::in_place, region, PagedOptions{.cache_size = 1_MiB, .blank = blank});
    std::mt19937_64 random(1);
    for (int round = 0; round < 1500; ++round) {
      const std::size_t size = 1 + random() % (random() % 16 == 0 ? 400_KiB : 6000);
      const std::size_t offset = std::min(random() % model.size(), model.size() - size);
      const std::span part = std::span(model).subspan(offset, size);
      switch (random() % 16) {
        case 0: view->prefetch(offset, size); break;
        case 1: view->evict(offset, size); break;
        case 2: view->flush(offset, size); break;
        case 3: view->unpin(0, view->size()), view->pin(offset, size); break;
        case 4: ASSERT_LE(view->stats().resident, 1_MiB); break;
        default:
          if (random() % 2 == 0) fill(part, round), copy(memory_of(*view).subspan(offset), part);
          ASSERT_TRUE(same_bytes(memory_of(*view).subspan(offset, size), part)) << round;
      }
    }
    EXPECT_TRUE(same_bytes(memory_of(*view), model));
    EXPECT_LE(resident_bytes(*view), 1_MiB);
    view.reset();
    EXPECT_TRUE(same_bytes(contents(queue, region), model));
  }
}

TEST_F(Paged, ThreadsLoseNoStoreToEviction) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = runtime.acquire({.size = 4_MiB});
  const PagedView view(region, {.cache_size = 1_MiB});
  constexpr std::size_t pages = 4_MiB / page, laps = 4, threads = 3;
  const auto word = [&](std::size_t index) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(view.data() + index * page));
  };
  {
    std::vector<std::jthread> adders;
    for (const std::size_t stride : std::array<std::size_t, threads>{1, pages - 1, 389}) {
      adders.emplace_back([&, stride] {
        for (std::size_t step = 0; step < laps * pages; ++step) ++word(step * stride % pages);
      });
    }
    for (int i = 0; i < 20; ++i) view.flush();
  }
  for (std::size_t index = 0; index < pages; ++index) ASSERT_EQ(word(index), laps * threads) << index;
}

TEST_F(Paged, AViewOfANewRegionSeesWhatAQueueWritesLater) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = runtime.acquire({.size = 4_MiB});
  const PagedView view(region, {.cache_size = 1_MiB});
  ASSERT_OK(runtime.queue().put(region, 0, noise(4_MiB, 1)));
  EXPECT_TRUE(same_bytes(memory_of(view), noise(4_MiB, 1)));
}

TEST_F(Paged, FetchesNoPageThatWasNeverWrittenAndWritesNoneThatIsClean) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = runtime.acquire({.size = 16_MiB});
  const PagedView view(region, {.cache_size = 2_MiB, .blank = true});
  fill(memory_of(view).first(4_MiB), 1);
  EXPECT_TRUE(all_zero(memory_of(view).subspan(4_MiB)));
  view.evict(0, view.size());
  EXPECT_EQ(view.stats().fetched, 0U);
  EXPECT_EQ(view.stats().written, 4_MiB);
  EXPECT_LE(view.stats().transfers, 4_MiB / page / 8);
  EXPECT_EQ(resident_bytes(view), 0U);

  EXPECT_TRUE(same_bytes(memory_of(view).first(4_MiB), noise(4_MiB, 1)));
  EXPECT_TRUE(all_zero(memory_of(view).subspan(4_MiB)));
  view.flush();
  EXPECT_GE(view.stats().fetched, 4_MiB);
  EXPECT_LE(view.stats().fetched, 5_MiB);
  EXPECT_EQ(view.stats().written, 4_MiB);
}

TEST_F(Paged, FetchesAheadAlongAnyEvenStride) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = filled(runtime, {.size = 32_MiB});
  for (const std::int64_t stride : {1, -1, 5, -7}) {
    const PagedView view(region, {.cache_size = 8_MiB});
    const std::int64_t count = 32_MiB / page / std::abs(stride);
    for (std::int64_t step = 0; step < count; ++step)
      touch(view, (stride > 0 ? step : step - count + 1) * stride * page);
    EXPECT_LE(view.stats().transfers, count / 16U) << stride;
    EXPECT_LE(view.stats().fetched, (count + 8) * page) << stride;
  }
}

TEST_F(Paged, HintsKeepAndFetchWhatTheySay) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = filled(runtime, {.size = 16_MiB});
  const PagedView view(region, {.cache_size = 4_MiB});
  const auto faults_in = [&](std::uint64_t offset) {
    const std::uint64_t before = view.stats().faults;
    EXPECT_TRUE(same_bytes(memory_of(view).subspan(offset, 1_MiB),
                           std::span<const std::byte>(noise(16_MiB, 1)).subspan(offset, 1_MiB)));
    return view.stats().faults - before;
  };
  view.prefetch(2_MiB, 1_MiB);
  EXPECT_TRUE(eventually([&] { return resident_bytes(view) == 1_MiB; }));
  EXPECT_EQ(faults_in(2_MiB), 0U);

  view.pin(0, 1_MiB);
  for (std::uint64_t offset = 0; offset < view.size(); offset += page) touch(view, offset);
  view.evict(0, view.size());
  EXPECT_EQ(faults_in(0), 0U);
  std::string sentence;
  EXPECT_ERROR(error_of([&] { view.pin(1_MiB, 1_MiB + 1); }, &sentence), limit_exceeded);
  EXPECT_THAT(sentence, HasSubstr("half of the cache, 2 MiB"));
  view.unpin(0, 1_MiB);
  view.evict(0, 1_MiB);
  EXPECT_GT(faults_in(0), 0U);
  EXPECT_ERROR(error_of([&] { view.flush(16_MiB, 1); }), out_of_range);
  EXPECT_ERROR(error_of([&] { PagedView(region, {.cache_size = 4_KiB}); }), invalid_argument);
}

TEST_F(Paged, TwoViewsThatWriteSideBySideKeepOffEachOthersPages) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = runtime.acquire({.size = 8_MiB, .name = "shared"});
  {
    const PagedView lower(region), upper(region);
    fill(memory_of(lower).first(3_MiB), 1);
    fill(memory_of(upper).subspan(3_MiB), 2);
  }
  Queue queue = runtime.queue();
  const Bytes all = contents(queue, region);
  EXPECT_TRUE(same_bytes(std::span(all).first(3_MiB), noise(3_MiB, 1)));
  EXPECT_TRUE(same_bytes(std::span(all).subspan(3_MiB), noise(5_MiB, 2)));
}

TEST_F(Paged, AHeapSitsOnIt) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = runtime.acquire({.size = 32_MiB, .name = "heap"});
  const PagedView view(region, {.cache_size = 2_MiB, .blank = true});
  Heap heap(view);
  std::pmr::vector<std::pmr::string> lines(&heap);
  for (int i = 0; i < 20'000; ++i) lines.emplace_back(400, static_cast<char>('a' + i % 26));
  for (int i = 0; i < 20'000; ++i)
    ASSERT_EQ(std::string_view(lines[i]), std::string(400, static_cast<char>('a' + i % 26)));
  EXPECT_GT(view.stats().fetched, 4_MiB);

  const Region readable = runtime.attach("heap", {.read_only = true});
  const PagedView read_only(readable);
  EXPECT_ERROR(error_of([&] { const Heap refused(read_only); }), read_only);
  view.flush();
  EXPECT_TRUE(same_bytes(memory_of(read_only).first(4_MiB), memory_of(view).first(4_MiB)));
}

TEST_F(Paged, SystemCallsUseAnyPageOrWithoutTheRightOnlyPinnedOnes) {
  EXPECT_TRUE(passes(child([&] {
    const Runtime runtime = open_client(fabric, Path::fabric);
    const Region region = filled(runtime, {.size = 8_MiB});
    const base::Fd zeros(::open("/dev/zero", O_RDONLY));
    for (const bool dropped : {false, true}) {
      if (dropped && ::setresuid(65534, 65534, 65534) != 0) return;
      const PagedView view(region, {.cache_size = 1_MiB});
      const std::uint64_t offset = dropped ? 4_MiB : 0;
      const bool served = view.stats().serves_kernel != 0;
      EXPECT_EQ(::read(zeros.get(), view.data() + offset, 2_MiB), served ? 2_MiB : -1);
      view.pin(offset, page);
      EXPECT_EQ(::read(zeros.get(), view.data() + offset, page), page);
      EXPECT_TRUE(all_zero(memory_of(view).subspan(offset, served ? 2_MiB : page)));
    }
  })));
}

TEST_F(Paged, AForkedChildHasNothingThere) {
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = filled(runtime, {.size = 1_MiB});
  const PagedView view(region);
  EXPECT_TRUE(passes(child([&] {
    unsigned char flag = 0;
    EXPECT_NE(::mincore(view.data(), page, &flag), 0);
    EXPECT_ERROR(error_of([&] { view.flush(); }), forked);
  })));
  EXPECT_TRUE(same_bytes(memory_of(view), noise(1_MiB, 1)));
}

TEST_F(Paged, ALostRegionRaisesSigbusWithOneLine) {
  for (const std::string fate : {"frozen", "released", "killed"}) {
    Process holder = child([&] {
      std::signal(SIGBUS, SIG_DFL);
      const Runtime runtime = Runtime::open({.service = fabric.url(),
                                             .ca_file = fabric.ca_file(),
                                             .token = fabric.token(),
                                             .transport = Path::fabric,
                                             .timeout = 3s});
      const Region region = filled(runtime, {.size = 8_MiB, .name = fate});
      const PagedView view(region, {.cache_size = 1_MiB});
      touch(view, 0);
      say("holding");
      hear();
      if (fate == "released") runtime.release(fate);
      touch(view, 5_MiB);
      say("read on");
    });
    ASSERT_EQ(holder.read_line(), "holding");
    if (fate == "frozen") fabric.agent().freeze();
    if (fate == "killed") fabric.agent().kill();
    const Result result = holder.finish("\n");
    EXPECT_EQ(result.status, 128 + SIGBUS) << fate;
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, testing::MatchesRegex("weft: the far memory at 0x[0-9a-f]+ \\(8 MiB in far\\) is "
                                                  "lost: a page cannot be fetched: [a-z ]+\n"));
    if (fate == "frozen") fabric.agent().thaw();
  }
}

TEST_F(Paged, AFlushThatFailsLeavesThePagesToTheNext) {
  const Runtime runtime = Runtime::open({.service = fabric.url(),
                                         .ca_file = fabric.ca_file(),
                                         .token = fabric.token(),
                                         .transport = Path::fabric,
                                         .timeout = 3s});
  const Region region = runtime.acquire({.size = 1_MiB});
  const PagedView view(region);
  fill(memory_of(view), 2);
  view.flush(0, page);
  fabric.agent().freeze();
  EXPECT_ERROR(error_of([&] { view.flush(); }), timed_out);
  fabric.agent().thaw();
  view.flush();
  Queue queue = runtime.queue();
  EXPECT_TRUE(same_bytes(contents(queue, region), noise(1_MiB, 2)));
}

TEST_F(Paged, OnAMirrorItOutlivesAServer) {
  fabric.add_agent();
  const Runtime runtime = open_client(fabric, Path::fabric);
  const Region region = runtime.acquire({.size = 8_MiB, .pool = "far", .copies = 2});
  const PagedView view(region, {.cache_size = 1_MiB});
  fill(memory_of(view), 3);
  fabric.agent().kill();
  EXPECT_TRUE(same_bytes(memory_of(view), noise(8_MiB, 3)));
}

}  // namespace
}  // namespace weft::test
