// Leases over time: renewal, expiry, and services and agents that stop.
#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

constexpr auto term = 3s;

/// A lease that nobody renews, as if its holder had died at once.
void abandon_lease(const test::Fabric& fabric) {
  ASSERT_EQ(act_once(fabric, "Acquire", R"({"RequestId": "r", "SizeBytes": 1, "Name": "abandoned"})").status,
            201);
}

std::vector<std::string> names(Client& client) {
  std::vector<std::string> found;
  for (const LeaseInfo& lease : client.leases()) found.push_back(lease.name);
  std::sort(found.begin(), found.end());
  return found;
}

TEST(Leases, OnlyThoseThatAreNotRenewedExpire) {
  test::Fabric fabric(patient("3s"));
  LocalAgent agent(config_for(fabric), {{"pool", 64_MiB}});
  const auto client = connect(fabric);
  const Lease renewed = client->acquire({.size_bytes = 1, .name = "renewed"});
  connect(fabric)->acquire({.size_bytes = 1, .name = "kept", .keep = true});

  // Renewals must get past an acquire that takes longer than the term.
  agent.source().stall_at(FakeSource::Step::create);
  auto slow =
      std::async(std::launch::async, [&] { return client->acquire({.size_bytes = 1, .name = "slow"}); });
  EXPECT_TRUE(eventually([&] { return agent.source().stalled(); }));
  abandon_lease(fabric);
  EXPECT_TRUE(eventually([&] { return agent.source().chunks() == 2 && agent.source().grants() == 1; }));
  agent.source().resume();
  EXPECT_TRUE(agent.source().honours(slow.get()));
  EXPECT_TRUE(agent.source().honours(renewed));
  EXPECT_THAT(names(*client), testing::ElementsAre("kept", "renewed", "slow"));
}

TEST(Leases, NoneExpiresWhileTheServiceIsDeadOrFrozen) {
  test::Fabric fabric(patient("3s"));
  LocalAgent agent(config_for(fabric), {{"pool", 64_MiB}});
  const auto client = connect(fabric);
  const auto let_the_term_pass = [] { std::this_thread::sleep_until(test::Clock::now() + term + 100ms); };
  abandon_lease(fabric);

  fabric.service().kill();
  let_the_term_pass();
  const auto before_restart = test::Clock::now();
  fabric.service().restart();
  const std::chrono::milliseconds left = client->leases().at(0).expires_in.value();
  EXPECT_GE(left + 1ms + (test::Clock::now() - before_restart), term);

  const Lease held = client->attach("abandoned", base::Rights::read);
  fabric.service().freeze();
  let_the_term_pass();
  fabric.service().thaw();
  EXPECT_TRUE(eventually([&] { return agent.source().grants() < 2; }));
  EXPECT_EQ(client->describe(held.id), held.descriptor);
}

TEST(Leases, ClientGivesUpOnASilentServiceAndReleasesWithoutIt) {
  test::Fabric fabric(patient("3s"));
  fabric.add_agent();
  base::Config config = config_for(fabric);
  config.timeout = 3s;
  const auto client = connect_to_service(config, {});
  std::vector<Lease> leases(40);
  for (Lease& lease : leases) lease = client->acquire({.size_bytes = 1});
  fabric.service().freeze();
  for (const Lease& lease : leases) client->release(lease.id);
  EXPECT_TRUE(refuses([&] { client->pools(); }, Errc::service_unavailable, {fabric.url()}));
  fabric.service().thaw();
  EXPECT_TRUE(eventually([&, other = connect(fabric)] { return all_free(*other); }));
}

