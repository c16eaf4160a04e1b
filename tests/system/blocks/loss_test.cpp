// A target dies, falls silent, or comes back, with commands outstanding.
#include "tests/system/blocks/site.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t piece = 40'001, pieces = 400;

/// More puts than fit in flight, each to its own place and tagged with its number.
void submit_puts(Queue& queue, const Region& region, const Bytes& bytes) {
  for (std::uint64_t tag = 0; tag < pieces; ++tag)
    ASSERT_OK(queue.prepare(
        Operation::put(region, tag * piece, std::span(bytes).subspan(tag * piece, piece)).tag(tag)));
  queue.submit();
}

void expect_each_ends_once(Queue& queue, const std::vector<Errc>& errors) {
  const std::vector<Completion> completions = finish_all(queue);
  ASSERT_EQ(completions.size(), pieces);
  for (std::uint64_t tag = 0; tag < pieces; ++tag) {
    ASSERT_EQ(completions[tag].tag(), tag);
    ASSERT_TRUE(errors.empty() ? succeeded(completions[tag].error())
                               : failed_with(completions[tag].error(), errors));
  }
}

class TargetLoss : public testing::Test, protected BlockSite {
 protected:
  TargetLoss() : BlockSite("memory") {}
  void TearDown() override { agent.thaw(); }

  const Region region = acquire(pieces * piece);
  const Bytes bytes = noise(pieces * piece, 1);
};

TEST_F(TargetLoss, AKilledOneEndsEachOperationOnceAndNoOtherRegion) {
  fabric.add_agent();
  const Region memory = runtime.acquire({.size = 8});
  Queue brief = runtime.queue({.timeout = 500ms});
  agent.freeze();
  submit_puts(brief, region, bytes);
  agent.kill();
  expect_each_ends_once(brief, {Errc::peer_lost});
  EXPECT_ERROR(brief.put(region, 0, bytes), peer_lost);
  EXPECT_EQ(brief.last_failure().outcome(), Outcome::not_applied);
  EXPECT_TRUE(await_event(runtime, Event::Kind::peer_gone));
  EXPECT_OK(brief.store(memory, 0, 1UL));
}

TEST_F(TargetLoss, VolumesInMemoryEndWithTheirAgent) {
  agent.restart();
  EXPECT_ERROR(queue.put(region, 0, bytes), lease_ended);
}

TEST_F(TargetLoss, AThawedOneAppliesNoOldWriteOverANewerOne) {
  const Runtime brisk = Runtime::open({.service = "", .timeout = 5s});
  const Region held = brisk.redeem(region.ticket());
  Queue brief = brisk.queue({.timeout = 300ms});
  ASSERT_TRUE(eventually([&] { return !brief.put(held, 0, Bytes(512)); }));
  agent.freeze();
  EXPECT_ERROR(brief.put(held, 0, noise(512, 7)), timed_out);
  EXPECT_EQ(brief.last_failure().outcome(), Outcome::unknown);
  submit_puts(brief, held, bytes);
  expect_each_ends_once(brief, {Errc::timed_out, Errc::peer_lost});
  agent.thaw();

  const Bytes newer = noise(bytes.size(), 2);
  ASSERT_TRUE(eventually([&] { return !brief.put(held, 0, newer); }));
  EXPECT_TRUE(same_bytes(contents(queue, region), newer));
}

TEST_F(TargetLoss, IsNotNoticedWhileOnlyTheServiceIsDown) {
  fabric.service().kill();
  submit_puts(queue, region, bytes);
  expect_each_ends_once(queue, {});
  EXPECT_TRUE(same_bytes(contents(queue, region), bytes));
  fabric.service().restart();
}

class TargetReturn : public testing::TestWithParam<std::string>, protected BlockSite {
 protected:
  TargetReturn() : BlockSite(GetParam()) {}
};

INSTANTIATE_TEST_SUITE_P(, TargetReturn, media(), medium_name);

TEST_P(TargetReturn, HoldersReconnectAndLoseNothingThatWasFlushed) {
  const Region region = acquire(16_MiB, "lasting");
  Bytes expected = noise(16_MiB, 1);
  ASSERT_OK(queue.put(region, 0, expected));
  for (std::uint64_t round = 0; round < 4; ++round) {
    ASSERT_OK(queue.persist(region, 0, 16_MiB));
    const Bytes bytes = noise(pieces * piece, 2 + round);
    if (round % 2 == 1) agent.freeze();
    submit_puts(queue, region, bytes);
    if (round == 2) fabric.service().restart();
    agent.restart();
    expect_each_ends_once(queue, {});
    copy(expected, bytes);
    ASSERT_TRUE(same_bytes(contents(queue, region), expected)) << round;
  }
  while (const std::optional<Event> event = runtime.next_event())
    EXPECT_NE(event->kind, Event::Kind::lease_lost);
}

TEST_P(TargetReturn, ANamedVolumeOutlastsARestartOfEverythingAndAReleasedOneDoesNot) {
  for (const char* name : {"lasting", "released"}) {
    const Region region = acquire(100'001, name);
    ASSERT_OK(queue.put(region, 0, noise(100'001, 1)));
    ASSERT_OK(queue.persist(region, 0, 100'001));
  }
  runtime.release("released");
  EXPECT_EQ(agent.process().stop(), 0);
  fabric.service().restart();
  agent.restart();
  EXPECT_TRUE(same_bytes(read_kept(runtime, "lasting"), noise(100'001, 1)));
  EXPECT_ERROR(error_of([&] { runtime.attach("released"); }), not_found);
}

}  // namespace
}  // namespace weft::test
