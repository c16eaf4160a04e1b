// Several weftd on one PostgreSQL.
#include "tests/system/cluster/replicas.hpp"

#include <filesystem>

#include "tests/control/web.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using test::eventually;
using test::fails;
using test::succeeds;
using test::operator+;  // NOLINT(misc-unused-using-decls): it is used
using testing::HasSubstr;

base::Config config_of(test::Environment environment) {
  return {.service = environment["WEFT_SERVICE"],
          .ca_file = environment["WEFT_CA"],
          .token = environment["WEFT_TOKEN"],
          .timeout = 30s};
}

test::Result weftd(std::vector<std::string> words) {
  words.insert(words.begin(), test::program("weftd"));
  return test::run({words});
}

class TwoReplicas : public testing::Test {
 protected:
  TwoReplicas() {
    replicas.add();
    replicas.add();
    agent.emplace(config_of(replicas.environment(1)), std::vector<base::PoolConfig>{{"pool", 64_MiB}});
  }

  test::Environment only(std::size_t index) {
    return replicas.environment(index) + test::Environment{{"WEFT_SERVICE", replicas[index].ready()}};
  }

  test::PostgresServer database;
  test::Replicas replicas{database};
  std::optional<LocalAgent> agent;
};

TEST_F(TwoReplicas, EachServesTheSameTreeWithTheSameSecrets) {
  const Web leader(config_of(only(0)));
  const Web follower(config_of(only(1)));
  EXPECT_EQ(leader.config().token, follower.config().token);
  const auto client = follower.client();
  const Lease lease = client->acquire({.size_bytes = 1, .name = "shared"});
  EXPECT_EQ(leader.client()->attach("shared", base::Rights::read).pool, "pool");

  const Said root = leader.get(uri::root);
  EXPECT_EQ(follower.get(uri::root).body, root.body);
  EXPECT_EQ(follower.call({.path = uri::root, .headers = {"If-None-Match: " + root.header("etag")}}).status,
            304);
  EXPECT_TRUE(refused(follower.with_token("wrong").get(uri::systems), 401));
  EXPECT_TRUE(
      refused(follower.call({"POST", uri::compose, std::string("{}\0x", 4)}), 400, {"MalformedJSON"}));
  for (const Web& either : {leader, follower})
    EXPECT_TRUE(either.call({.path = uri::systems, .headers = {"X-Weft-Relay: guess 10.0.0.1 1"}}).unsent);
}

TEST_F(TwoReplicas, EventsReachASubscriberOnEitherAlsoAfterAChangeOfLeader) {
  std::array followers{test::Process(test::weft_command({"events", "--follow"}, only(0))),
                       test::Process(test::weft_command({"events", "--follow"}, only(1)))};
  const auto client = connect_to_service(config_of(replicas.environment()), {});
  for (int round = 0; round < 2; ++round) {
    const std::string lease(client->acquire({.size_bytes = 1}).id.key());
    for (test::Process& follower : followers) {
      while (follower.read_line().find(lease) == std::string::npos) continue;
    }
    const std::size_t before = replicas.leader();
    replicas[before].kill();
    EXPECT_TRUE(eventually([&] { return replicas.leader() != before; }));
    replicas[before].restart();
  }
  // A reader that leaves a follower does not stay on at the leader.
  const Web admin(config_of(only(1 - replicas.leader())));
  for (test::Process& follower : followers) follower.kill();
  EXPECT_TRUE(
      eventually([&] { return admin.members("/redfish/v1/EventService/Subscriptions").size() <= 1; }));
}

TEST_F(TwoReplicas, AClientCarriesOnWhenTheLeaderIsKilledFrozenOrStoppedOrTheDatabaseRestarts) {
  News news;
  const auto client = connect_to_service(config_of(replicas.environment()), news.listener());
  std::vector<Lease> leases{client->acquire({.size_bytes = 2_MiB})};
  const auto during = [&](const auto& fault, const auto& repair) {
    test::Daemon& leader = replicas[replicas.leader()];
    fault(leader);
    leases.push_back(client->acquire({.size_bytes = 2_MiB}));
    repair(leader);
  };
  during(std::mem_fn(&test::Daemon::kill), std::mem_fn(&test::Daemon::restart));
  during(std::mem_fn(&test::Daemon::freeze), std::mem_fn(&test::Daemon::thaw));
  during([](test::Daemon& leader) { EXPECT_EQ(leader.process().stop(), 0); },
         std::mem_fn(&test::Daemon::restart));
  during([&](test::Daemon&) { database.crash(), database.start(); }, [](test::Daemon&) {});

  for (const Lease& lease : leases) {
    EXPECT_EQ(client->describe(lease.id), lease.descriptor);
    EXPECT_FALSE(news.has(lease, LeaseNews::lost));
  }
  EXPECT_TRUE(eventually([&] { return agent->source().chunks() == leases.size(); }));
  EXPECT_EQ(client->pools().at(0).free_bytes, 64_MiB - leases.size() * 2_MiB);
}