TEST(Agents, DeadOneIsPassedOverAndItsSuccessorEndsItsLeases) {
  test::Fabric fabric(patient());
  test::Daemon& agent = fabric.add_agent({.memory = "32M"});
  fabric.add_agent({.memory = "64M"});
  News news;
  const auto client = connect(fabric, news.listener());
  const Lease doomed = client->acquire({.size_bytes = 1_MiB, .pool = "pool0", .name = "kept", .keep = true});

  agent.kill();
  const Lease safe = client->acquire({.size_bytes = 1_MiB});
  EXPECT_EQ(safe.pool, "pool1");
  EXPECT_FALSE(pool_named(*client, "pool0").available);
  EXPECT_TRUE(
      refuses([&] { client->attach("kept", base::Rights::read); }, Errc::service_unavailable, {"pool0"}));
  EXPECT_TRUE(eventually([&] { return news.has(doomed, LeaseNews::pool_degraded); }));

  agent.restart();
  EXPECT_EQ(pool_named(*client, "pool0").free_bytes, 32_MiB);
  EXPECT_EQ(client->acquire({.size_bytes = 1_MiB, .name = "kept"}).pool, "pool0");
  EXPECT_TRUE(eventually([&] { return news.has(doomed, LeaseNews::lost); }));
  EXPECT_FALSE(news.has(safe, LeaseNews::lost) || news.has(safe, LeaseNews::pool_degraded));
  fabric.service().restart();
  EXPECT_THAT(names(*client), testing::ElementsAre("", "kept"));
}

TEST(Agents, SecondOfOneNameIsRefused) {
  test::Fabric fabric(patient());
  test::Daemon& agent = fabric.add_agent();
  const auto client = connect(fabric);
  const Lease lease = client->acquire({.size_bytes = 1});
  const test::Result second = test::run(agent.command());
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, testing::HasSubstr("the pool pool0 belongs to the running agent"));
  EXPECT_EQ(client->describe(lease.id), lease.descriptor);
}

TEST(Agents, FrozenOneStallsNobodyElseAndSettlesWhenItThaws) {
  test::Fabric fabric({.environment = {{"WEFT_TIMEOUT", "8s"}}});
  test::Daemon& agent = fabric.add_agent({.memory = "128M"});
  fabric.add_agent({.memory = "64M"});
  const auto client = connect(fabric);
  const Lease lease = client->acquire({.size_bytes = 8_MiB, .pool = "pool0"});

  agent.freeze();
  auto diverted = std::async(std::launch::async, [&] { return client->acquire({.size_bytes = 2_MiB}); });
  client->release(client->acquire({.size_bytes = 1, .pool = "pool1"}).id);
  client->release(lease.id);
  const Lease other = diverted.get();
  EXPECT_EQ(other.pool, "pool1");
  EXPECT_GE(pool_named(*client, "pool0").set_aside_bytes, 8_MiB);
  client->release(other.id);
  agent.thaw();
  EXPECT_TRUE(eventually([&] { return all_free(*client); }));
}

TEST(Agents, OneThatWasReplacedWhileFrozenExits) {
  test::Fabric fabric({.environment = {{"WEFT_TIMEOUT", "6s"}}});
  test::Daemon& old = fabric.add_agent({.pool = "twin"});
  old.freeze();
  fabric.add_agent({.memory = "8M", .pool = "twin"});
  old.thaw();
  EXPECT_EQ(old.process().wait(), 1);
  EXPECT_EQ(pool_named(*connect(fabric), "twin").size_bytes, 8_MiB);
}

TEST(Agents, RejoinAServiceThatHasLostItsStore) {
  test::Fabric fabric(patient());
  LocalAgent agent(config_for(fabric), {{"pool", 64_MiB}});
  News news;
  const auto client = connect(fabric, news.listener());
  const Lease lease = client->acquire({.size_bytes = 8_MiB});
  EXPECT_EQ(fabric.service().process().stop(), 0);
  ASSERT_EQ(::unlink((fabric.state_dir() + "/weft.db").c_str()), 0);
  fabric.service().restart();
  EXPECT_TRUE(eventually([&] { return news.has(lease, LeaseNews::lost) && all_free(*client); }));
  EXPECT_EQ(agent.source().chunks(), 0U);
}

}  // namespace
}  // namespace weft::control
