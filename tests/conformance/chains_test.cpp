// The chains that people write, and the limits on building one.
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

class Chains : public Conformance {
 protected:
  Subject subject = site.subject(4_MiB);
  const Region& region = subject.region;
  std::span<std::byte> memory = subject.memory;
  Chain chain;
};

TEST_F(Chains, EmptyChainSucceeds) { EXPECT_OK(queue.run(region, chain)); }

TEST_F(Chains, BucketWalkFindsEachKeyAndTellsAMissFromACycle) {
  // A node is a key, the next node's offset and 100 bytes of value. The bucket's head is at 0.
  const auto node_of = [](std::uint64_t key) { return key * 37 % 101 * 1_KiB; };
  for (std::uint64_t key = 1; key <= 20; ++key) {
    poke(memory, node_of(key), key);
    poke(memory, node_of(key) + 8, peek(memory, 0));
    fill(memory.subspan(node_of(key) + 16, 100), key);
    poke(memory, 0, node_of(key));
  }

  Buffer value(100, 99);
  const Value key = chain.argument();
  const Value node = chain.load(0);
  chain.repeat(32, [&] {
    chain.require(node != 0);
    chain.break_if(chain.load(node) == key);
    chain.assign(node, chain.load(node + 8));
  });
  chain.get(node + 16, value.bytes());

  for (std::uint64_t wanted = 1; wanted <= 20; ++wanted) {
    chain.set(key, wanted);
    ASSERT_OK(queue.run(region, chain));
    EXPECT_EQ(chain.result(node), node_of(wanted));
    EXPECT_TRUE(value.holds(noise(100, wanted)));
  }
  chain.set(key, 21);
  EXPECT_ERROR(queue.run(region, chain), condition_failed);
  EXPECT_EQ(queue.last_failure().step(), 2U);
  poke(memory, node_of(1) + 8, node_of(5));
  EXPECT_ERROR(queue.run(region, chain), repeat_exhausted);
  EXPECT_EQ(queue.last_failure().step(), 7U);
  EXPECT_TRUE(value.holds(noise(100, 20)));
}

TEST_F(Chains, LockWriteReleaseWritesOnlyWhenTheLockIsFree) {
  Buffer record(40_KiB, 1);
  const Value holder = chain.compare_swap(0, 0, 7);
  chain.require(holder == 0);
  chain.put(64, record.bytes());
  chain.store(0, 0);

  poke(memory, 0, 3);
  EXPECT_ERROR(queue.run(region, chain), condition_failed);
  EXPECT_EQ(chain.result(holder), 3U);
  EXPECT_EQ(peek(memory, 0), 3U);
  EXPECT_TRUE(all_zero(memory.subspan(8)));

  poke(memory, 0, 0);
  EXPECT_OK(queue.run(region, chain));
  EXPECT_EQ(peek(memory, 0), 0U);
  EXPECT_TRUE(record.holds(memory.subspan(64, 40_KiB)));
}

TEST_F(Chains, LockKeepsPlainUpdatesFromRacing) {
  const auto increment = [&](const Region& through) {
    Queue own = runtime.queue();
    Chain locked;
    locked.require(locked.compare_swap(0, 0, 1) == 0);
    locked.repeat(50, [&] { locked.store(8, locked.load(8) + 1); });
    locked.store(0, 0);
    for (int done = 0; done < 100; ++done) ASSERT_TRUE(eventually([&] { return !own.run(through, locked); }));
  };
  {
    const std::jthread first([&] { increment(region); });
    const std::jthread second([&] { increment(region); });
    increment(subject.witness ? *subject.witness : region);
  }
  EXPECT_EQ(peek(memory, 8), 3U * 100 * 50);
}

TEST_F(Chains, PayloadsOfMegabytesKeepTheirOrder) {
  Buffer first(1_MiB + 3, 1), second(700_KiB, 2), between(1_MiB + 3, 3), after(1_MiB + 3, 4);
  poke(memory, 0, 1001);
  const Value at = chain.load(0);
  chain.put(at, first.bytes());
  chain.get(at, between.bytes());
  chain.put(at + 5, second.bytes());
  chain.get(at, after.bytes());
  const Value seen = chain.load(at + 5);
  ASSERT_OK(queue.run(region, chain));

  Bytes expected = first.copy();
  EXPECT_TRUE(between.holds(expected));
  copy(std::span(expected).subspan(5), second.bytes());
  EXPECT_TRUE(after.holds(expected));
  EXPECT_TRUE(same_bytes(memory.subspan(1001, expected.size()), expected));
  EXPECT_EQ(chain.result(seen), peek(second.bytes(), 0));
}

TEST_F(Chains, PutSendsWhatAnEarlierGetRead) {
  for (const std::uint64_t size : {std::uint64_t{24}, 10_KiB, 300_KiB}) {
    fill(memory.first(size), size);
    Buffer carrier(size, 1);
    Chain move;
    move.get(0, carrier.bytes());
    move.put(2_MiB, carrier.bytes());
    EXPECT_OK(queue.run(region, move));
    EXPECT_TRUE(same_bytes(memory.subspan(2_MiB, size), noise(size, size)));
  }
}

TEST_F(Chains, GetsThatDoNotRunLeaveTheirBuffersAlone) {
  for (const std::uint64_t size : {std::uint64_t{24}, 300_KiB}) {
    Buffer skipped(size, 1), read(size, 2), failed(size, 3), cancelled(size, 4);
    Chain gets;
    gets.when(gets.load(0) != 0, [&] { gets.get(0, skipped.bytes()); });
    gets.get(0, read.bytes());
    const unsigned failing = gets.get(memory.size() - size + 1, failed.bytes());
    gets.get(0, cancelled.bytes());
    EXPECT_ERROR(queue.run(region, gets), out_of_range);
    EXPECT_EQ(queue.last_failure().step(), failing);
    EXPECT_TRUE(read.holds(Bytes(size)));
    for (const Buffer* buffer : {&skipped, &failed, &cancelled}) EXPECT_TRUE(buffer->untouched());
  }
}

