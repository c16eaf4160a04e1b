// The InfiniBand agent beside a real OpenSM, on a subnet that ibsim plays. That shows which keys ports are
// given, and never that traffic is blocked.
#include <fmt/format.h>

#include <csignal>
#include <random>

#include "base/host.hpp"
#include "tests/control/web.hpp"
#include "tests/system/control/clients.hpp"
#include "tests/tools/command.hpp"

namespace weft::control {
namespace {

using Keys = std::set<unsigned>;
using test::operator+;  // NOLINT(misc-unused-using-decls): it is used
using testing::HasSubstr;

constexpr int client_count = 6;
constexpr unsigned full = 0x8000;
constexpr unsigned default_key = 0x7fff;

/// ibsim numbers its adapters' ports in the order of the file.
std::string guid_of(int adapter) { return fmt::format("{:#018x}", 0x100001 + 2 * adapter); }
constexpr int manager = 0, server = 1, first_client = 2;

class Subnet : public testing::Test {
 protected:
  Subnet() {
    std::vector<std::string> adapters{"manager mlx5_0", base::host_name() + " mlx5_0"};
    for (int number = 0; number < client_count; ++number)
      adapters.push_back(fmt::format("Node{}.example HCA-1", number));
    adapters.emplace_back("x=full; ALL");
    std::string net = "Switch 12 \"leaf\"\n[12] \"spine\"[1]\n";
    std::string rest = "\nSwitch 4 \"spine\"\n[1] \"leaf\"[12]\n";
    for (std::size_t index = 0; index < adapters.size(); ++index) {
      net += fmt::format("[{}] \"{}\"[1]\n", index + 1, adapters[index]);
      rest += fmt::format("\nHca 1 \"{}\"\n[1] \"leaf\"[{}]\n", adapters[index], index + 1);
    }
    folder.write("net", net + rest);
    folder.write("partitions.conf", "");
    // Its stand-in for the kernel copies more out of a datagram's buffer than it has allocated.
    folder.write("asan", "interceptor_via_lib:libumad2sim.so\n");
    folder.write("tsan", "race:libumad2sim.so\n");
    simulator.emplace(test::Command{
        {"stdbuf", "-oL", "ibsim", "-s", "net"}, {{"IBSIM_SOCKNAME", folder.path()}}, folder.path()});
    while (simulator->read_line().find("ready") == std::string::npos) continue;
    start_opensm();
    fabric.add_agent();
    write_settings("");
    agent.emplace(simulated(
        {test::program("weftd"), "--join", fabric.url(), "--infiniband", "--config", folder / "agent.toml"}));
    EXPECT_TRUE(eventually([&] { return keys_of(server) == Keys{default_key | full}; }));
  }

  test::Command simulated(std::vector<std::string> argv) const {
    argv.insert(argv.begin(), "ibsim-run");
    return {
        argv,
        fabric.environment() +
            test::Environment{{"IBSIM_SOCKNAME", folder.path()},
                              {"SIM_HOST", "manager mlx5_0"},
                              {"OSM_CACHE_DIR", folder.path()},
                              {"OSM_TMP_DIR", folder.path()},
                              {"ASAN_OPTIONS", "verify_asan_link_order=0:suppressions=" + folder / "asan"},
                              {"TSAN_OPTIONS", "suppressions=" + folder / "tsan"}},
        folder.path()};
  }

  void start_opensm() {
    opensm.emplace(
        simulated({"/usr/sbin/opensm", "--Pconfig", folder / "partitions.conf", "-f", "opensm.log"}));
    ASSERT_TRUE(eventually([&] { return !keys_of(first_client + client_count - 1).empty(); }))
        << opensm->errors();
  }

  void write_settings(const std::string& more) const {
    folder.write("agent.toml", "[infiniband]\npartitions_file = 'partitions.conf'\nsweep = '1s'\n" + more);
  }

  /// As the InfiniBand tools see them.
  Keys keys_of(int adapter) const {
    const std::string route = adapter == manager ? "0" : fmt::format("0,1,{}", adapter + 1);
    std::istringstream words(test::run(simulated({"/usr/sbin/smpquery", "-D", "pkeys", route})).out);
    Keys keys;
    for (std::string word; words >> word;) {
      if (word.starts_with("0x") && word != "0x0000") keys.insert(std::stoi(word, nullptr, 16));
    }
    return keys;
  }

