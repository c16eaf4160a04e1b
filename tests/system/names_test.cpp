// Named regions shared between processes, and the events that tell a holder what became of one.
#include <sys/mman.h>

#include "tests/support/readable.hpp"
#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

bool event_waits(const Runtime& runtime, std::chrono::milliseconds timeout) {
  return readable(runtime.event_fd(), timeout);
}

ON_EACH_PATH(Names);

TEST_P(Names, MemoryLastsUntilItsLastHolderLetsGo) {
  Fabric fabric;
  fabric.add_agent();
  Process creator = child([&] {
    const Runtime runtime = open_client(fabric, GetParam());
    const Region region = runtime.acquire({.size = 100'001, .name = "table"});
    EXPECT_OK(runtime.queue().put(region, 0, noise(100'001, 1)));
    say("written");
    hear();
  });
  ASSERT_EQ(creator.read_line(), "written");
  const Runtime runtime = open_client(fabric, GetParam());
  Queue queue = runtime.queue();
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1, .name = "table"}); }), name_taken);
  {
    const Region reader = runtime.attach("table", {.read_only = true});
    EXPECT_EQ(reader.path(), GetParam());
    EXPECT_EQ(reader.pool(), "pool0");
    EXPECT_TRUE(passes(creator));
    EXPECT_ERROR(queue.store(reader, 0, 1UL), read_only);
    EXPECT_TRUE(same_bytes(contents(queue, reader), noise(100'001, 1)));
  }
  EXPECT_ERROR(error_of([&] { runtime.attach("table"); }), not_found);
}

TEST_P(Names, KeptMemoryOutlivesItsCreatorUntilItIsReleased) {
  Fabric fabric;
  fabric.add_agent();
  EXPECT_TRUE(passes(child([&] {
    const Runtime runtime = open_client(fabric, GetParam());
    const Region region = runtime.acquire({.size = 4_KiB, .name = "kept", .lifetime = Lifetime::kept});
    EXPECT_OK(runtime.queue().put(region, 0, noise(4_KiB, 1)));
  })));
  const Runtime runtime = open_client(fabric, GetParam());
  Queue queue = runtime.queue();
  for (int turn = 0; turn < 2; ++turn)
    EXPECT_TRUE(same_bytes(contents(queue, runtime.attach("kept")), noise(4_KiB, 1)));
  runtime.release("kept");
  EXPECT_ERROR(error_of([&] { runtime.attach("kept"); }), not_found);
  EXPECT_ERROR(error_of([&] { runtime.release("kept"); }), not_found);
}

TEST(ReadOnlyMapping, CannotBeMadeWritable) {
  Fabric fabric;
  fabric.add_agent();
  const Runtime runtime = open_client(fabric, Path::mapped);
  const Region writer = runtime.acquire({.size = 4_KiB, .mappable = true, .name = "table"});
  const Region reader = runtime.attach("table", {.mappable = true, .read_only = true});
  fill(memory_of(writer), 1);
  EXPECT_TRUE(same_bytes(memory_of(reader), noise(4_KiB, 1)));
  EXPECT_NE(::mprotect(reader.data(), 4_KiB, PROT_READ | PROT_WRITE), 0);
}

ON_EACH_PATH(Events);

TEST_P(Events, ReleaseByNameTellsTheHolderAndEndsItsOperations) {
  Fabric fabric;
  fabric.add_agent();
  Process other = child([&] { open_client(fabric, Path::mapped).release(hear()); });
  const Runtime runtime = open_client(fabric, GetParam());
  const Region spared = runtime.acquire({.size = 1_MiB});
  const Region region = runtime.acquire({.size = 1_MiB, .name = "doomed"});
  Queue queue = runtime.queue();
  ASSERT_OK(queue.store(region, 0, 1UL));
  EXPECT_FALSE(event_waits(runtime, 0ms));

  other.write("doomed\n");
  EXPECT_TRUE(passes(other));
  EXPECT_ERROR(queue.wait_until(region, 0, Compare::equal, 2UL, patience), lease_ended);
  ASSERT_TRUE(event_waits(runtime, 60s));
  const Event event = runtime.next_event().value();
  EXPECT_EQ(event.kind, Event::Kind::lease_lost);
  EXPECT_EQ(event.region_id, region.id());
  EXPECT_NE(event.text, "");
  EXPECT_FALSE(event_waits(runtime, 0ms));
  EXPECT_FALSE(runtime.next_event(1ms));

  Bytes bytes(1_MiB);
  EXPECT_ERROR(queue.get(region, 0, bytes), lease_ended);
  EXPECT_ERROR(queue.put(region, 0, std::span(bytes).first(8)), lease_ended);
  EXPECT_EQ(queue.last_failure().outcome(), Outcome::not_applied);
  EXPECT_OK(queue.put(spared, 0, bytes));
}

TEST_P(Events, HolderThatSleptThroughItsTermLearnsThatItExpired) {
  Fabric fabric({.lease_term = "3s"});
  fabric.add_agent();
  Process sleeper = child([&] {
    const Runtime runtime = open_client(fabric, GetParam());
    const Region region = runtime.acquire({.size = 4_KiB, .name = "sleepy"});
    say("holding");
    EXPECT_EQ(await_event(runtime, Event::Kind::lease_lost).value().region_id, region.id());
    EXPECT_ERROR(runtime.queue().store(region, 0, 1UL), lease_ended);
  });
  ASSERT_EQ(sleeper.read_line(), "holding");
  sleeper.freeze();
  const Runtime runtime = open_client(fabric, Path::mapped);
  EXPECT_TRUE(eventually([&] { return !error_of([&] { runtime.acquire({.size = 1, .name = "sleepy"}); }); }));
  sleeper.thaw();
  EXPECT_TRUE(passes(sleeper));
}

TEST_P(Events, KilledServerIsReportedAndAMappingStaysUsable) {
  Fabric fabric;
  Daemon& server = fabric.add_agent();
  const Runtime runtime = open_client(fabric, GetParam());
  const Region region = runtime.acquire({.size = 1_MiB});
  Queue queue = runtime.queue();
  ASSERT_OK(queue.put(region, 0, noise(1_MiB, 1)));

  server.kill();
  ASSERT_TRUE(event_waits(runtime, 60s));
  const Event event = runtime.next_event().value();
  EXPECT_EQ(event.kind, Event::Kind::peer_gone);
  EXPECT_EQ(event.region_id, region.id());
  if (GetParam() == Path::mapped) {
    EXPECT_TRUE(same_bytes(contents(queue, region), noise(1_MiB, 1)));
  } else {
    EXPECT_TRUE(failed_with(queue.store(region, 0, 1UL), {Errc::peer_lost, Errc::lease_ended}));
  }
}

}  // namespace
}  // namespace weft::test
