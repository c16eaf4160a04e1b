// Prepare, submit and reap: tags, depth, counters and fences.
#include <deque>

#include "tests/conformance/model.hpp"
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

class Queues : public Conformance {
 protected:
  Operation increment(std::size_t which = 0) { return counts.increment(which); }
  Operation out_of_range() const { return Operation::put(region, memory.size(), mark); }

  // Fails only where the memory is, so no check in the client can know it beforehand.
  Operation failing_chain() {
    Chain& chain = chains_.emplace_back();
    chain.require(chain.load(1_KiB) != 0);
    return Operation::run(region, chain);
  }

  Subject subject = site.subject(16_MiB);
  const Region& region = subject.region;
  std::span<std::byte> memory = subject.memory;
  Counts counts{subject};
  const Bytes mark{std::byte{1}};

 private:
  std::deque<Chain> chains_;
};

TEST_F(Queues, MixOfOperationsInFlightMatchesTheModel) {
  fill(memory, 0);
  Bytes array = noise(memory.size(), 0);
  std::mt19937_64 random(1);
  std::deque<Buffer> buffers;
  std::deque<Layout> layouts;
  std::deque<Chain> chains;
  std::vector<Bytes> expected;

  // Each has a range of its own, because they are unordered.
  for (std::uint64_t offset = 0; offset < 14_MiB && buffers.size() < 1000;) {
    const std::uint64_t tag = buffers.size();
    const std::uint64_t block = 1 + random() % (random() % 20 == 0 ? 50_KiB : random() % 2 == 0 ? 16 : 600);
    const std::vector<Dimension> dimensions{{1 + random() % 20, block + 3}};
    const bool put = random() % 2 == 0;
    const std::uint64_t form = random() % 3;
    const model::Blocks blocks = model::strided(block, form == 0 ? dimensions : std::vector<Dimension>());
    const std::span<std::byte> bytes = buffers.emplace_back(model::size_of(blocks), tag + 1).bytes();
    if (put) model::scatter(std::span(array).subspan(offset), blocks, bytes);
    expected.push_back(model::gather(std::span(array).subspan(offset), blocks));

    Operation operation = put ? Operation::put(region, offset, bytes) : Operation::get(region, offset, bytes);
    if (form == 0) operation.region_layout(layouts.emplace_back(Layout::strided(block, dimensions)));
    if (form == 1) {
      Chain& chain = chains.emplace_back();
      put ? chain.put(offset, bytes) : chain.get(offset, bytes);
      operation = Operation::run(region, chain);
    }
    ASSERT_OK(queue.prepare(operation.tag(tag)));
    if (random() % 100 == 0) queue.submit();
    offset += model::extent_of(blocks) + random() % 2;
  }

  const std::vector<Completion> completions = finish_all(queue);
  ASSERT_EQ(completions.size(), buffers.size());
  for (std::size_t tag = 0; tag < buffers.size(); ++tag) {
    ASSERT_EQ(completions[tag].tag(), tag);
    ASSERT_OK(completions[tag].error());
    ASSERT_TRUE(buffers[tag].holds(expected[tag])) << tag;
  }
  EXPECT_TRUE(same_bytes(memory, array));
}

TEST_F(Queues, PreparingStartsNothingAndABlockingCallGoesAhead) {
  ASSERT_OK(queue.prepare(increment().tag(UINT64_MAX)));
  std::array<Completion, 2> completions;
  EXPECT_EQ(queue.reap(completions, 1), 0U);
  EXPECT_OK(queue.execute(increment(1)));
  EXPECT_EQ(counts.total(1), 1U);
  EXPECT_EQ(counts.total(0), 0U);

  queue.submit();
  ASSERT_EQ(queue.reap(completions, 2), 1U);
  EXPECT_EQ(completions[0].tag(), UINT64_MAX);
  EXPECT_EQ(completions[0].outcome(), Outcome::applied);
  EXPECT_EQ(counts.total(), 1U);
}

