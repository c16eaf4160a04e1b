// A block region across three targets, beside a plain array.
#include "tests/system/clients.hpp"
#include "tests/system/cluster/site.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t size = 7_MiB + 777;

struct Stripes : testing::Test, JobSite {
  Stripes() { held.read_line(); }

  Process held{command({"job", "--hold", "--scratch", std::to_string(size), "--name", "j"})};
  Runtime open(std::chrono::nanoseconds timeout) const {
    return Runtime::open(
        {.service = fabric.url(), .ca_file = fabric.ca_file(), .token = fabric.token(), .timeout = timeout});
  }
};

TEST_F(Stripes, EachMebibyteIsOnTheNextTarget) {
  const Runtime runtime = open(patience);
  const Region whole = runtime.attach("j.scratch");
  Queue queue = runtime.queue();
  EXPECT_EQ(whole.size(), size);
  EXPECT_EQ(whole.block_size(), 4096U);
  const Bytes bytes = noise(size, 1);
  ASSERT_OK(queue.put(whole, 0, bytes));
  std::array<Bytes, 3> expected;
  for (std::uint64_t at = 0; at < size; ++at) expected.at(at / 1_MiB % 3).push_back(bytes[at]);
  for (int index = 0; index < 3; ++index)
    EXPECT_TRUE(same_bytes(contents(queue, runtime.attach("j.scratch#" + std::to_string(index + 1) + "of3")),
                           expected.at(index)));

  EXPECT_ERROR(queue.put(whole, 1, bytes), out_of_range);
  EXPECT_ERROR(queue.put(runtime.attach("j.scratch", {.read_only = true}), 0, bytes), read_only);
  EXPECT_ERROR(error_of([&] { runtime.attach("j.scratch").ticket(); }), unsupported);
}

TEST_F(Stripes, RandomOperationsGiveWhatAnArrayDoes) {
  const Runtime runtime = open(patience);
  const Region region = runtime.attach("j.scratch");
  Queue queue = runtime.queue();
  Bytes model(size);
  std::mt19937_64 random(1);
  for (int round = 0; round < 240; ++round) {
    SCOPED_TRACE(round);
    // The second dimension may interleave with the first, so that blocks are not in the order of their
    // offsets.
    const std::uint64_t block = 1 + random() % (std::uint64_t{1} << random() % 19);
    const std::uint64_t count = 1 + random() % std::min<std::uint64_t>(400, 1_MiB / block);
    const std::uint64_t stride = 2 * block + random() % (2_MiB / count);
    const bool interleaved = random() % 2 == 0;
    const std::uint64_t second = interleaved ? block : 0;
    const std::uint64_t extent = (count - 1) * stride + second + block;
    const std::uint64_t offset = random() % (size - extent);
    const Layout layout = Layout::strided(block, {{count, stride}, {interleaved ? 2U : 1U, second}});
    Bytes bytes = noise(block * count * (interleaved ? 2 : 1), round);
    const auto place = [&](std::uint64_t rank) {
      return std::span(model).subspan(offset + rank % count * stride + rank / count * second, block);
    };

    if (round % 3 == 0) {
      ASSERT_OK(queue.put(region, offset, layout, bytes));
      for (std::uint64_t rank = 0; rank < bytes.size() / block; ++rank)
        copy(place(rank), std::span(bytes).subspan(rank * block, block));
    } else if (round % 3 == 1) {
      ASSERT_OK(queue.get(region, offset, layout, bytes));
      for (std::uint64_t rank = 0; rank < bytes.size() / block; ++rank)
        ASSERT_TRUE(same_bytes(std::span(bytes).subspan(rank * block, block), place(rank)));
    } else if (round % 12 == 2) {
      ASSERT_OK(queue.execute(Operation::zero(region, offset, extent)));
      copy(std::span(model).subspan(offset), Bytes(extent));
    } else {
      bytes = noise(extent, round);
      ASSERT_OK(queue.put(region, offset, bytes));
      copy(std::span(model).subspan(offset), bytes);
    }
  }
  EXPECT_TRUE(same_bytes(contents(queue, region), model));
}

TEST_F(Stripes, ChainsAndDeepQueuesCrossThem) {
  const Runtime runtime = open(patience);
  const Region region = runtime.attach("j.scratch");
  Queue queue = runtime.queue();
  const Bytes record = noise(9000, 2);
  Bytes found(record.size());
  Chain chain;
  chain.put(2_MiB - 100, record);
  chain.store(1_MiB - 4, 2_MiB - 100);
  chain.get(chain.load(1_MiB - 4), found);
  ASSERT_OK(queue.run(region, chain));
  EXPECT_TRUE(same_bytes(found, record));

  const Bytes bytes = noise(1000 * 7001, 3);
  for (std::uint64_t at = 0; at < bytes.size(); at += 7001)
    ASSERT_OK(queue.prepare(Operation::put(region, at, std::span(bytes).subspan(at, 7001))));
  for (const Completion& completion : finish_all(queue)) ASSERT_OK(completion.error());
  EXPECT_TRUE(same_bytes(std::span<const std::byte>(contents(queue, region)).first(bytes.size()), bytes));
  EXPECT_OK(queue.execute(Operation::discard(region, 5, size - 5)));
}

TEST_F(Stripes, ALostTargetFailsOnlyWhatLiesOnItAndTheEndOfTheJobFailsAll) {
  const Runtime runtime = open(2s);
  const Region region = runtime.attach("j.scratch");
  Queue queue = runtime.queue();
  EXPECT_EQ(fabric.agent(2).process().stop(), 0);
  const std::optional<Event> event = await_event(runtime, Event::Kind::lease_lost);
  ASSERT_TRUE(event);
  EXPECT_EQ(event->region_id, region.id());
  Bytes bytes(1_MiB);
  int served = 0;
  for (const std::uint64_t offset : {0_MiB, 1_MiB, 2_MiB}) served += queue.get(region, offset, bytes) ? 0 : 1;
  EXPECT_EQ(served, 2);
  EXPECT_ERROR(queue.put(region, 0, noise(size, 4)), lease_ended);

  EXPECT_THAT(held.finish(), succeeds());
  for (const std::uint64_t offset : {0_MiB, 1_MiB, 2_MiB})
    EXPECT_ERROR(queue.get(region, offset, bytes), lease_ended);
}

}  // namespace
}  // namespace weft::test
