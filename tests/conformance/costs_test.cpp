// What operations cost on the wire, by the queue's own counts.
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

class Costs : public Conformance {
 protected:
  // Connects, so that no test counts that.
  void SetUp() override { ASSERT_OK(queue.store(region, 0, 0UL)); }

  // On a mapped region nothing is counted, whatever the work.
  void expect_messages(std::uint64_t fewest, std::uint64_t most, const std::function<void()>& work,
                       bool transfers = true) {
    const QueueStats cost = cost_of(queue, work);
    const bool mapped = site.way().path == Path::mapped;
    if (transfers && site.way().all_one_sided) {
      EXPECT_EQ(cost.messages, 0U);
      EXPECT_GE(cost.one_sided, fewest);
      return;
    }
    EXPECT_GE(cost.messages, mapped ? 0 : fewest);
    EXPECT_LE(cost.messages, mapped ? 0 : most);
    EXPECT_EQ(cost.round_trips, mapped ? 0U : 1U);
    EXPECT_EQ(cost.one_sided, 0U);
    EXPECT_EQ(cost.wire_bytes == 0, mapped);
  }

  Subject subject = site.subject(4_MiB);
  const Region& region = subject.region;
};

TEST_F(Costs, ColumnOfSmallBlocksIsOneMessage) {
  const Layout column = Layout::strided(8, {{1024, 64}});
  Buffer buffer(8_KiB, 1);
  expect_messages(1, 1, [&] { EXPECT_OK(queue.put(region, 0, column, buffer.bytes())); });
  expect_messages(1, 1, [&] { EXPECT_OK(queue.get(region, 0, column, buffer.bytes())); });
  EXPECT_LE(cost_of(queue, [&] { EXPECT_OK(queue.put(region, 0, column, buffer.bytes())); }).wire_bytes,
            9_KiB);
}

TEST_F(Costs, ADenseRowIsReadWithItsGapsOverTheFabric) {
  constexpr std::uint64_t block = 100, stride = 170, count = 9000;
  const Layout row = Layout::strided(block, {{count, stride}});
  const Bytes source = noise(row.extent(), 1);
  // It ends where the region does, so no read may take the last gap along.
  const std::uint64_t offset = region.size() - row.extent();
  ASSERT_OK(queue.put(region, offset, source));
  Bytes packed(row.size()), wanted;
  for (auto at = source.begin(); wanted.size() < packed.size();
       at += wanted.size() < packed.size() ? stride : 0)
    wanted.insert(wanted.end(), at, at + block);

  const QueueStats cost = cost_of(queue, [&] { EXPECT_OK(queue.get(region, offset, row, packed)); });
  EXPECT_TRUE(same_bytes(packed, wanted));
  if (site.way().path != Path::fabric || site.way().all_one_sided || region.mirrored()) return;
  EXPECT_EQ(cost.messages, 0U);
  EXPECT_LE(cost.one_sided, 16U);
  EXPECT_LE(cost.wire_bytes, row.extent());
}

TEST_F(Costs, EightDependentReadsAreOneMessage) {
  for (std::uint64_t hop = 0; hop < 8; ++hop) poke(subject.memory, hop * 4_KiB, (hop + 1) * 4_KiB);
  Chain chain;
  Value at = chain.load(0);
  for (int hop = 1; hop < 8; ++hop) at = chain.load(at);
  expect_messages(
      1, 1, [&] { EXPECT_OK(queue.run(region, chain)); }, false);
  EXPECT_EQ(chain.result(at), 32_KiB);
}

TEST_F(Costs, QueuedSmallPutsShareMessagesOrDoorbells) {
  Buffer words(8000, 1);
  const auto put_all = [&] {
    for (std::uint64_t at = 0; at < 8000; at += 8) {
      EXPECT_OK(queue.prepare(Operation::put(region, at, words.bytes().subspan(at, 8))));
    }
    queue.drain();
  };
  if (site.way().path == Path::verbs) {
    EXPECT_LE(cost_of(queue, put_all).doorbells, 1000U / 50);
  } else {
    expect_messages(1, 1000 / 50, put_all);
  }
  EXPECT_TRUE(words.holds(subject.memory.first(8000)));
}

TEST_F(Costs, ContiguousTransfersGoOneSidedFromTheThresholdUp) {
  const bool mapped = site.way().path == Path::mapped;
  Buffer buffer(site.way().all_one_sided ? 1 : 1_MiB, 1);
  for (const Operation& operation :
       {Operation::put(region, 0, buffer.bytes()), Operation::get(region, 0, buffer.bytes())}) {
    const QueueStats cost = cost_of(queue, [&] { EXPECT_OK(queue.execute(operation)); });
    if (region.mirrored()) {
      // Its writes are requests, and so is a read that its server has not just vouched for.
      EXPECT_TRUE(cost.one_sided == 0 || operation.raw().kind == WEFT_OP_GET);
      continue;
    }
    EXPECT_EQ(cost.one_sided == 0, mapped);
    EXPECT_EQ(cost.wire_bytes, mapped ? 0 : buffer.bytes().size());
  }
}

}  // namespace
}  // namespace weft::test
