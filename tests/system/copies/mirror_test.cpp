// Regions with two copies.
#include <future>

#include "tests/system/copies/rig.hpp"
#include "tests/system/copies/workers.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Kind = Event::Kind;

class Mirror : public testing::TestWithParam<Path> {
 protected:
  Cluster cluster{3};
  Runtime runtime = open_client(cluster, GetParam());
  Region region = runtime.acquire({.size = Workers::region_bytes, .name = "table", .copies = 2});
  Queue queue = runtime.queue();
  const Cluster::Whereabouts first = cluster.find("table");
};
INSTANTIATE_TEST_SUITE_P(, Mirror, testing::ValuesIn(remote_paths()), path_name);

TEST_P(Mirror, IsOnTwoServersAndIsReturnedWhole) {
  EXPECT_TRUE(region.mirrored());
  EXPECT_EQ(region.path(), GetParam());
  EXPECT_NE(first.copy, "");
  EXPECT_NE(first.copy, first.pool);
  EXPECT_EQ(cluster.used_bytes(), 12_MiB);
  runtime.release("table");
  EXPECT_TRUE(await_event(runtime, Kind::lease_lost));
  EXPECT_ERROR(queue.store(region, 0, 1UL), lease_ended);
  EXPECT_TRUE(eventually([&] { return cluster.used_bytes() == 0; }));
}

TEST_P(Mirror, ReadsGoOneSidedAndWritesNever) {
  const Bytes written = noise(1_MiB, 1);
  Bytes read(written.size());
  EXPECT_EQ(cost_of(queue, [&] { ASSERT_OK(queue.put(region, 0, written)); }).one_sided, 0U);
  EXPECT_TRUE(eventually(
      [&] { return cost_of(queue, [&] { ASSERT_OK(queue.get(region, 0, read)); }).one_sided != 0; }));
  EXPECT_TRUE(same_bytes(read, written));
}

TEST_P(Mirror, OutlivesEachOfItsServersInTurn) {
  Workers workers;
  workers.add(runtime, region);
  ASSERT_TRUE(workers.carry_on());
  cluster.agent_of(first.pool).kill();
  ASSERT_TRUE(workers.carry_on());
  EXPECT_EQ(region.pool(), first.copy);
  EXPECT_TRUE(await_event(runtime, Kind::copy_lost));
  EXPECT_TRUE(await_event(runtime, Kind::copy_rebuilt));

  cluster.agent_of(first.copy).kill();
  ASSERT_TRUE(workers.carry_on());
  workers.stop();
  workers.expect_in(runtime, region);
  EXPECT_EQ(cluster.find("table").copy, "");
  cluster.agent_of(first.pool).restart();
  EXPECT_EQ(cluster.await_copies("table").copy, first.pool);
}

TEST_P(Mirror, CarriesOnWhenItsSecondCopyDies) {
  Workers workers;
  workers.add(runtime, region);
  cluster.agent_of(first.copy).kill();
  const std::optional<Event> event = await_event(runtime, Kind::copy_lost);
  ASSERT_TRUE(event);
  EXPECT_EQ(event->region_id, region.id());
  ASSERT_TRUE(workers.carry_on());
  EXPECT_EQ(cluster.await_copies("table", first.copy).pool, first.pool);
  workers.stop();
  cluster.agent_of(first.pool).kill();
  workers.expect_in(runtime, region);
}

TEST_P(Mirror, NoWriteCompletesOnOneCopyWithoutTheServicesWord) {
  ASSERT_OK(queue.store(region, 0, 1UL));
  cluster.service().freeze();
  cluster.agent_of(first.copy).freeze();
  Queue hasty = runtime.queue({.timeout = 200ms});
  EXPECT_TRUE(hasty.store(region, 0, 2UL));
  EXPECT_NE(hasty.last_failure().outcome(), Outcome::applied);
  cluster.agent_of(first.copy).thaw();
  ASSERT_OK(queue.store(region, 0, 3UL));
  cluster.service().thaw();
}

// The reader cannot hear of the change: first it is stopped, and then the service is.
TEST(StaleMirror, APrimaryThatComesBackIsNeverRead) {
  Cluster cluster(2);
  ASSERT_EQ(cluster.weft({"acquire", "--size", "1M", "--name", "table", "--copies", "2"}).status, 0);
  Process reader = child([&] {
    const Runtime runtime = open_client(cluster, Path::fabric);
    const Region region = runtime.attach("table");
    Queue queue = runtime.queue();
    std::uint64_t word = 1;
    for (int i = 0; i < 10; ++i) ASSERT_OK(queue.get(region, 0, bytes_of(word)));
    say(std::to_string(word));
    hear();
    ASSERT_OK(queue.prepare(Operation::get(region, 0, bytes_of(word))));
    Completion completion;
    queue.submit();
    for (const auto end = Clock::now() + 500ms; Clock::now() < end;)
      ASSERT_EQ(queue.reap({&completion, 1}), 0U) << word;
    say("waiting");
    ASSERT_OK(finish_all(queue).at(0).error());
    say(std::to_string(word));
  });
  ASSERT_EQ(reader.read_line(), "0");
  reader.freeze();

  const Runtime runtime = open_client(cluster, Path::fabric);
  const Region region = runtime.attach("table");
  Daemon& stale = cluster.agent_of(region.pool());
  stale.freeze();
  ASSERT_OK(runtime.queue().store(region, 0, 7UL));
  cluster.service().freeze();
  stale.thaw();
  reader.thaw();
  reader.write("\n");
  EXPECT_EQ(reader.read_line(), "waiting");
  cluster.service().thaw();
  EXPECT_EQ(reader.read_line(), "7");
  EXPECT_TRUE(passes(reader));
}

