// What only block regions do, and what operations on them cost in commands.
#include "tests/conformance/model.hpp"
#include "tests/conformance/property.hpp"
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

class Blocks : public Conformance {
 protected:
  void SetUp() override { copy(memory, array); }

  std::uint64_t commands_for(const Operation& operation) {
    return cost_of(queue, [&] { EXPECT_OK(queue.execute(operation)); }).messages;
  }
  /// Of a get, and then of a put.
  std::pair<std::uint64_t, std::uint64_t> commands_for(std::uint64_t offset, const Layout& layout) {
    Bytes bytes(layout.size());
    return {commands_for(Operation::get(region, offset, bytes).region_layout(layout)),
            commands_for(Operation::put(region, offset, bytes).region_layout(layout))};
  }

  Subject subject = site.subject(3_MiB + 100);
  const Region& region = subject.region;
  const std::span<std::byte> memory = subject.memory;
  const std::uint64_t block = region.block_size();
  Bytes array = noise(memory.size(), 1);
};

TEST_F(Blocks, HaveThePoolsSizeAndTheWaysTransport) {
  EXPECT_EQ(block, site.way().pool.find("4096") == std::string::npos ? 512U : 4096U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, site.way().name.ends_with("rdma") ? "NVMe/RDMA" : "NVMe/TCP",
                      region.path_reason());
  EXPECT_ERROR(error_of([&] { runtime.attach(subject.handle, {.mappable = true}); }), no_path);
}

TEST_F(Blocks, RefuseAtomics) {
  std::uint64_t word = 7;
  EXPECT_ERROR(queue.load(region, 0, word), unsupported);
  EXPECT_ERROR(queue.fetch_add(region, 0, 1, word), unsupported);
  EXPECT_ERROR(queue.wait_until(region, 0, Compare::equal, 1UL), unsupported);
  EXPECT_EQ(word, 7U);
  Chain chain;
  chain.store(8, 1);
  chain.fetch_add(0, 1);
  EXPECT_ERROR(queue.run(region, chain), unsupported);
  EXPECT_EQ(queue.last_failure().step(), 1U);
  poke(array, 8, 1);
  EXPECT_TRUE(same_bytes(memory, array));
}

TEST_F(Blocks, ZeroClearsExactlyItsRange) {
  EXPECT_TRUE(holds_for_all([&] {
    const std::uint64_t size =
        one_of<std::uint64_t>({between(0, 2 * block), between(0, 64) * block, between(0, 3_MiB)});
    const std::uint64_t offset = between(0, memory.size() - size) / one_of<std::uint64_t>({1, block});
    Bytes expected = array;
    std::memset(&expected[offset], 0, size);
    Verdict verdict = succeeded(queue.execute(Operation::zero(region, offset, size)));
    if (verdict) verdict = same_bytes(memory, expected);
    copy(memory, array);
    return verdict << "; " << size << " bytes at " << offset;
  }));
  // Linux's target fails Write Zeroes on a loop device that may punch no holes.
  EXPECT_EQ(cost_of(queue, [&] { EXPECT_OK(queue.execute(Operation::zero(region, 0, 1_MiB))); }).wire_bytes,
            site.way().name.starts_with("nvmet") ? 1_MiB : 0);
}

TEST_F(Blocks, DiscardLeavesAloneWhatIsNotAWholeBlockOfItsRange) {
  EXPECT_EQ(commands_for(Operation::discard(region, 1, 2 * block - 2)), 0U);
  EXPECT_LE(commands_for(Operation::discard(region, 1, 1_MiB)), 1U);
  EXPECT_TRUE(same_bytes(memory.first(block), std::span(array).first(block)));
  EXPECT_TRUE(same_bytes(memory.subspan(1_MiB), std::span(array).subspan(1_MiB)));
  EXPECT_OK(queue.put(region, 0, array));
  EXPECT_TRUE(same_bytes(memory, array));
}

