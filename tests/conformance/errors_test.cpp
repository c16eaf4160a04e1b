// A refused operation has its own error, says "not applied", and changes nothing.
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t size = 2_MiB + 12;

class Errors : public Conformance {
 protected:
  void SetUp() override { fill(subject.memory, 1); }

  // Both blocking and queued, and the queue works afterwards.
  Verdict refused(Operation operation, Errc code) {
    const std::error_code returned = queue.execute(operation);
    if (Verdict same = failed_with(returned, {code}); !same) return same;
    const Completion blocking = queue.last_failure();
    EXPECT_OK(queue.prepare(operation.tag(7)));
    const Completion queued = finish_all(queue).at(0);
    EXPECT_EQ(queued.tag(), 7U);
    for (const Completion& completion : {blocking, queued}) {
      if (Verdict same = failed_with(completion.error(), {code}); !same) return same << " in the completion";
      if (completion.outcome() != Outcome::not_applied) return testing::AssertionFailure() << "wrong outcome";
    }
    if (Verdict same = buffer.untouched(); !same) return same << " in the buffer";
    if (Verdict same = same_bytes(subject.memory, noise(size, 1)); !same) return same << " in the region";
    std::uint64_t word = 0;
    return succeeded(site.way().is_block() ? queue.get(region, 0, bytes_of(word))
                                           : queue.load(region, 0, word));
  }

  Operation get(std::uint64_t offset, std::size_t count) {
    return Operation::get(region, offset, first(count));
  }
  Operation put(std::uint64_t offset, std::size_t count) {
    return Operation::put(region, offset, first(count));
  }
  std::span<std::byte> first(std::size_t count) { return buffer.bytes().first(count); }

  Subject subject = site.subject(size);
  const Region& region = subject.region;
  Buffer buffer{size + 1, 2};
};

TEST_F(Errors, RangeThatEndsOutsideIsOutOfRange) {
  for (const Piece range : std::initializer_list<Piece>{{size, 1},
                                                        {size - 7, 8},
                                                        {size + 1, 0},
                                                        {0, size + 1},
                                                        {size - 1_MiB, 1_MiB + 1},
                                                        {1ULL << 32, 8},
                                                        {1ULL << 63, 8},
                                                        {UINT64_MAX, 1},
                                                        {UINT64_MAX - 3, 8}}) {
    SCOPED_TRACE(std::to_string(range.size) + " bytes at " + std::to_string(range.offset));
    EXPECT_ERROR(queue.get(region, range.offset, first(range.size)), out_of_range);
    EXPECT_ERROR(queue.put(region, range.offset, first(range.size)), out_of_range);
    EXPECT_ERROR(queue.last_failure().error(), out_of_range);
    EXPECT_TRUE(refused(get(range.offset, range.size), Errc::out_of_range));
    EXPECT_TRUE(refused(put(range.offset, range.size), Errc::out_of_range));
  }
}