  unsigned key_of(const std::string& tenant) const {
    return admin.get(uri::child(uri::tenants, tenant)).at("/PartitionKey");
  }
  static Json joining(int client) {
    return system_stanza(fmt::format("s{}", client), {fmt::format("Systems.ib.node{}", client)});
  }
  Json endpoint(int adapter) const {
    return admin.get("/redfish/v1/Fabrics/ib/Endpoints/" + guid_of(adapter).substr(2)).json;
  }

  test::TemporaryDirectory folder;
  std::optional<test::Process> simulator;
  std::optional<test::Process> opensm;
  test::Fabric fabric{patient()};
  std::optional<test::Daemon> agent;
  Web admin{config_for(fabric)};
  std::map<std::string, Web> tenants{{"red", admin.as("ruby", "red", "Administrator")},
                                     {"blue", admin.as("sky", "blue", "Administrator")}};
};

TEST_F(Subnet, TwoTenantsPortsShowTheRightKeysAfterEachOfAHundredJoinsAndLeaves) {
  std::mt19937 random(1);
  std::array<std::string, client_count> owners;
  Keys servers_keys{default_key | full};
  for (int step = 0; step < 100; ++step) {
    SCOPED_TRACE(step);
    const int client = static_cast<int>(random() % client_count);
    if (const std::string owner = std::exchange(owners.at(client), ""); !owner.empty()) {
      ASSERT_TRUE(
          tenants.at(owner)
              .compose("Apply", {stanza("DecomposeSystem", "s", {{"Name", fmt::format("s{}", client)}})})
              .ok());
    } else {
      owners.at(client) = random() % 2 == 0 ? "red" : "blue";
      ASSERT_TRUE(tenants.at(owners.at(client)).compose("Apply", {joining(client)}).ok());
      servers_keys.insert(key_of(owners.at(client)) | full);
    }
    for (int other = 0; other < client_count; ++other) {
      const Keys expected =
          owners.at(other).empty() ? Keys{default_key} : Keys{default_key, key_of(owners.at(other))};
      ASSERT_EQ(keys_of(first_client + other), expected) << other << agent->process().errors();
    }
    ASSERT_EQ(keys_of(server), servers_keys);
  }
  EXPECT_EQ(servers_keys.size(), 3U);
  for (const char* text : {"red", "blue", "ode", "x=full"})
    EXPECT_THAT(test::read_file(folder / "partitions.conf"), testing::Not(HasSubstr(text)));
}

TEST_F(Subnet, ItsSwitchesPortsAndEndpointsArePublishedAndFollowTheLinks) {
  const Json oem = endpoint(first_client).at("Oem").at("Weft");
  EXPECT_EQ(oem.at("PortGUID"), "0x0000000000100005");
  EXPECT_EQ(oem.at("IPoIBClientIdentifier"), "ff:00:00:00:00:00:02:00:00:02:c9:00:00:00:00:00:00:10:00:05");
  EXPECT_EQ(oem.at("HostName"), "node0");
  const auto shows = [&](const char* state) {
    return eventually([&] { return endpoint(first_client).at("Oem").at("Weft").at("LinkState") == state; });
  };
  EXPECT_TRUE(shows("Active"));
  EXPECT_GT(endpoint(first_client).at("Oem").at("Weft").at("LID"), 0);
  const std::vector<std::string> switches = admin.members("/redfish/v1/Fabrics/ib/Switches");
  ASSERT_EQ(switches.size(), 2U);
  EXPECT_EQ(admin.get(switches[0] + "/Ports/3").at("/Links/AssociatedEndpoints/0/@odata.id"),
            endpoint(first_client).at("@odata.id"));
  EXPECT_EQ(admin.get(switches[0] + "/Ports/12").at("/Links/ConnectedSwitchPorts/0/@odata.id"),
            switches[1] + "/Ports/1");

  ASSERT_TRUE(tenants.at("red").compose("Apply", {joining(0)}).ok());
  simulator->write("Unlink \"leaf\"[3]\n");
  EXPECT_TRUE(shows("Down"));
  EXPECT_TRUE(
      eventually([&] { return admin.get(switches[0] + "/Ports/3").at("/LinkStatus") == "LinkDown"; }));
  simulator->write("ReLink \"leaf\"[3]\n");
  EXPECT_TRUE(shows("Active"));
  EXPECT_EQ(keys_of(first_client), (Keys{default_key, key_of("red")}));

  if (reference_data().empty()) return;
  admin.compose("Apply", {job_stanza("job", "its-token", {{"MemoryBytes", 1}, {"Hosts", {"node3"}}})});
  const test::Result valid =
      test::run({{"/usr/bin/python3", test::source_path("tests/system/control/validate_tree.py"),
                  reference_data() + "/json-schema"},
                 fabric.environment()},
                {}, 5min);
  EXPECT_THAT(valid, test::succeeds());
}

TEST_F(Subnet, AJobsHostsJoinWhileItRunsAndItsDescriptorsHaveTheKey) {
  const Web& red = tenants.at("red");
  test::Process job(
      test::weft_command({"job", "--hold", "--memory", "1M", "--name", "j", "--hosts", "NODE1,node2.example"},
                         fabric.environment() + test::Environment{{"WEFT_TOKEN", red.config().token}}));
  job.read_line();
  for (const int client : {1, 2})
    EXPECT_EQ(keys_of(first_client + client), (Keys{default_key, key_of("red")}));
  EXPECT_EQ(red.client()->attach("j.memory", base::Rights::read).descriptor.partition, key_of("red"));
  EXPECT_EQ(tenants.at("blue").client()->acquire({.size_bytes = 1}).descriptor.partition, 0);
  EXPECT_THAT(job.finish(), test::succeeds());
  EXPECT_EQ(keys_of(first_client + 1), Keys{default_key});
}

TEST_F(Subnet, KeysOutlastRestartsAndAFabricThatHasFailedOpenIsClosedAgain) {
  ASSERT_TRUE(tenants.at("red").compose("Apply", {joining(0)}).ok());
  const Keys expected{default_key, key_of("red")};
  fabric.service().restart();
  agent->restart();
  EXPECT_EQ(keys_of(first_client), expected);

  agent->freeze();
  folder.write("partitions.conf", "no partitions at all");
  opensm->signal(SIGHUP);
  EXPECT_TRUE(eventually([&] { return keys_of(first_client + 1) == Keys{default_key | full}; }));
  agent->thaw();
  EXPECT_TRUE(eventually(
      [&] { return keys_of(first_client + 1) == Keys{default_key} && keys_of(first_client) == expected; }));

  opensm->stop();
  ASSERT_TRUE(tenants.at("blue").compose("Apply", {joining(1)}).ok());
  const auto health = [&] { return admin.get("/redfish/v1/Fabrics/ib").at("/Status/Health"); };
  EXPECT_TRUE(eventually([&] { return health() == "Critical"; }));
  EXPECT_THAT(agent->process().errors(), HasSubstr("no OpenSM runs"));
  start_opensm();
  EXPECT_TRUE(eventually([&] {
    return health() == "OK" && keys_of(first_client + 1) == Keys{default_key, key_of("blue")};
  }));
}

TEST_F(Subnet, AHostsFileCountsOverWhatAdaptersSayAndAnothersPartitionsAreLeftAlone) {
  agent->kill();
  const std::string own = test::read_file(folder / "partitions.conf");
  folder.write("partitions.conf", "Mine=0x5 : ALL=full;\n");
  EXPECT_THAT(test::run(agent->command()), test::fails(1, "not weft's"));
  folder.write("partitions.conf", own);
  write_settings("hosts_file = 'hosts'");
  folder.write("hosts", "0x100005\n");
  EXPECT_THAT(test::run(agent->command()), test::fails(1, "hosts:1:"));

  folder.write("hosts", "\xEF\xBB\xBF# The second claims to be node1.\r\n0X100007  Node0\r\n");
  agent->restart();
  ASSERT_TRUE(tenants.at("red").compose("Apply", {joining(0)}).ok());
  EXPECT_EQ(keys_of(first_client), Keys{default_key});
  EXPECT_EQ(keys_of(first_client + 1), (Keys{default_key, key_of("red")}));
}

}  // namespace
}  // namespace weft::control