TEST_P(Mirror, ACopyThatWasGivenUpNeverTakesOver) {
  const Cluster::Whereabouts at = first;
  for (std::size_t index = 0; index < 3; ++index) {
    if (const std::string pool = "pool" + std::to_string(index); pool != at.pool && pool != at.copy)
      cluster.agent(index).kill();
  }
  cluster.agent_of(at.copy).freeze();
  ASSERT_OK(queue.store(region, 0, 5UL));
  cluster.agent_of(at.pool).kill();
  cluster.agent_of(at.copy).thaw();
  std::uint64_t word = 0;
  EXPECT_ERROR(runtime.queue({.timeout = 500ms}).load(region, 0, word), peer_lost);
  cluster.agent_of(at.pool).restart();
  EXPECT_TRUE(await_event(runtime, Kind::lease_lost));
  EXPECT_ERROR(queue.load(region, 0, word), lease_ended);
}

TEST_P(Mirror, KeepsItsCopiesAcrossARestartOfTheService) {
  ASSERT_OK(queue.store(region, 0, 5UL));
  cluster.service().kill();
  ASSERT_OK(queue.store(region, 8, 6UL));
  cluster.agent_of(first.pool).kill();
  cluster.service().restart();
  std::array<std::uint64_t, 2> words{};
  ASSERT_OK(queue.get(region, 0, bytes_of(words)));
  EXPECT_THAT(words, testing::ElementsAre(5, 6));
}

// With a call under way to one agent only, that one alone seems to have timed out when the service wakes.
TEST(StoppedService, TakesNoCopyFromAMirrorWhenItWakes) {
  for (const bool primary : {true, false}) {
    Cluster cluster(2, "128M", "5s");
    ASSERT_EQ(cluster.weft({"acquire", "--size", "1M", "--name", "table", "--copies", "2"}).status, 0);
    const Runtime runtime = open_client(cluster, Path::fabric);
    const Region region = runtime.attach("table");
    const Cluster::Whereabouts first = cluster.find("table");
    Daemon& agent = cluster.agent_of(primary ? first.pool : first.copy);
    agent.freeze();
    EXPECT_FALSE(runtime.next_event(400ms));
    cluster.service().freeze();
    EXPECT_FALSE(runtime.next_event(2600ms));
    cluster.service().thaw();
    ASSERT_TRUE(eventually(
        [&] { return cluster.service().process().errors().find("is unavailable") != std::string::npos; }));
    agent.thaw();

    EXPECT_OK(runtime.queue().store(region, 0, 5UL));
    while (const std::optional<Event> event = runtime.next_event(1500ms))
      EXPECT_NE(event->kind, Kind::copy_lost);
    EXPECT_EQ(cluster.find("table").pool, first.pool);
  }
}

TEST(MirrorRequest, WhatCannotBeMirroredIsRefusedWithTheReason) {
  Cluster cluster(1);
  const Runtime runtime =
      Runtime::open({.service = cluster.url(), .ca_file = cluster.ca_file(), .token = cluster.token()});
  const auto refusal = [&](Request request) { return refusal_of([&] { runtime.acquire(request); }); };
  EXPECT_THAT(refusal({.size = 1_MiB, .copies = 2}), HasSubstr("pool0 is on the server of the other copy"));
  EXPECT_THAT(refusal({.size = 1_MiB, .copies = 3}), HasSubstr("1 or 2 copies"));
  EXPECT_THAT(refusal({.size = 1_MiB, .mappable = true, .copies = 2}), HasSubstr("never mapped"));
  EXPECT_THAT(refusal({.size = 1_MiB, .block = true, .copies = 2}), HasSubstr("only volatile memory"));
  EXPECT_THAT(refusal_of([] { Runtime::open({.service = ""}).acquire({.size = 1, .copies = 2}); }),
              HasSubstr("two memory servers"));
  EXPECT_EQ(cluster.used_bytes(), 0U);

  cluster.add_agent();
  const Region region = runtime.acquire({.size = 1_MiB, .name = "table", .copies = 2});
  EXPECT_THAT(region.path_reason(), HasSubstr("it is mirrored"));
  EXPECT_THAT(refusal_of([&] { runtime.attach("table", {.mappable = true}); }), HasSubstr("never mapped"));
  EXPECT_THAT(refusal_of([&] { region.ticket(); }), HasSubstr("a mirror has no ticket"));
  ASSERT_EQ(cluster.weft({"tenants", "set", "admin", "--memory", "5M"}).status, 0);
  EXPECT_THAT(refusal({.size = 2_MiB, .copies = 2}), HasSubstr("in two copies"));
}

}  // namespace
}  // namespace weft::test
