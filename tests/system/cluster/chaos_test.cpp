// Two replicas, four servers and 32 clients on hosts of their own, while the control plane is broken in turn.
#include <random>

#include "tests/support/hosts.hpp"
#include "tests/system/cluster/replicas.hpp"

namespace weft::test {
namespace {

class Cluster : public testing::Test {
 protected:
  Cluster() {
    for (const char* name : {"replica0", "replica1"}) {
      const std::size_t host = network.add(name);
      replicas.add(network[host].inside({}), Network::address_of(host), "20s");
    }
    for (std::size_t index = 0; index < 4; ++index) {
      const std::string name = "server" + std::to_string(index);
      const Environment environment = replicas.environment(index % 2);
      servers.emplace_back(
          Command{network[network.add(name)].inside(
                      {program("weftd"), "--join", environment.at("WEFT_SERVICE"), "--memory", "32M"}),
                  environment});
    }
    for (std::size_t index = 0; index < 32; ++index) {
      if (index % 8 == 0) nodes.push_back(network.add("node" + std::to_string(index / 8)));
      clients.emplace_back(Command{
          network[nodes.back()].inside({test_program("cluster_client"), std::to_string(index), names.path()}),
          replicas.environment(index % 2) + Environment{{"FI_PROVIDER", "tcp"}, {"WEFT_TIMEOUT", "10s"}}});
      clients.back().write("\n");
      clients.back().read_line();
    }
  }

  /// Each client uses an open region, and tells how many leases it has been granted.
  std::vector<int> roll_call() {
    std::vector<int> granted;
    granted.reserve(clients.size());
    for (Process& client : clients) client.write("\n");
    for (Process& client : clients) granted.push_back(std::stoi(client.read_line()));
    return granted;
  }

  void expect_all_are_granted_more() {
    const std::vector<int> before = roll_call();
    EXPECT_TRUE(eventually([&] {
      std::this_thread::sleep_for(200ms);
      return std::ranges::equal(roll_call(), before, [](int now, int then) { return now > then + 1; });
    }));
  }

  std::string pools() {
    return run({network[nodes[0]].inside({program("weft"), "pools"}), replicas.environment()}).out;
  }

  Network network;
  const std::size_t database_host = network.add("database");
  PostgresServer database{network[database_host].inside({}), Network::address_of(database_host)};
  Replicas replicas{database};
  TemporaryDirectory names;
  std::deque<Daemon> servers;
  std::vector<std::size_t> nodes;
  std::deque<Process> clients;
};

TEST_F(Cluster, NothingIsGrantedTwiceOrLostAndOpenRegionsNeverWait) {
  struct Fault {
    const char* name;
    bool total;  ///< whether no replica can serve meanwhile
    std::function<void(std::size_t leader, bool mend)> strike;
  };
  const auto host_of = [](std::size_t replica) { return replica + 1; };
  const auto kill = [&](std::size_t replica, bool mend) {
    mend ? replicas[replica].restart() : replicas[replica].kill();
  };
  std::vector<Fault> faults{
      {"the leader is killed", false, kill},
      {"the follower is killed", false, [&](std::size_t leader, bool mend) { kill(1 - leader, mend); }},
      {"both are killed", true,
       [&](std::size_t leader, bool mend) { kill(1 - leader, mend), kill(leader, mend); }},
      {"the leader is frozen", false,
       [&](std::size_t leader, bool mend) { mend ? replicas[leader].thaw() : replicas[leader].freeze(); }},
      {"the database crashes", true,
       [&](std::size_t, bool mend) { mend ? database.start() : database.crash(); }},
      {"the database is cut off", true,
       [&](std::size_t, bool mend) { network.set_link(database_host, mend); }},
      {"the leader is cut off", false,
       [&](std::size_t leader, bool mend) { network.set_link(host_of(leader), mend); }},
      {"the leader is cut off from the database", false,
       [&](std::size_t leader, bool mend) { network.set_route(host_of(leader), database_host, mend); }},
      {"the leader reaches the database and the servers alone", false, [&](std::size_t leader, bool mend) {
         network.set_route(host_of(leader), host_of(1 - leader), mend);
         for (const std::size_t node : nodes) network.set_route(host_of(leader), node, mend);
       }}};
  std::mt19937 random(1);
  for (int round = 0; round < 2; ++round, std::shuffle(faults.begin(), faults.end(), random)) {
    for (const Fault& fault : faults) {
      SCOPED_TRACE(fault.name);
      const std::size_t leader = replicas.leader();
      fault.strike(leader, false);
      // Longer than a leader trusts the database.
      for (const auto end = Clock::now() + 3s; fault.total && Clock::now() < end;) roll_call();
      if (!fault.total) expect_all_are_granted_more();
      fault.strike(leader, true);
      expect_all_are_granted_more();
      ASSERT_FALSE(HasFailure()) << replicas[0].process().errors() << replicas[1].process().errors();
    }
  }

  for (Process& client : clients) client.close_input();
  for (Process& client : clients) EXPECT_EQ(client.wait(), 0) << client.errors();
  const auto is_empty = [&] {
    const std::string table = pools();
    std::size_t count = 0;
    for (std::size_t at = 0; (at = table.find("32 MiB  32 MiB", at + 1)) != std::string::npos;) ++count;
    return count == servers.size();
  };
  EXPECT_TRUE(eventually(is_empty)) << pools();
}

}  // namespace
}  // namespace weft::test