TEST_F(TwoReplicas, ALeaderThatWakesUpDeposedTouchesNothing) {
  const auto client = connect_to_service(config_of(replicas.environment()), {});
  // It sleeps with an order under way, whose answer it finds on waking.
  agent->source().stall_at(FakeSource::Step::create);
  auto pending =
      std::async(std::launch::async, [&] { return client->acquire({.size_bytes = 2_MiB, .name = "once"}); });
  ASSERT_TRUE(eventually([&] { return agent->source().stalled(); }));
  replicas[0].freeze();
  agent->source().resume();
  const Lease lease = pending.get();
  replicas[0].thaw();
  EXPECT_EQ(connect_to_service(config_of(only(0)), {})->leases().size(), 1U);
  EXPECT_THAT(replicas[0].process().errors(), HasSubstr("no longer leads"));
  EXPECT_TRUE(agent->source().honours(lease));
  EXPECT_TRUE(eventually([&] { return agent->source().chunks() == 1; }));
}

TEST_F(TwoReplicas, WithoutTheDatabaseTheySaySo) {
  database.crash();
  const test::Command pools =
      test::weft_command({"pools"}, replicas.environment() + test::Environment{{"WEFT_TIMEOUT", "1s"}});
  EXPECT_TRUE(eventually(
      [&] { return test::run(pools).err.find("cannot reach its database") != std::string::npos; }));
  database.start();
  EXPECT_TRUE(eventually([&] { return test::run(pools).status == 0; }));
}

TEST_F(TwoReplicas, ANewTokenIsSharedByOneCommand) {
  const test::Environment old = replicas.environment();
  for (const std::size_t index : {0, 1}) replicas[index].kill();
  std::filesystem::remove(replicas.directory(0) + "/admin.token");
  ASSERT_THAT(weftd({"--dir", replicas.directory(0), "--database", database.address(), "--share-secrets"}),
              succeeds());
  EXPECT_THAT(test::run(replicas[1].command()), fails(1, "admin.token is not that of the database"));
  std::filesystem::remove(replicas.directory(1) + "/admin.token");
  replicas[1].restart();
  EXPECT_THAT(test::run(test::weft_command({"pools"}, replicas.environment())), succeeds());
  EXPECT_THAT(test::run(test::weft_command({"pools"}, old)), fails(1, "token"));
}

TEST(Migration, OneCommandMovesAServiceAndABackupRestoresIt) {
  const test::TemporaryDirectory folder;
  const test::PostgresServer database;
  test::Fabric fabric({.lease_term = "10min", .environment = {{"WEFT_TIMEOUT", "60s"}}});
  fabric.add_agent();
  const auto weft = [&](const std::vector<std::string>& words) {
    return test::run(test::weft_command(words, fabric.environment()), "kept");
  };
  weft({"acquire", "--size", "1M", "--name", "table"});
  weft({"put", "table", "-"});
  const auto migrate = [&](const std::string& from, const char* to) {
    return weftd({"--dir", from, "--database", database.address(to), "--migrate"});
  };
  std::vector<std::string>& argv = fabric.service().command().argv;

  EXPECT_THAT(migrate(fabric.state_dir(), "postgres"), fails(1, "another weftd is using"));
  fabric.service().kill();
  EXPECT_THAT(weftd({"--dir", fabric.state_dir(), "--database", database.address()}), fails(1, "--migrate"));
  ASSERT_THAT(migrate(fabric.state_dir(), "postgres"), succeeds());
  EXPECT_THAT(test::run(fabric.service().command()), fails(1, "name its --database"));
  database.run("CREATE DATABASE other");
  EXPECT_THAT(weftd({"--dir", fabric.state_dir(), "--database", database.address("other")}),
              fails(1, "holds no weft service"));
  argv.insert(argv.end(), {"--database", database.address()});
  fabric.service().restart();
  EXPECT_EQ(weft({"get", "table", "-", "--size", "4"}).out, "kept");

  ASSERT_THAT(
      weftd({"--dir", fabric.state_dir(), "--database", database.address(), "--backup", folder / "copy"}),
      succeeds());
  EXPECT_THAT(migrate(folder / "copy", "postgres"), fails(1, "has a service already"));
  ASSERT_THAT(migrate(folder / "copy", "other"), succeeds());
  argv.back() = database.address("other");
  fabric.service().restart();
  EXPECT_EQ(weft({"get", "table", "-", "--size", "4"}).out, "kept");
  EXPECT_EQ(fabric.agent().process().stop(), 0);
}

TEST(Migration, AnAddressIsRefusedWithoutShowingItsPassword) {
  const test::TemporaryDirectory folder;
  for (const auto& [address, reason] :
       {std::pair{"postgresql://weft:hunter2@127.0.0.1/weft", "PGPASSWORD"}, {"hunter2 =", "malformed"}}) {
    const test::Result result = weftd({"--dir", folder.path(), "--database", address});
    EXPECT_THAT(result, fails(1, reason));
    EXPECT_THAT(result.err, testing::Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(weftd({"--dir", folder.path(), "--database", "host=" + folder.path()}),
              fails(1, "cannot use the service's database"));
}

}  // namespace
}  // namespace weft::control
