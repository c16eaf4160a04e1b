// Windows, with a process for each host.
#include "tests/system/stores/ranks.hpp"
#include "tests/system/stores/site.hpp"

namespace weft::test {
namespace {

class Windows : public testing::Test {
 protected:
  TemporaryDirectory folder;
  std::string path = zeroed_file(folder, "shared", 2_MiB);
};

TEST_F(Windows, TwoRanksExchangeDataAndCountExactly) {
  for (const bool coherent : {false, true}) {
    const auto rank = [&](unsigned number) {
      return child([&] { exchange_and_count({path, coherent ? 1_MiB : 0, 1_MiB, number, coherent}, 2000); });
    };
    Process second = rank(1);
    EXPECT_TRUE(passes(rank(0)));
    EXPECT_TRUE(passes(second));
  }
}

TEST_F(Windows, MoreThreadsThanMailboxesCountExactly) {
  const Runtime runtime = Runtime::open({.timeout = patience});
  const Region first = runtime.map({.path = path});
  const Region last = runtime.map({.path = path, .rank = 63});
  EXPECT_EQ(last.size(), 2_MiB - 64_KiB);
  {
    std::vector<std::jthread> threads(7);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Queue queue = runtime.queue();
        for (std::uint64_t turn = 0, previous = 0; turn < 100; ++turn)
          EXPECT_OK(queue.fetch_add(last, 0, 1, previous));
      });
    }
  }
  std::uint64_t total = 0;
  EXPECT_OK(runtime.queue().load(first, 0, total));
  EXPECT_EQ(total, 700U);
}

TEST_F(Windows, WithoutRankZeroAnAtomicTimesOutAndIsNotAppliedLater) {
  const Runtime hasty = Runtime::open({.timeout = 50ms});
  EXPECT_ERROR(error_of([&] { hasty.map({.path = path, .rank = 1}); }), timed_out);
  hasty.map({.path = path});
  const Region region = hasty.map({.path = path, .rank = 1});
  Queue queue = hasty.queue();
  EXPECT_OK(queue.put(region, 64, noise(8, 1)));
  std::uint64_t word = 0;
  EXPECT_ERROR(queue.fetch_add(region, 0, 1, word), timed_out);
  EXPECT_EQ(queue.last_failure().outcome(), Outcome::unknown);
  const Region successor = hasty.map({.path = path});
  EXPECT_TRUE(eventually([&] { return !queue.load(region, 0, word); }));
  EXPECT_EQ(word, 0U);
  EXPECT_TRUE(same_bytes(memory_of(successor).subspan(64, 8), noise(8, 1)));
}

TEST_F(Windows, MistakesAreRefusedAndForeignDataIsLeftAlone) {
  const Runtime runtime = Runtime::open();
  const auto refusal = [&](const Window& window) { return error_of([&] { runtime.map(window); }); };
  EXPECT_ERROR(refusal({}), invalid_argument);
  EXPECT_ERROR(refusal({.path = path, .rank = 64}), limit_exceeded);
  EXPECT_ERROR(refusal({.path = path, .offset = 8}), misaligned);
  EXPECT_ERROR(refusal({.path = path, .size = 64_KiB}), out_of_range);
  EXPECT_ERROR(refusal({.path = path, .offset = 4096, .size = 2_MiB}), out_of_range);
  EXPECT_ERROR(refusal({.path = path, .offset = 4_MiB}), out_of_range);
  const std::string foreign(1_MiB, 'x');
  EXPECT_ERROR(refusal({.path = folder.write("foreign", foreign)}), denied);
  EXPECT_TRUE(read_file(folder / "foreign") == foreign);

  const Region region = runtime.map({.path = path});
  EXPECT_ERROR(refusal({.path = path}), busy);
  EXPECT_ERROR(refusal({.path = path, .size = 1_MiB, .rank = 1}), invalid_argument);
  EXPECT_ERROR(refusal({.path = path, .rank = 1, .coherent = true}), invalid_argument);
  EXPECT_ERROR(error_of([&] { region.ticket(); }), unsupported);
  EXPECT_ERROR(error_of([&] { const SharedHeap heap(region); }), unsupported);
  EXPECT_ERROR(runtime.queue().persist(region, 0, 8), unsupported);
}

}  // namespace
}  // namespace weft::test
