// Regions that move while they are held.
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <filesystem>

#include "tests/system/copies/rig.hpp"
#include "tests/system/copies/workers.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Kind = Event::Kind;

// It maps what it can, but need not.
Runtime open_freely(const Fabric& fabric) {
  return Runtime::open(
      {.service = fabric.url(), .ca_file = fabric.ca_file(), .token = fabric.token(), .timeout = patience});
}

Verdict drains(const Cluster& cluster, const std::string& pool) {
  const Result result = cluster.weft({"drain", pool});
  return result.status == 0 ? testing::AssertionSuccess()
                            : testing::AssertionFailure() << result.out << result.err;
}

ON_EACH_PATH(DrainUnderLoad);

TEST_P(DrainUnderLoad, LosesNothingAndLeavesAPoolThatCanGo) {
  Cluster cluster(2);
  const Runtime runtime =
      GetParam() == Path::mapped ? open_freely(cluster) : open_client(cluster, GetParam());
  const Runtime remote = open_client(cluster, Path::fabric);
  const Region region = runtime.acquire({.size = 24_MiB, .pool = "pool0", .name = "table"});
  const Region attached = remote.attach("table");
  const Region idle = runtime.acquire({.size = 100, .pool = "pool0"});
  ASSERT_OK(runtime.queue().store(idle, 8, 9UL));
  Workers workers;
  workers.add(runtime, region, true);
  workers.add(remote, attached);

  for (const auto& [from, to] : {std::pair{"pool0", "pool1"}, {"pool1", "pool0"}, {"pool0", "pool1"}}) {
    ASSERT_TRUE(workers.carry_on());
    ASSERT_EQ(cluster.weft({"drain", "--cancel", to}).status, 0);
    ASSERT_TRUE(drains(cluster, from));
    EXPECT_TRUE(eventually([&, pool = to] { return region.pool() == pool && idle.pool() == pool; }));
    EXPECT_EQ(region.path(), GetParam());
    EXPECT_EQ(cluster.used_bytes(), 24_MiB + 4_KiB);
  }
  EXPECT_TRUE(await_event(runtime, Kind::moved));
  EXPECT_THAT(refusal_of([&] { runtime.acquire({.size = 1, .pool = "pool0"}); }),
              HasSubstr("pool0 is being drained"));

  EXPECT_EQ(cluster.agent(0).process().stop(), 0);
  ASSERT_TRUE(workers.carry_on());
  workers.stop();
  workers.expect_in(runtime, region);
  std::uint64_t word = 0;
  EXPECT_OK(runtime.queue().load(idle, 8, word));
  EXPECT_EQ(word, 9U);
}

class Drain : public testing::Test {
 protected:
  Region filled(const Request& request) {
    Region region = runtime.acquire(request);
    EXPECT_OK(queue.put(region, 0, noise(request.size, 1)));
    return region;
  }
  Verdict is_intact(const Region& region) {
    return same_bytes(contents(queue, region), noise(region.size(), 1));
  }

  Cluster cluster{2};
  Runtime runtime = open_freely(cluster);
  Queue queue = runtime.queue();
};

TEST_F(Drain, AMovedLeaseIsStillReturnedAndEnded) {
  std::optional released(filled({.size = 1_MiB, .pool = "pool0"}));
  const Region named = filled({.size = 1_MiB, .pool = "pool0", .name = "table"});
  ASSERT_TRUE(drains(cluster, "pool0"));
  cluster.service().restart();
  EXPECT_TRUE(is_intact(runtime.attach("table")));
  released.reset();
  EXPECT_TRUE(eventually([&] { return cluster.used_bytes() == 1_MiB; }));
  EXPECT_THAT(cluster.weft({"pools", "--json"}).out, testing::ContainsRegex("\"draining\": ?true"));
  runtime.release("table");
  EXPECT_TRUE(await_event(runtime, Kind::lease_lost));
  EXPECT_ERROR(queue.store(named, 0, 1UL), lease_ended);
}