TEST_F(Queues, BlockingCallIgnoresFlagsTagAndCounterAndTakesNoOthersCompletion) {
  Counter counter{};
  ASSERT_OK(queue.prepare(failing_chain().tag(1)));
  queue.submit();
  EXPECT_OK(queue.execute(increment().fenced().count(counter).tag(2)));
  EXPECT_EQ(counter.succeeded, 0U);
  const std::vector<Completion> completions = finish_all(queue);
  ASSERT_EQ(completions.size(), 1U);
  EXPECT_EQ(completions[0].tag(), 1U);
}

TEST_F(Queues, ReapTakesAtLeastWhatIsAskedAndAtMostWhatFits) {
  for (int count = 0; count < 10; ++count) ASSERT_OK(queue.prepare(increment()));
  queue.submit();
  std::array<Completion, 4> completions;
  EXPECT_EQ(queue.reap({}, 0), 0U);
  EXPECT_EQ(queue.reap(completions, 4), 4U);
  EXPECT_EQ(queue.reap(completions, 100), 4U);
  std::size_t rest = 0;
  EXPECT_TRUE(eventually([&] { return (rest += queue.reap(completions)) >= 2; }));
  EXPECT_EQ(rest + queue.reap(completions, 1), 2U);
}

TEST_F(Queues, DepthCountsOperationsUntilTheyAreReaped) {
  std::uint64_t total = 0;
  for (const std::uint32_t depth : {1U, 5U, 0U, 20'000U}) {
    Queue bounded = runtime.queue({.depth = depth});
    const std::uint32_t room = depth == 0 ? 1024 : depth;
    for (std::uint32_t count = 0; count < room; ++count) ASSERT_OK(bounded.prepare(increment()));
    EXPECT_ERROR(bounded.prepare(increment()), busy);
    EXPECT_OK(bounded.execute(increment())) << "a blocking call needs no room";
    bounded.drain();
    EXPECT_ERROR(bounded.prepare(increment()), busy);

    std::array<Completion, 1> one;
    EXPECT_EQ(bounded.reap(one), 1U);
    EXPECT_OK(bounded.prepare(increment()));
    EXPECT_EQ(finish_all(bounded).size(), room);
    EXPECT_EQ(counts.total(), total += room + 2);
  }
  EXPECT_ERROR(error_of([&] { runtime.queue({.depth = WEFT_MAX_DEPTH + 1}); }), limit_exceeded);
}

TEST_F(Queues, CounterTakesSuccessesAndFailuresStillComplete) {
  Counter mixed{}, clean{};
  for (int count = 0; count < 50; ++count) {
    ASSERT_OK(queue.prepare(increment().count(mixed)));
    ASSERT_OK(queue.prepare(increment(1).count(clean)));
  }
  ASSERT_OK(queue.prepare(out_of_range().count(mixed).tag(1)));
  ASSERT_OK(queue.prepare(failing_chain().count(mixed).tag(2)));

  queue.wait(mixed, 52);
  EXPECT_EQ(mixed.succeeded, 50U);
  EXPECT_EQ(mixed.failed, 2U);
  EXPECT_EQ(counts.total(), 50U);
  queue.wait(clean, 1000);
  EXPECT_EQ(clean.succeeded, 50U);
  EXPECT_EQ(clean.failed, 0U);

  const std::vector<Completion> completions = finish_all(queue);
  ASSERT_EQ(completions.size(), 2U);
  EXPECT_ERROR(completions[0].error(), out_of_range);
  EXPECT_ERROR(completions[1].error(), condition_failed);
  EXPECT_EQ(completions[1].step(), 1U);
}

TEST_F(Queues, CountedOperationsFreeTheirRoomWithoutAReap) {
  Queue small = runtime.queue({.depth = 8});
  Counter counter{};
  for (std::uint64_t count = 0; count < 200; ++count) {
    if (count >= 8) small.wait(counter, count - 7);
    ASSERT_OK(small.prepare(increment().count(counter)));
  }
  small.drain();
  EXPECT_EQ(counts.total(), 200U);
}

TEST_F(Queues, DestructorWaitsForSubmittedOperationsAndDropsPreparedOnes) {
  Buffer bytes(4_MiB, 1);
  {
    Queue brief = runtime.queue();
    ASSERT_OK(brief.prepare(Operation::put(region, 8, bytes.bytes())));
    brief.submit();
    ASSERT_OK(brief.prepare(increment()));
  }
  EXPECT_TRUE(bytes.holds(memory.subspan(8, 4_MiB)));
  EXPECT_EQ(counts.total(), 0U);
}

TEST_F(Queues, FencesCarryBytesThroughSeveralRegions) {
  const Subject second = site.subject(3_MiB);
  const Region local = runtime.acquire({.size = 3_MiB, .mappable = true});
  for (const std::uint64_t size : {std::uint64_t{8}, 20_KiB, 3_MiB}) {
    fill(memory.first(size), size);
    Buffer first_hop(size, 1), second_hop(size, 2);
    ASSERT_OK(queue.prepare(Operation::get(region, 0, first_hop.bytes())));
    ASSERT_OK(queue.prepare(Operation::put(local, 0, first_hop.bytes()).fenced()));
    ASSERT_OK(queue.prepare(Operation::get(local, 0, second_hop.bytes()).fenced()));
    ASSERT_OK(queue.prepare(Operation::put(second.region, 0, second_hop.bytes()).fenced()));
    for (const Completion& completion : finish_all(queue)) EXPECT_OK(completion.error());
    EXPECT_TRUE(same_bytes(second.memory.first(size), noise(size, size)));
  }
}

TEST_F(Queues, FencedSmallPutLandsAfterALargeOne) {
  Buffer large(8_MiB, 1), small(8, 2);
  ASSERT_OK(queue.prepare(Operation::put(region, 0, large.bytes())));
  queue.submit();
  ASSERT_OK(queue.prepare(Operation::put(region, 8_MiB - 8, small.bytes()).fenced()));
  queue.drain();
  EXPECT_TRUE(small.holds(memory.subspan(8_MiB - 8, 8)));
}

TEST_F(Queues, FailureCancelsOnlyTheFencedOperationsAfterIt) {
  const Subject other = site.subject(8);
  for (Operation failing : {out_of_range(), failing_chain()}) {
    Counter counter{};
    ASSERT_OK(queue.prepare(increment(0).fenced().tag(0)));
    ASSERT_OK(queue.prepare(failing.tag(1)));
    ASSERT_OK(queue.prepare(Operation::put(other.region, 0, mark).fenced().tag(2)));
    ASSERT_OK(queue.prepare(increment(1).tag(3)));
    ASSERT_OK(queue.prepare(increment(2).fenced().count(counter).tag(4)));
    const std::vector<Completion> completions = finish_all(queue);
    ASSERT_EQ(completions.size(), 5U);
    for (const int tag : {0, 3}) EXPECT_OK(completions[tag].error());
    for (const int tag : {2, 4}) {
      EXPECT_ERROR(completions[tag].error(), cancelled);
      EXPECT_EQ(completions[tag].outcome(), Outcome::not_applied);
    }
    EXPECT_EQ(counter.failed, 1U);
  }
  EXPECT_EQ(peek(other.memory, 0), 0U);
  EXPECT_EQ(counts.total(1), 2U);
  EXPECT_EQ(counts.total(2), 0U);
}

TEST_F(Queues, FailureCancelsWhatWasPreparedBeforeItWasReaped) {
  std::array<Completion, 1> one;
  ASSERT_OK(queue.prepare(failing_chain()));
  queue.drain();
  ASSERT_OK(queue.prepare(increment().fenced()));
  ASSERT_EQ(queue.reap(one), 1U);
  EXPECT_ERROR(finish_all(queue).at(0).error(), cancelled);

  ASSERT_OK(queue.prepare(increment().fenced()));
  EXPECT_OK(finish_all(queue).at(0).error());
  EXPECT_EQ(counts.total(), 1U);
}

TEST_F(Queues, FailedBlockingCallCancelsNothing) {
  EXPECT_ERROR(queue.execute(failing_chain()), condition_failed);
  ASSERT_OK(queue.prepare(increment().fenced()));
  EXPECT_OK(finish_all(queue).at(0).error());
}

}  // namespace
}  // namespace weft::test
