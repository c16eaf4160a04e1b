// The service or an agent is killed at each step of a manifest, and of a lease in another vendor's pool.
#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

using Step = FakeSource::Step;
using testing::ElementsAre;

class Crash : public testing::Test {
 protected:
  Crash() {
    vendor.join(admin);
    EXPECT_TRUE(admin.compose("Apply", {region_stanza("old", "1M", {{"Pool", "pool"}})}).ok());
  }

  /// Runs `work`, kills the service just before or after the vendor carries out its write of this number, and
  /// starts the service again. False if there were fewer writes.
  bool crash_at_write(int number, bool after, const std::function<void()>& work) {
    const auto left = std::make_shared<std::atomic<int>>(number);
    vendor.set_fault([=, this, service = fabric.service().process().pid()](
                         const Request& request, const auto& act) -> std::optional<Response> {
      // The service watches for what an earlier round may have made, which is no step of this one.
      if (request.method == "DELETE" && !vendor.documents().contains(request.target)) return act();
      if ((*left)-- != 0) return *left < 0 ? std::nullopt : std::optional(act());
      if (after) act();
      ::kill(service, SIGKILL);
      return {};
    });
    work();
    vendor.set_fault({});
    if (*left < 0) fabric.service().restart();
    return *left < 0;
  }