TEST_F(Drain, WhatCannotMoveIsListedAndItsHolderIsTold) {
  const Region pointed = filled({.size = 1_MiB, .mappable = true, .pool = "pool0", .name = "pointed"});
  const Region shared = filled({.size = 1_MiB, .pool = "pool0", .name = "shared"});
  const Region free = filled({.size = 1_MiB, .pool = "pool0", .name = "free"});
  std::optional ticketed(filled({.size = 1_MiB, .pool = "pool0"}));
  std::optional pin(runtime.attach("shared", {.mappable = true}));
  std::optional bearer(runtime.redeem(ticketed->ticket()));

  const Result result = cluster.weft({"drain", "pool0"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, AllOf(testing::ContainsRegex("pointed .*asked for as mappable"),
                                testing::ContainsRegex("shared .*has a pointer"), Not(HasSubstr("free"))));
  EXPECT_THAT(result.err, HasSubstr("3 regions are left in pool0"));
  for (std::optional<Event> event; !event || event->region_id != pointed.id();) {
    event = await_event(runtime, Kind::pool_degraded);
    ASSERT_TRUE(event);
    EXPECT_EQ(event->text.find("cannot be moved") != std::string::npos,
              event->region_id != shared.id() && event->region_id != free.id());
  }
  for (const Region* region : std::array<const Region*, 4>{&pointed, &free, &*pin, &*bearer})
    EXPECT_TRUE(is_intact(*region));

  pin.reset();
  EXPECT_TRUE(eventually([&] { return shared.pool() == "pool1"; }));
  EXPECT_TRUE(is_intact(shared));
}

TEST_F(Drain, WithNoRoomElsewhereItSaysSoAndGoesOnOnceThereIs) {
  const Region region = filled({.size = 4_MiB, .pool = "pool0"});
  std::optional ballast(runtime.acquire({.size = 126_MiB, .pool = "pool1"}));
  const Result result = cluster.weft({"drain", "pool0", "--json"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("pool1 has 2 MiB free"));
  EXPECT_EQ(region.path(), Path::mapped);
  ballast.reset();
  EXPECT_TRUE(eventually([&] { return region.pool() == "pool1"; }));
  EXPECT_TRUE(is_intact(region));
  EXPECT_THAT(cluster.weft({"drain", "absent"}).err, HasSubstr("there is no pool named `absent`"));
}

TEST_F(Drain, AMirrorNeverHasFewerThanTwoCopies) {
  const Region region = filled({.size = 4_MiB, .name = "table", .copies = 2});
  const auto [pool, copy] = cluster.find("table");
  EXPECT_THAT(cluster.weft({"drain", pool}).out, HasSubstr("is on the server of the other copy"));
  cluster.await_copies("table");
  cluster.add_agent();
  ASSERT_TRUE(drains(cluster, pool));
  EXPECT_EQ(cluster.find("table").pool, copy);
  EXPECT_EQ(cluster.find("table").copy, "pool2");
  while (const std::optional<Event> event = runtime.next_event(0s)) EXPECT_NE(event->kind, Kind::copy_lost);
  cluster.agent_of(copy).kill();
  EXPECT_TRUE(is_intact(region));
}

// A holder that is stopped could still write to its mapping, so nothing is copied.
TEST(StalledDrain, WaitsForAStoppedHolderAndYieldsToOneWhoNeedsAPointer) {
  Cluster cluster(2);
  Process holder = child([&] {
    const Runtime runtime = open_freely(cluster);
    const Region region = runtime.acquire({.size = 1_MiB, .pool = "pool0", .name = "table"});
    say("holding");
    hear();
    ASSERT_OK(runtime.queue().store(region, 0, 4UL));
    say("stored");
    hear();
  });
  ASSERT_EQ(holder.read_line(), "holding");
  holder.freeze();
  Process drain({{program("weft"), "drain", "pool0"}, cluster.environment()});
  const Runtime runtime = open_freely(cluster);
  ASSERT_TRUE(eventually([&] { return runtime.attach("table").path() != Path::mapped; }));
  EXPECT_EQ(cluster.used_bytes(), 2_MiB);
  EXPECT_TRUE(drain.running());

  const Region pointed = runtime.attach("table", {.mappable = true});
  EXPECT_THAT(drain.finish().out, HasSubstr("has a pointer"));
  holder.thaw();
  holder.write("\n");
  ASSERT_EQ(holder.read_line(), "stored");
  EXPECT_EQ(peek(memory_of(pointed), 0), 4U);
  EXPECT_TRUE(eventually([&] { return cluster.used_bytes() == 1_MiB; }));
  EXPECT_TRUE(passes(holder));
}

// While it lasts, only the first thread of the child runs, as when a busy machine passes over the others.
class BackgroundStopped {
 public:
  explicit BackgroundStopped(const Process& process) {
    const std::string tasks = "/proc/" + std::to_string(process.pid()) + "/task";
    for (const auto& task : std::filesystem::directory_iterator(tasks)) {
      const pid_t thread = std::stoi(task.path().filename());
      if (thread == process.pid()) continue;
      if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0)
        throw std::runtime_error("this test needs ptrace");
      ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
      ::waitpid(threads_.emplace_back(thread), nullptr, __WALL);
    }
  }
  BackgroundStopped(const BackgroundStopped&) = delete;
  BackgroundStopped& operator=(const BackgroundStopped&) = delete;
  ~BackgroundStopped() {
    for (const pid_t thread : threads_) ::ptrace(PTRACE_DETACH, thread, nullptr, nullptr);
  }

 private:
  std::vector<pid_t> threads_;
};

TEST(StalledDrain, AnOperationFollowsARegionWhoseOldServerRefusesItBeforeTheNewsIsRead) {
  Cluster cluster(2);
  Process blocker = child([&] {
    const Region region = open_freely(cluster).acquire({.size = 1_MiB, .pool = "pool0", .name = "table"});
    say("holding");
    hear();
  });
  ASSERT_EQ(blocker.read_line(), "holding");
  Process holder = child([&] {
    const Runtime runtime = open_client(cluster, Path::fabric);
    Queue queue = runtime.queue();
    const Region staying = runtime.acquire({.size = 1_MiB, .pool = "pool0"});
    ASSERT_FALSE(staying.ticket().empty());
    say("staying");
    hear();
    const Region moving = runtime.attach("table");
    ASSERT_OK(queue.store(moving, 0, 4UL));
    say("attached");
    hear();
    std::uint64_t word = 0;
    ASSERT_OK(queue.prepare(Operation::atomic(moving, 0, Atomic::add, std::uint64_t{1}, &word)));
    queue.submit();
    // The same server answers this one after that one.
    ASSERT_OK(queue.store(staying, 0, 1UL));
    say("refused");
    Completion completion;
    ASSERT_EQ(queue.reap({&completion, 1}, 1), 1U);
    ASSERT_OK(completion.error());
    EXPECT_EQ(word, 4U);
    EXPECT_OK(queue.load(moving, 0, word));
    EXPECT_EQ(word, 5U);
  });
  ASSERT_EQ(holder.read_line(), "staying");
  blocker.freeze();
  const Process drain({{program("weft"), "drain", "pool0"}, cluster.environment()});
  const Runtime runtime = open_freely(cluster);
  ASSERT_TRUE(eventually([&] { return runtime.attach("table").path() != Path::mapped; }));
  holder.write("\n");
  ASSERT_EQ(holder.read_line(), "attached");
  {
    const BackgroundStopped stopped(holder);
    blocker.thaw();
    ASSERT_TRUE(eventually([&] { return cluster.used_bytes() == 2_MiB; }));
    ASSERT_EQ(cluster.find("table").pool, "pool1");
    holder.write("\n");
    ASSERT_EQ(holder.read_line(), "refused");
  }
  EXPECT_TRUE(passes(holder));
  EXPECT_TRUE(passes(blocker));
}

TEST_F(Drain, AMoveSurvivesTheDeathOfItsTargetAndOfTheService) {
  const Region region = runtime.acquire({.size = 100_MiB, .pool = "pool0"});
  ASSERT_OK(queue.put(region, Workers::region_bytes, noise(90_MiB, 1)));
  Workers workers;
  workers.add(runtime, region);
  for (Daemon* victim : {&cluster.agent(1), &cluster.service()}) {
    const std::string from = region.pool();
    const Process drain({{program("weft"), "drain", from}, cluster.environment()});
    ASSERT_TRUE(eventually([&] { return region.path() != Path::mapped || region.pool() != from; }));
    victim->restart();
    ASSERT_TRUE(workers.carry_on());
    if (victim == &cluster.agent(1) && region.pool() != from) GTEST_FAIL() << "the move was over too soon";
    ASSERT_TRUE(eventually([&] { return region.pool() != from; }));
    ASSERT_EQ(cluster.weft({"drain", "--cancel", from}).status, 0);
    ASSERT_TRUE(eventually([&] { return cluster.used_bytes() == 100_MiB; }));
  }
  workers.stop();
  workers.expect_in(runtime, region);
  EXPECT_TRUE(
      same_bytes(std::span<const std::byte>(contents(queue, region)).subspan(Workers::region_bytes, 90_MiB),
                 noise(90_MiB, 1)));
}

TEST_F(Drain, AReportOfBadHealthStartsItAndNewLeasesAvoidThePool) {
  const TemporaryDirectory folder;
  cluster.add_agent({.memory = "",
                     .config = "[[pool]]\nname = 'ailing'\nsize = '16M'\nhealth_file = '" +
                               folder / "health" + "'\n[[pool]]\nname = 'spare'\nsize = '24M'"});
  const Region region = filled({.size = 4_MiB});
  ASSERT_EQ(region.pool(), "ailing");
  folder.write("health", "too many corrected errors\n");
  EXPECT_TRUE(await_event(runtime, Kind::moved));
  EXPECT_EQ(region.pool(), "spare");
  EXPECT_TRUE(is_intact(region));
  EXPECT_NE(runtime.acquire({.size = 1}).pool(), "ailing");
  folder.write("health", "");
  EXPECT_TRUE(eventually([&] { return runtime.acquire({.size = 1}).pool() == "ailing"; }));
}

TEST_F(Drain, APersistentRegionOutlastsRestartsInItsNewPool) {
  const TemporaryDirectory folder;
  const auto add = [&](const std::string& name) -> Daemon& {
    return cluster.add_agent({.memory = "",
                              .config = "[[pool]]\nname = '" + name +
                                        "'\nsize = '64M'\npersistent = true\ndirectory = '" + folder / name +
                                        "'"});
  };
  Daemon &before = add("old"), &after = add("new");
  filled({.size = 4_MiB, .persistent = true, .pool = "old", .name = "table"});
  ASSERT_TRUE(drains(cluster, "old"));
  for (Daemon* daemon : {&before, &after, &cluster.service()}) daemon->restart();
  const Region region = runtime.attach("table");
  EXPECT_EQ(region.pool(), "new");
  EXPECT_TRUE(is_intact(region));
  EXPECT_EQ(cluster.used_bytes(), 4_MiB);
}

TEST_F(Drain, ARegionOfAManifestStaysPartOfItsSystem) {
  const TemporaryDirectory folder;
  const std::string manifest = folder.write("system.json", R"({"Stanzas": [
      {"StanzaType": "ComposeResource", "StanzaId": "table", "Request": {"Oem": {"Weft": {"Size": "1M"}}}},
      {"StanzaType": "ComposeSystem", "StanzaId": "job", "Request": {"Oem": {"Weft": {"Regions": ["table"]}}}}]})");
  ASSERT_EQ(cluster.weft({"apply", manifest}).status, 0);
  ASSERT_TRUE(drains(cluster, cluster.find("table").pool));
  cluster.service().restart();
  EXPECT_THAT(cluster.weft({"apply", manifest, "--dry-run"}).out,
              AllOf(HasSubstr("1 region"), Not(HasSubstr("create")), Not(HasSubstr("update"))));
}

}  // namespace
}  // namespace weft::test
