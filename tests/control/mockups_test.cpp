// Sunfish's own agents, from their mock-ups, and its reference server, from the transcripts.
#include "control/redfish/resources.hpp"
#include "tests/control/vendor.hpp"

namespace weft::control {
namespace {

using testing::IsEmpty;

class Sunfish : public testing::Test {
 protected:
  void SetUp() override {
    if (reference_data().empty()) GTEST_SKIP() << "the Redfish mock-ups are not in ../shared/redfish";
    agents["agent-fm"].emplace(mockup("sunfish-cxl-fabric-agent"), Vendor::Habits::stock, "CXL");
    agents["agent-am"].emplace(mockup("sunfish-cxl-appliance-agent"), Vendor::Habits::stock, "CXL2");
    agents["agent-nvme"].emplace(mockup("swordfish-nvmeof-agent"), Vendor::Habits::stock, "NVMeoF_Agent");
    for (const auto& [name, port] : {std::pair{"agent-fm", 5001}, {"agent-am", 5002}, {"agent-nvme", 5003}})
      names[fmt::format("http://127.0.0.1:{}", port)] = agents[name]->url();
    stock.origin().url.erase(4, 1);
    stock.origin().token.clear();
  }

  /// With the URLs and ids of this run.
  Json ours(const Json& recorded) const {
    std::string text = to_text(recorded);
    for (const auto& [theirs, own] : names) {
      for (std::size_t at = 0; (at = text.find(theirs, at)) != std::string::npos; at += own.size())
        text.replace(at, theirs.size(), own);
    }
    return Json::parse(text);
  }

  /// Sends the events of a transcript, as its agents did.
  void replay_events(const std::string& name) {
    for (const Json& step : transcript(name)) {
      for (const Json& exchange : step.at("exchanges")) {
        const Json& request = exchange.at("request");
        if (request.at("target") == uri::event_listener) {
          const Said said = stock.send("POST", uri::event_listener, ours(request.at("body")));
          EXPECT_EQ(said.status, exchange.at("response").at("status")) << said;
          EXPECT_EQ(said.json, exchange.at("response").at("body"));
        } else if (request.at("method") == "PATCH") {
          names[request.at("body").at("Context")] = uri::last_segment(agents.at(exchange.at("to"))->source());
        }
      }
    }
  }

  void register_cxl() {
    for (const char* name : {"01-registration", "02-upload-fabric-manager", "03-upload-appliance"})
      replay_events(name);
  }

  /// Leases and releases memory and a volume, after which no agent may have anything of them.
  void lease_and_release() {
    for (const bool block : {false, true}) {
      base::Config config = admin.config();
      config.foreign.system = block ? "Host1" : "CXL-System1";
      const auto client = connect_to_service(config, {});
      const auto before = free_bytes();
      const Lease lease = client->acquire({.size_bytes = 64_MiB, .block = block});
      EXPECT_EQ(made().size(), block ? 2U : 3U);
      client->release(lease.id);
      EXPECT_THAT(made(), IsEmpty());
      EXPECT_EQ(free_bytes(), before);
    }
  }

  std::map<std::string, std::uint64_t> free_bytes() {
    std::map<std::string, std::uint64_t> of_pools;
    for (const PoolInfo& pool : connect_to_service(admin.config(), {})->pools())
      of_pools[pool.name] = pool.free_bytes;
    return of_pools;
  }

  std::vector<std::string> made() {
    std::vector<std::string> all;
    for (auto& [name, agent] : agents) {
      for (const std::string& path : agent->made()) all.push_back(path);
    }
    return all;
  }

  std::map<std::string, std::optional<Vendor>> agents;
  std::map<std::string, std::string> names;
  LocalService service{sunfish_config()};
  Web admin{service.client_config()};
  Web stock = admin;
};

TEST_F(Sunfish, TheAgentsRegisterAndMergeAsRecorded) {
  register_cxl();
  for (const Json& step : transcript("04-merged-tree")) {
    const Json exchange = ours(step.at("exchanges").at(0));
    const Said recorded{{}, exchange.at("response").at("body")};
    const Said served = admin.get(exchange.at("request").at("target"));
    ASSERT_EQ(served.status, 200) << exchange.at("request");
    for (const char* part : {"/Members", "/Oem/Sunfish_RM", "/Links/ConnectedSwitchPorts",
                             "/Links/ConnectedSwitches", "/ConnectedEntities", "/MemorySizeMiB"})
      EXPECT_EQ(served.at(part), recorded.at(part)) << exchange.at("request").at("target") << part;
  }
}

TEST_F(Sunfish, EveryResourceThatStockFetchedIsServed) {
  register_cxl();
  replay_events("08-nvmeof-agent");
  std::size_t count = 0;
  for (const char* name : {"02-upload-fabric-manager", "03-upload-appliance", "08-nvmeof-agent"}) {
    for (const Json& step : transcript(name)) {
      if (step.at("exchanges").size() < 8) continue;
      for (const Json& exchange : step.at("exchanges")) {
        if (exchange.at("request").at("method") != "GET" || exchange.at("response").at("status") != 200)
          continue;
        const std::string target = exchange.at("request").at("target");
        EXPECT_EQ(admin.get(target).status, 200) << target;
        ++count;
      }
    }
  }
  EXPECT_GT(count, 100U);
}

TEST_F(Sunfish, TheRecordedWritesReachTheSameAgents) {
  register_cxl();
  const Json steps = transcript("05-compose-memory");
  for (const Json& step : std::span(steps.get_ref<const Json::array_t&>()).first(3)) {
    const Json& request = step.at("exchanges").at(0).at("request");
    const std::string path = admin.create(request.at("target"), request.at("body"));
    EXPECT_EQ(agents.at(step.at("exchanges").at(1).at("to"))->writes().back(), "POST " + path);
  }
}

TEST_F(Sunfish, TheirPoolsAreLeased) {
  register_cxl();
  replay_events("08-nvmeof-agent");
  lease_and_release();
}

TEST_F(Sunfish, TheStockServersRecordedFaultsLeakNothing) {
  const StockServer server({&*agents["agent-fm"], &*agents["agent-am"], &*agents["agent-nvme"]});
  EXPECT_EQ(admin.get(admin.create(uri::sources, {{"HostName", server.url()}})).at("/Oem/Weft/Kind"),
            "SunfishServer");
  lease_and_release();
  const auto before = free_bytes();
  service.restart();
  // If the store has yet to learn that the last volume is gone, it counts until it has been deleted again.
  ASSERT_TRUE(test::eventually([&] { return free_bytes() == before; }));
  lease_and_release();
  EXPECT_GE(server.faults(), 10U);
}

}  // namespace
}  // namespace weft::control