TEST_F(Chains, EachRunTakesTheBuffersAsTheyAreThen) {
  Buffer out(100, 1), in(100, 2), other_out(100, 3), other_in(100, 4);
  const unsigned put = chain.put(8, out.bytes());
  const unsigned get = chain.get(8, in.bytes());
  fill(out.bytes(), 5);
  EXPECT_OK(queue.run(region, chain));
  EXPECT_TRUE(in.holds(noise(100, 5)));

  chain.rebind(put, other_out.bytes());
  chain.rebind(get, other_in.bytes());
  EXPECT_OK(queue.run(region, chain));
  EXPECT_TRUE(other_in.holds(other_out.bytes()));
  EXPECT_TRUE(in.holds(noise(100, 5)));
}

TEST_F(Chains, ChainCanGrowBetweenRunsAndRunOnAnotherRegion) {
  const Value amount = chain.argument(5);
  const Value before = chain.fetch_add(0, amount);
  EXPECT_OK(queue.run(region, chain));
  chain.store(8, before + 100);
  EXPECT_OK(queue.run(region, chain));
  EXPECT_EQ(peek(memory, 8), 105U);

  const Subject other = site.subject(16);
  EXPECT_OK(queue.run(other.region, chain));
  EXPECT_EQ(peek(other.memory, 8), 100U);
  EXPECT_EQ(peek(memory, 0), 10U);
}

TEST_F(Chains, AssignedArgumentStartsTheNextRunAsItWasSet) {
  const Value total = chain.argument(10);
  chain.repeat(3, [&] { chain.repeat(4, [&] { chain.assign(total, total + 1); }); });
  for (int run = 0; run < 2; ++run) {
    EXPECT_OK(queue.run(region, chain));
    EXPECT_EQ(chain.result(total), 22U);
  }
  EXPECT_EQ(chain.result(Value{200}), 0U);
}

TEST_F(Chains, LongestChainRunsAndOneStepMoreIsRefused) {
  std::vector<Value> results;
  while (results.size() < WEFT_MAX_VALUES) results.push_back(chain.fetch_add(0, 1));
  EXPECT_ERROR(error_of([&] { chain.load(0); }), limit_exceeded);
  EXPECT_ERROR(error_of([&] { chain.argument(); }), limit_exceeded);
  chain.store(8, results.back());
  EXPECT_ERROR(error_of([&] { chain.store(16, 1); }), limit_exceeded);
  EXPECT_EQ(chain.size(), unsigned{WEFT_MAX_STEPS});

  EXPECT_OK(queue.run(region, chain));
  for (std::size_t index = 0; index < results.size(); ++index) EXPECT_EQ(chain.result(results[index]), index);
  EXPECT_EQ(peek(memory, 8), results.size() - 1);
}

TEST_F(Chains, RepeatsAreBoundedByTheirCost) {
  chain.repeat(WEFT_MAX_CHAIN_COST / 2 - 1, [&] { chain.fetch_add(0, 1); });
  EXPECT_OK(queue.run(region, chain));
  EXPECT_EQ(peek(memory, 0), WEFT_MAX_CHAIN_COST / 2 - 1U);

  for (const std::uint64_t bound : {std::uint64_t{300}, std::uint64_t{1} << 32, UINT64_MAX}) {
    Chain costly;
    const auto nest = [&] { costly.repeat(bound, [&] { costly.repeat(bound, [&] { costly.load(0); }); }); };
    EXPECT_ERROR(error_of(nest), limit_exceeded) << bound;
  }
}

TEST_F(Chains, RefusedStepLeavesTheChainAsItWas) {
  Bytes bytes(8), longer(9);
  const Value loaded = chain.load(0);
  const unsigned get = chain.get(0, bytes);
  const weft_step end{.struct_size = sizeof(weft_step), .kind = WEFT_STEP_END};
  EXPECT_EQ(weft_chain_add(chain.handle(), &end, nullptr), WEFT_ERROR_INVALID_ARGUMENT);
  EXPECT_ERROR(error_of([&] { chain.load(0, 3); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { chain.load(Value{77}); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { chain.assign(Value{}, 1); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { chain.break_if(loaded == 0); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { chain.set(loaded, 1); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { chain.rebind(get, longer); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { chain.rebind(0, bytes); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { chain.rebind(9, bytes); }), invalid_argument);
  EXPECT_EQ(chain.size(), 2U);

  poke(memory, 0, 42);
  EXPECT_OK(queue.run(region, chain));
  EXPECT_EQ(chain.result(loaded), 42U);
  EXPECT_EQ(peek(bytes, 0), 42U);
}

TEST_F(Chains, ChainWithAnOpenBlockDoesNotRun) {
  chain.store(0, 1);
  const weft_step open{.struct_size = sizeof(weft_step), .kind = WEFT_STEP_REPEAT, .size = 2};
  ASSERT_EQ(weft_chain_add(chain.handle(), &open, nullptr), WEFT_OK);
  EXPECT_TRUE(failed_with(queue.run(region, chain), {Errc::invalid_argument, Errc::malformed}));
  EXPECT_EQ(peek(memory, 0), 0U);
}

}  // namespace
}  // namespace weft::test