  /// Whether the service and the agents come to agree on just this much.
  testing::AssertionResult settles_at(const std::vector<std::string>& names, std::size_t own_chunks,
                                      std::size_t at_vendor, std::size_t systems) {
    const auto is_settled = [&] {
      const std::vector<PoolInfo> pools = client->pools();
      return region_names(*client) == names && agent.source().chunks() == own_chunks &&
             vendor.made().size() == at_vendor && admin.members(uri::systems).size() == 2 + systems &&
             std::all_of(pools.begin(), pools.end(),
                         [](const PoolInfo& pool) { return pool.available && pool.set_aside_bytes == 0; });
    };
    if (eventually(is_settled)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << testing::PrintToString(region_names(*client))
                                       << agent.source().chunks() << testing::PrintToString(vendor.made());
  }
  testing::AssertionResult is_as_before() { return settles_at({"old"}, 1, 0, 0); }
  testing::AssertionResult is_composed() { return settles_at({"far", "near"}, 1, 2, 1); }

  test::Fabric fabric{patient()};
  Web admin{config_for(fabric, "A")};
  LocalAgent agent{admin.config(), {{"pool", 64_MiB}}};
  Vendor vendor{small_fabric()};
  std::unique_ptr<Client> client = admin.client();
  std::vector<Json> manifest{region_stanza("near", "8M", {{"Pool", "pool"}}),
                             region_stanza("far", "8M", {{"Pool", "Box.1"}}),
                             system_stanza("node", {"Systems.A", "Chassis.Box.Processors.G1"}),
                             stanza("DecomposeResource", "out", {{"Name", "old"}})};
  std::vector<Json> reversal{stanza("DecomposeSystem", "a", {{"Name", "node"}}),
                             stanza("DecomposeResource", "b", {{"Name", "near"}}),
                             stanza("DecomposeResource", "c", {{"Name", "far"}}),
                             region_stanza("old", "1M", {{"Pool", "pool"}})};
};

TEST_F(Crash, OfTheServiceBeforeAManifestIsWholeUndoesAllOfIt) {
  for (const int write : {0, 1}) {
    for (const bool after : {false, true}) {
      ASSERT_TRUE(crash_at_write(write, after, [&] { EXPECT_FALSE(admin.compose("Apply", manifest).ok()); }));
      EXPECT_TRUE(is_as_before()) << write << after;
    }
  }
  EXPECT_FALSE(crash_at_write(2, false, [&] { EXPECT_TRUE(admin.compose("Apply", manifest).ok()); }));
  fabric.service().restart();
  EXPECT_TRUE(is_composed());
}

TEST_F(Crash, OfTheServiceAfterAManifestIsWholeFinishesItsRemovals) {
  for (const int write : {0, 1}) {
    for (const bool after : {false, true}) {
      ASSERT_TRUE(admin.compose("Apply", manifest).ok());
      ASSERT_TRUE(crash_at_write(write, after, [&] { admin.compose("Apply", reversal); }));
      EXPECT_TRUE(is_as_before()) << write << after;
    }
  }
}

TEST_F(Crash, OfTheServiceWhileItsOwnAgentWorksLeavesAManifestWholeOrUndone) {
  for (const Step step : {Step::create, Step::destroy}) {
    agent.source().stall_at(step);
    auto applied = std::async(std::launch::async, [&] { return admin.compose("Apply", manifest); });
    EXPECT_TRUE(eventually([&] { return agent.source().stalled(); }));
    fabric.service().restart();
    agent.source().resume();
    EXPECT_FALSE(applied.get().ok());
    EXPECT_TRUE(step == Step::create ? is_as_before() : is_composed());
  }
}

TEST_F(Crash, OfTheServiceLeavesNoRegionOfAnUnfinishedManifestInAPersistentPool) {
  const test::TemporaryDirectory folder;
  test::Daemon& keeper = fabric.add_agent(
      {.memory = "",
       .config = fmt::format("[[pool]]\nname = 'kept'\npersistent = true\nsize = '8M'\ndirectory = '{}'",
                             folder.path())});
  manifest.push_back(region_stanza("lasting", "8M", {{"Pool", "kept"}}));
  agent.source().stall_at(Step::create);
  auto applied = std::async(std::launch::async, [&] { return admin.compose("Apply", manifest); });
  EXPECT_TRUE(
      eventually([&] { return pool_named(*client, "kept").free_bytes == 0 && vendor.made().size() == 2; }));
  fabric.service().kill();
  keeper.kill();
  agent.source().resume();
  applied.get();
  fabric.service().restart();
  keeper.restart();
  EXPECT_TRUE(is_as_before());
  EXPECT_EQ(pool_named(*client, "kept").free_bytes, 8_MiB);
}

TEST_F(Crash, OfAnAgentBeforeOrAfterItHasDoneItsPartUndoesAManifest) {
  test::Daemon& victim = fabric.add_agent({.memory = "8M", .pool = "frail"});
  manifest.push_back(region_stanza("lost", "8M", {{"Pool", "frail"}}));
  for (const bool after : {false, true}) {
    if (!after) victim.freeze();
    agent.source().stall_at(Step::create);
    auto applied = std::async(std::launch::async, [&] { return admin.compose("Apply", manifest); });
    EXPECT_TRUE(eventually([&] { return agent.source().stalled() && vendor.made().size() == 2; }));
    victim.restart();
    agent.source().resume();
    EXPECT_TRUE(refused(applied.get(), 503));
    EXPECT_TRUE(is_as_before());
  }
}

TEST_F(Crash, OfTheServiceAtEachStepOfAForeignLeaseLeaksNothing) {
  const Json request = {
      {"RequestId", "r"}, {"SizeBytes", 1}, {"Pool", "Box.1"}, {"Initiators", Json::array({"a"})}};
  const auto cycle = [&] {
    if (const Said lease = admin.act("Acquire", request); lease.ok()) admin.send("DELETE", lease.location);
  };
  int crashes = 0;
  for (; crash_at_write(crashes / 2, crashes % 2 == 1, cycle); ++crashes) {
    EXPECT_TRUE(is_as_before()) << crashes;
  }
  EXPECT_EQ(crashes, 12);
}

TEST_F(Crash, OfAnAgentDuringAnAcquireOrAReleaseLeaksNothing) {
  test::Daemon& victim = fabric.add_agent({.memory = "8M", .pool = "frail"});
  const auto die_during = [&](const auto& work, const auto& has_begun) {
    victim.freeze();
    auto result = std::async(std::launch::async, work);
    EXPECT_TRUE(eventually(has_begun));
    victim.restart();
    return result.get();
  };
  const Json request = {{"RequestId", "r"}, {"SizeBytes", 8_MiB}, {"Pool", "frail"}};
  die_during([&] { return admin.act("Acquire", request); },
             [&] { return pool_named(*client, "frail").free_bytes == 0; });
  const Said lease = admin.act("Acquire", request);
  ASSERT_TRUE(lease.ok()) << lease;
  EXPECT_THAT(region_names(*client), ElementsAre("", "old"));
  EXPECT_EQ(die_during([&] { return admin.send("DELETE", lease.location); },
                       [&] { return client->leases().size() == 1; })
                .status,
            204);
  EXPECT_TRUE(is_as_before());
  EXPECT_EQ(pool_named(*client, "frail").free_bytes, 8_MiB);
}

}  // namespace
}  // namespace weft::control
