// Persist, publish and refresh. That the data then outlasts a crash is for tests/system and the lab.
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

class Persist : public Conformance {
 protected:
  static constexpr std::uint64_t size = 100'001;

  /// What a call should give: this on persistent memory and on blocks, and otherwise that it is not offered.
  Verdict gives(std::error_code error, std::optional<Errc> expected = {}) const {
    if (!persistent) return failed_with(error, {Errc::unsupported});
    return expected ? failed_with(error, {*expected}) : succeeded(error);
  }

  const bool persistent = site.way().is_persistent() || site.way().is_block();
  const Subject subject = site.subject(size);
  const Region& region = subject.region;
};

TEST_F(Persist, TakesAnyRangeAndChangesNoByte) {
  EXPECT_EQ(region.persistent(), site.way().is_persistent());
  const Bytes bytes = noise(size, 1);
  ASSERT_OK(queue.put(region, 0, bytes));
  for (const Piece range :
       {Piece{0, size}, {0, 0}, {size, 0}, {1, 1}, {4095, 2}, {size - 1, 1}, {63, 70'000}})
    EXPECT_TRUE(gives(queue.persist(region, range.offset, range.size))) << range.offset;
  EXPECT_TRUE(same_bytes(subject.memory, bytes));
}

TEST_F(Persist, ChecksBoundsAndRights) {
  EXPECT_TRUE(gives(queue.persist(region, 0, size + 1), Errc::out_of_range));
  EXPECT_TRUE(gives(queue.persist(region, 8, UINT64_MAX), Errc::out_of_range));
  EXPECT_TRUE(gives(queue.persist(site.read_only(subject), 0, 8), Errc::read_only));
  const Layout layout = Layout::strided(8, {{.count = 2, .stride = 64}});
  EXPECT_ERROR(queue.execute(Operation::persist(region, 0, 16).region_layout(layout)), invalid_argument);
}

TEST_F(Persist, QueuedOnesEachEndOnce) {
  // More than one request has fuel for.
  constexpr std::uint64_t count = 300;
  for (std::uint64_t tag = 0; tag < count; ++tag)
    ASSERT_OK(queue.prepare(Operation::persist(region, tag, 8).tag(tag)));
  const std::vector<Completion> ends = finish_all(queue);
  ASSERT_EQ(ends.size(), count);
  for (std::uint64_t tag = 0; tag < count; ++tag) {
    EXPECT_EQ(ends[tag].tag(), tag);
    EXPECT_TRUE(gives(ends[tag].error()));
  }
}

TEST_F(Persist, WritePersistFlagPersistIsOneRoundTrip) {
  Buffer record(1000, 2);
  Chain chain;
  chain.put(4096, record.bytes());
  chain.persist(4096, 1000);
  chain.store(0, 1);
  chain.persist(0, 8);
  const QueueStats cost = cost_of(queue, [&] { EXPECT_TRUE(gives(queue.run(region, chain))); });
  // On blocks each step is a command, and each write first reads its edges.
  EXPECT_EQ(cost.round_trips, region.path() == Path::mapped ? 0U : site.way().is_block() ? 6U : 1U);
  EXPECT_TRUE(record.holds(subject.memory.subspan(4096, 1000)));
  EXPECT_EQ(peek(subject.memory, 0), persistent ? 1U : 0U) << "the flag is set only after the persist";
}

TEST_F(Persist, PublishAndRefreshOnlyCheckTheRangeOfCoherentMemory) {
  EXPECT_TRUE(region.coherent());
  EXPECT_OK(region.publish(0, size));
  EXPECT_OK(region.refresh(size, 0));
  EXPECT_ERROR(region.publish(1, size), out_of_range);
  EXPECT_ERROR(region.refresh(UINT64_MAX, 2), out_of_range);
}

}  // namespace
}  // namespace weft::test