TEST_F(Blocks, LayoutsMergeIntoTheFewestCommands) {
  using Commands = std::pair<std::uint64_t, std::uint64_t>;
  // A put whose blocks hold other bytes too reads them first.
  EXPECT_EQ(commands_for(block, Layout::strided(16 * block, {})), Commands(1, 1));
  EXPECT_EQ(commands_for(3, Layout::strided(16 * block, {})), Commands(1, 2));
  EXPECT_EQ(commands_for(0, Layout::strided(8, {{1024, 64}})), Commands(1, 2));
  EXPECT_EQ(commands_for(0, Layout::strided(8, {{8, 16_KiB}, {2048, 8}})), Commands(1, 1)) << "transposed";
  EXPECT_EQ(commands_for(0, Layout::strided(block, {{8, 2 * block}})), Commands(1, 8))
      << "a put skips no block";
  EXPECT_EQ(commands_for(0, Layout::strided(block, {{3, 1_MiB}})), Commands(3, 3));
  model::Blocks shuffled = model::strided(64, {{1024, 64}});
  std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937_64(1));
  EXPECT_EQ(commands_for(0, Layout::pieces(shuffled)), Commands(1, 1));
  EXPECT_TRUE(same_bytes(memory, array));
}

TEST_F(Blocks, OneSubmissionIsOneSystemCallOrDoorbell) {
  Bytes bytes(32 * block);
  ASSERT_OK(queue.get(region, 0, bytes));
  for (std::uint64_t at = 0; at < bytes.size(); at += block)
    ASSERT_OK(queue.prepare(Operation::get(region, 2 * at, std::span(bytes).subspan(at, block))));
  const QueueStats cost = cost_of(queue, [&] { queue.drain(); });
  EXPECT_EQ(std::tuple(cost.messages, cost.doorbells, cost.round_trips), std::tuple(32U, 1U, 1U));
}

TEST_F(Blocks, QueuedWritesThatShareBlocksAllLand) {
  const Bytes bytes = noise(20'000, 2);
  for (std::uint64_t at = 0, size = 1; at + size <= bytes.size(); at += size, size = size * 7 % 301) {
    const std::span piece = std::span(bytes).subspan(at, size);
    ASSERT_OK(
        queue.prepare(size % 5 == 0 ? Operation::zero(region, at, size) : Operation::put(region, at, piece)));
    copy(std::span(array).subspan(at), size % 5 == 0 ? Bytes(size) : Bytes(piece.begin(), piece.end()));
  }
  for (const Completion& completion : finish_all(queue)) ASSERT_OK(completion.error());
  EXPECT_TRUE(same_bytes(memory, array));
}

TEST_F(Blocks, QueuesOnBlocksOfTheirOwnLeaveEachOthersAlone) {
  constexpr std::uint64_t threads = 3, rows = 40;
  const Layout own = Layout::strided(block - 2, {{rows, threads * block}});
  {
    std::vector<std::jthread> writers;
    for (std::uint64_t thread = 0; thread < threads; ++thread) {
      model::scatter(std::span(array).subspan(thread * block + 1),
                     model::strided(block - 2, {{rows, threads * block}}), noise(own.size(), thread + 9));
      writers.emplace_back([&, thread] {
        Queue mine = runtime.queue();
        for (std::uint64_t round = 0; round < 10; ++round)
          EXPECT_OK(mine.put(region, thread * block + 1, own, noise(own.size(), thread + round)));
      });
    }
  }
  EXPECT_TRUE(same_bytes(memory, array));
}

TEST_F(Blocks, OneSubmissionCopiesMemoryToThemAndFlushes) {
  const Region source = runtime.acquire({.size = 1_MiB});
  ASSERT_OK(queue.put(source, 0, noise(1_MiB, 3)));
  Bytes carrier(1_MiB);
  ASSERT_OK(queue.prepare(Operation::get(source, 0, carrier)));
  ASSERT_OK(queue.prepare(Operation::put(region, 5, carrier).fenced()));
  ASSERT_OK(queue.prepare(Operation::persist(region, 5, 1_MiB).fenced()));
  for (const Completion& completion : finish_all(queue)) EXPECT_OK(completion.error());
  EXPECT_TRUE(same_bytes(memory.subspan(5, 1_MiB), noise(1_MiB, 3)));
}

}  // namespace
}  // namespace weft::test