TEST_F(Errors, LayoutWhoseLastByteIsOutsideMovesNothing) {
  for (const Layout& layout : {Layout::strided(8, {{100'000, 16}}), Layout::strided(256_KiB, {{4, 512_KiB}}),
                               Layout::pieces({{0, 8}, {1_MiB, 8}, {64, 8}})}) {
    for (const std::uint64_t offset : {size - layout.extent() + 1, UINT64_MAX - 8}) {
      EXPECT_TRUE(refused(get(offset, layout.size()).region_layout(layout), Errc::out_of_range));
      EXPECT_TRUE(refused(put(offset, layout.size()).region_layout(layout), Errc::out_of_range));
    }
  }
}

TEST_F(Errors, BufferThatDoesNotFitItsLayoutsIsInvalid) {
  const Layout layout = Layout::strided(8, {{10, 64}});
  const Layout longer = Layout::strided(9, {{9, 16}});
  EXPECT_TRUE(refused(get(0, 79).region_layout(layout), Errc::invalid_argument));
  EXPECT_TRUE(refused(put(0, 79).region_layout(layout), Errc::invalid_argument));
  EXPECT_TRUE(refused(get(0, layout.extent() - 1).buffer_layout(layout), Errc::invalid_argument));
  EXPECT_TRUE(refused(put(0, 1_KiB).region_layout(layout).buffer_layout(longer), Errc::invalid_argument));
}

TEST_F(Errors, LayoutThatOverflowsCannotBeBuilt) {
  constexpr std::uint64_t big = 1ULL << 32;
  EXPECT_ERROR(error_of([] { Layout::strided(8, {{big + 1, big}}); }), overflow);
  EXPECT_ERROR(error_of([] { Layout::strided(8, {{2, UINT64_MAX - 3}}); }), overflow);
  EXPECT_ERROR(error_of([] { Layout::strided(8, {{2, 1ULL << 63}, {2, 1ULL << 63}}); }), overflow);
  EXPECT_ERROR(error_of([] { Layout::strided(8, {{big, 0}, {big, 0}}); }), overflow);
  EXPECT_ERROR(error_of([] { Layout::pieces({{UINT64_MAX, 2}}); }), overflow);
  EXPECT_ERROR(error_of([] { Layout::pieces({{0, 1ULL << 63}, {0, 1ULL << 63}}); }), overflow);
  const std::vector<Dimension> nine(WEFT_MAX_DIMENSIONS + 1, {2, 3});
  EXPECT_ERROR(error_of([&] { Layout::strided(1, nine); }), limit_exceeded);
}

TEST_F(Errors, AtomicMustBeAlignedAndInside) {
  EXPECT_TRUE(refused(Operation::atomic(region, 4, Atomic::add, 1UL), Errc::misaligned));
  EXPECT_TRUE(refused(Operation::atomic(region, 2, Atomic::load, 1.0F), Errc::misaligned));
  EXPECT_TRUE(refused(Operation::atomic(region, size - 4, Atomic::add, 1UL), Errc::out_of_range));
  EXPECT_TRUE(refused(Operation::atomic(region, UINT64_MAX - 7, Atomic::add, 1UL), Errc::out_of_range));
  std::uint64_t previous = 9;
  EXPECT_ERROR(queue.fetch_add(region, 4, 1, previous), misaligned);
  EXPECT_ERROR(queue.fetch_add(region, size - 4, 1, previous), out_of_range);
  EXPECT_EQ(previous, 9U);
  EXPECT_OK(queue.store(region, size - 4, 1U));
}

TEST_F(Errors, LoadedOffsetThatPointsOutsideIsABadPointer) {
  Chain chain;
  const Value wild = chain.load(0);
  chain.put(wild, first(8));
  EXPECT_TRUE(refused(Operation::run(region, chain), Errc::bad_pointer));
  EXPECT_EQ(queue.last_failure().step(), 1U);
  EXPECT_EQ(chain.result(wild), peek(subject.memory, 0));
}

TEST_F(Errors, ReadOnlyHolderReadsEverythingAndWritesNothing) {
  const Region reader = site.read_only(subject);
  EXPECT_TRUE(reader.read_only());
  EXPECT_EQ(reader.path(), site.way().path);
  const Layout layout = Layout::strided(8, {{1024, 64}});
  Chain chain;
  const Value loaded = site.way().is_block() ? chain.load(8) : chain.atomic(Atomic::load, 8);
  chain.store(0, 1);

  EXPECT_ERROR(queue.put(reader, 0, first(8)), read_only);
  EXPECT_TRUE(refused(Operation::put(reader, 0, first(size)), Errc::read_only));
  EXPECT_TRUE(refused(Operation::put(reader, 0, first(8_KiB)).region_layout(layout), Errc::read_only));
  EXPECT_TRUE(refused(Operation::run(reader, chain), Errc::read_only));
  EXPECT_EQ(queue.last_failure().step(), 1U);
  EXPECT_EQ(chain.result(loaded), peek(subject.memory, 8));

  EXPECT_OK(queue.get(reader, 0, first(size)));
  EXPECT_TRUE(same_bytes(first(size), subject.memory));
}

TEST_F(Errors, AtomicsOfAReadOnlyHolderOnlyLoad) {
  const Region reader = site.read_only(subject);
  EXPECT_ERROR(queue.store(reader, 0, 1UL), read_only);
  EXPECT_TRUE(refused(Operation::atomic(reader, 0, Atomic::compare_swap, 1U), Errc::read_only));
  std::uint64_t word = 0;
  EXPECT_OK(queue.load(reader, 16, word));
  EXPECT_EQ(word, peek(subject.memory, 16));
}

TEST_F(Errors, ZeroAndDiscardNeedABlockRegionItsRangeAndTheRightToWrite) {
  const Region reader = site.read_only(subject);
  const auto on_blocks = [&](Errc code) { return site.way().is_block() ? code : Errc::unsupported; };
  for (const auto make : {Operation::zero, Operation::discard}) {
    EXPECT_TRUE(refused(make(region, 1, size), on_blocks(Errc::out_of_range)));
    EXPECT_TRUE(refused(make(region, 4_KiB, UINT64_MAX), on_blocks(Errc::out_of_range)));
    EXPECT_TRUE(refused(make(reader, 0, 4_KiB), on_blocks(Errc::read_only)));
  }
}

TEST_F(Errors, OnlyExposedRegionsTakeMessages) {
  if (site.way().owner == Way::Owner::another_process) {
    EXPECT_OK(queue.send(region, first(Region::max_message)));
    EXPECT_TRUE(refused(Operation::send(region, first(Region::max_message + 1)), Errc::limit_exceeded));
  } else {
    EXPECT_TRUE(refused(Operation::send(region, first(8)), Errc::unsupported));
  }
}

TEST_F(Errors, FailureDoesNotSpreadToOperationsQueuedBesideIt) {
  Chain failing;
  failing.get(failing.load(0), first(8));
  Bytes expected = noise(size, 1);
  for (std::uint64_t tag = 0; tag < 90; ++tag) {
    const std::uint64_t offset = tag % 3 == 0 ? size : tag * 8;
    if (tag % 3 != 0) copy(std::span(expected).subspan(offset), first(8));
    EXPECT_OK(queue.prepare((tag == 45 ? Operation::run(region, failing) : put(offset, 8)).tag(tag)));
  }
  const std::vector<Completion> completions = finish_all(queue);
  EXPECT_EQ(completions.size(), 90U);
  for (const Completion& completion : completions) {
    const bool bad = completion.tag() % 3 == 0;
    EXPECT_EQ(static_cast<bool>(completion.error()), bad) << completion.tag();
    EXPECT_EQ(completion.outcome(), bad ? Outcome::not_applied : Outcome::applied);
  }
  EXPECT_TRUE(same_bytes(subject.memory, expected));
}

}  // namespace
}  // namespace weft::test
