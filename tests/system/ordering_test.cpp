// What holders in different processes, and on different paths, see of one another's writes.
#include <atomic>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t flag = 0, acknowledgement = 64, data = 4_KiB;

// The last sends the flag by another way than the data, so that no connection keeps them in order.
enum class Signal { after_blocking_put, fenced, chained, after_strided_put, through_a_mapping };

// Calls `exchange` with a rising number for each size and each way to set the flag.
void for_each_exchange(const std::function<void(std::uint64_t turn, std::uint64_t size, Signal)>& exchange) {
  std::uint64_t turn = 0;
  for (std::uint64_t size = 1; size <= 4_MiB && !testing::Test::HasFailure(); size *= 2) {
    for (const Signal signal : {Signal::after_blocking_put, Signal::fenced, Signal::chained,
                                Signal::after_strided_put, Signal::through_a_mapping}) {
      exchange(++turn, size, signal);
    }
  }
}

void publish(Queue& queue, const Region& region, const Region& mapped, std::uint64_t turn, const Bytes& bytes,
             Signal signal) {
  if (signal == Signal::fenced) {
    ASSERT_OK(queue.prepare(Operation::put(region, data, bytes)));
    ASSERT_OK(queue.prepare(Operation::put(region, flag, bytes_of(turn)).fenced()));
    for (const Completion& completion : finish_all(queue)) ASSERT_OK(completion.error());
  } else if (signal == Signal::chained) {
    Chain chain;
    chain.put(data, bytes);
    chain.store(flag, turn);
    ASSERT_OK(queue.run(region, chain));
  } else if (signal == Signal::after_strided_put && bytes.size() > 1) {
    // The even bytes and then the odd ones, on both sides.
    const Layout combed = Layout::strided(1, {{bytes.size() / 2, 2}, {2, 1}});
    ASSERT_OK(queue.put(region, data, combed, bytes, combed));
    ASSERT_OK(queue.store(region, flag, turn));
  } else {
    ASSERT_OK(queue.put(region, data, bytes));
    ASSERT_OK(queue.put(signal == Signal::through_a_mapping ? mapped : region, flag, bytes_of(turn)));
  }
}

void expect_data_behind_each_flag(Path writer_path, Path reader_path) {
  Fabric fabric;
  fabric.add_agent();
  Process writer = child([&] {
    const Runtime runtime = open_client(fabric, writer_path);
    const Region region = runtime.acquire({.size = data + 4_MiB, .name = "mailbox"});
    const Region mapped = runtime.attach("mailbox", {.mappable = true});
    Queue queue = runtime.queue();
    say("ready");
    for_each_exchange([&](std::uint64_t turn, std::uint64_t size, Signal signal) {
      publish(queue, region, mapped, turn, noise(size, turn), signal);
      ASSERT_OK(queue.wait_until(region, acknowledgement, Compare::equal, turn, patience));
    });
  });
  ASSERT_EQ(writer.read_line(), "ready");

  const Runtime runtime = open_client(fabric, reader_path);
  const Region region = runtime.attach("mailbox");
  Queue queue = runtime.queue();
  for_each_exchange([&](std::uint64_t turn, std::uint64_t size, Signal signal) {
    const Bytes expected = noise(size, turn);
    Bytes bytes(size);
    std::byte last{};
    ASSERT_OK(queue.wait_until(region, flag, Compare::equal, turn, patience));
    // The last byte first: it is the one most likely to be late.
    ASSERT_OK(queue.get(region, data + size - 1, bytes_of(last)));
    ASSERT_OK(queue.get(region, data, bytes));
    EXPECT_TRUE(last == expected.back() && same_bytes(bytes, expected))
        << size << " bytes, signal " << static_cast<int>(signal);
    ASSERT_OK(queue.store(region, acknowledgement, turn));
  });
  ASSERT_FALSE(testing::Test::HasFailure()) << "the writer is left waiting";
  EXPECT_TRUE(passes(writer));
}

ON_EACH_PATH(Ordering);

TEST_P(Ordering, MappedReaderThatSeesTheFlagSeesTheData) {
  expect_data_behind_each_flag(GetParam(), Path::mapped);
}
TEST_P(Ordering, RemoteReaderThatSeesTheFlagSeesTheData) {
  expect_data_behind_each_flag(GetParam(), Path::fabric);
}

// Adds 1 to each of four counters: three of different types, and one from a chain.
void prepare_adds(Queue& queue, const Region& region, Chain& chain, Counter& counter) {
  for (Operation operation :
       {Operation::atomic(region, 0, Atomic::add, 1UL), Operation::atomic(region, 8, Atomic::add, 1U),
        Operation::atomic(region, 16, Atomic::add, 1.0), Operation::run(region, chain)}) {
    ASSERT_OK(queue.prepare(operation.count(counter)));
  }
}

using SharedCounter = testing::TestWithParam<Path>;
INSTANTIATE_TEST_SUITE_P(, SharedCounter, testing::ValuesIn(remote_paths()), path_name);

TEST_P(SharedCounter, SumIsExactAcrossMappedAndRemoteHolders) {
  constexpr std::uint64_t batches = 100, batch = 100, finished = 64;
  Fabric fabric;
  fabric.add_agent();
  const auto add_remotely = [&] {
    const Runtime runtime = open_client(fabric, GetParam());
    const Region region = runtime.attach(hear());
    ASSERT_EQ(region.path(), GetParam());
    Queue queue = runtime.queue();
    std::vector<Chain> chains(batch);
    for (Chain& chain : chains) chain.fetch_add(24, 1);
    Counter counter{};
    for (std::uint64_t done = 0; done < batches; ++done) {
      for (Chain& chain : chains) prepare_adds(queue, region, chain, counter);
      queue.drain();
    }
    EXPECT_EQ(counter.succeeded, 4 * batches * batch);
    EXPECT_OK(queue.atomic(region, finished, Atomic::add, 1UL));
  };
  std::array remote{child(add_remotely), child(add_remotely)};

  const Runtime runtime = open_client(fabric, Path::mapped);
  const Region region = runtime.acquire({.size = 4_KiB, .mappable = true, .name = "counters"});
  Queue queue = runtime.queue();
  for (Process& holder : remote) holder.write("counters\n");
  // For as long as the others add, so that all of their adds have a rival.
  std::uint64_t sum = remote.size() * batches * batch;
  auto* words = reinterpret_cast<std::uint64_t*>(region.data());
  for (const auto deadline = Clock::now() + patience;
       std::atomic_ref(words[finished / 8]) != remote.size() && Clock::now() < deadline; ++sum) {
    ++std::atomic_ref(words[3]);
    ASSERT_FALSE(queue.atomic(region, 0, Atomic::add, 1UL) || queue.atomic(region, 8, Atomic::add, 1U) ||
                 queue.atomic(region, 16, Atomic::add, 1.0));
  }
  for (Process& holder : remote) EXPECT_TRUE(passes(holder));

  EXPECT_EQ(words[0], sum);
  EXPECT_EQ(peek<std::uint32_t>(memory_of(region), 8), static_cast<std::uint32_t>(sum));
  EXPECT_EQ(peek<double>(memory_of(region), 16), static_cast<double>(sum));
  EXPECT_EQ(words[3], sum);
}

}  // namespace
}  // namespace weft::test
