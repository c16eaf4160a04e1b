// Pools that go off when they are idle, and on when they are needed.
#include <filesystem>

#include "tests/control/vendor.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using test::eventually;

class ElasticPools : public testing::Test {
 protected:
  static base::Config thrifty() {
    base::Config config = sunfish_config();
    config.daemon.power_down_after = 1ms;
    config.daemon.power_down_foreign = {"Box.1"};
    return config;
  }

  /// It writes its word to the file POOL, unless there is a file POOL.WORD.fails.
  base::PoolConfig switched(const std::string& name, std::uint64_t size_bytes) const {
    const std::string script = folder / "a switch";
    if (!std::filesystem::exists(script)) {
      test::write_file(script,
                       "#!/bin/sh\ncd \"${0%/*}\" && [ ! -e \"$2.$1.fails\" ] && printf %s \"$1\" >\"$2\"\n");
      std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    }
    return {.name = name, .size_bytes = size_bytes, .power_command = script};
  }
  std::string state_of(const std::string& pool) const { return test::read_file(folder / pool); }
  bool goes_off(const std::string& pool) const {
    return eventually([&] {
             return admin.get("/redfish/v1/Chassis/" + pool + "-power").at("/PowerState") == "Off";
           }) &&
           state_of(pool) == "off";
  }

  test::TemporaryDirectory folder;
  LocalService service{thrifty()};
  Web admin{service.client_config()};
  std::unique_ptr<Client> client = admin.client();
};

TEST_F(ElasticPools, PoolsThatAreOnComeFirstAndOthersAreWokenOnDemand) {
  LocalAgent agent(service.client_config(),
                   {{"steady", 4_MiB}, switched("large", 64_MiB), switched("spare", 8_MiB)});
  ASSERT_TRUE(goes_off("large") && goes_off("spare"));
  EXPECT_TRUE(client->pools().at(0).asleep);
  EXPECT_EQ(client->acquire({.size_bytes = 4_MiB}).pool, "steady");

  service.restart();
  const Lease woken = client->acquire({.size_bytes = 32_MiB});
  EXPECT_EQ(state_of("large"), "on");
  EXPECT_FALSE(client->pools().at(0).asleep);
  const Lease more = client->acquire({.size_bytes = 4_MiB, .policy = base::PoolPolicy::best_fit});
  EXPECT_EQ(more.pool, "large");

  // Once another has gone on and off, this one has had its chance too.
  ASSERT_TRUE(admin.compose("Apply", {region_stanza("r", "1M", {{"Pool", "spare"}})}).ok());
  EXPECT_EQ(state_of("spare"), "on");
  client->release_name("r");
  EXPECT_TRUE(goes_off("spare"));
  EXPECT_EQ(state_of("large"), "on");
  client->release(woken.id);
  client->release(more.id);
  EXPECT_TRUE(goes_off("large"));
}

TEST_F(ElasticPools, OneThatDoesNotWakeIsPassedOverAndNamed) {
  LocalAgent agent(service.client_config(), {switched("broken", 8_MiB), switched("sound", 8_MiB)});
  ASSERT_TRUE(goes_off("broken") && goes_off("sound"));
  folder.write("broken.on.fails", "");
  const Json manifest = region_stanza("r", "8M");
  EXPECT_TRUE(refused(admin.compose("Apply", {manifest}), 503, {"broken-power up"}));
  EXPECT_EQ(admin.compose("Apply", {manifest}).at("/Manifest/Stanzas/0/Response/Oem/Weft/Pool"), "sound");
  EXPECT_TRUE(refuses([&] { client->acquire({.size_bytes = 8_MiB}); }, Errc::out_of_memory,
                      {"broken-power up", "status 1"}));
  std::filesystem::remove(folder / "broken.on.fails");
  EXPECT_EQ(client->acquire({.size_bytes = 8_MiB}).pool, "broken");
}

TEST_F(ElasticPools, AnAcquireTriesTheNextAndARestartSwitchesOffWhatItFindsOn) {
  LocalAgent agent(service.client_config(), {switched("broken", 8_MiB), switched("sound", 8_MiB)});
  ASSERT_TRUE(goes_off("broken") && goes_off("sound"));
  folder.write("broken.on.fails", "");
  EXPECT_EQ(client->acquire({.size_bytes = 8_MiB}).pool, "sound");
  // A command that has failed may have left it on.
  folder.write("broken", "on");
  service.restart();
  EXPECT_TRUE(goes_off("broken"));
}

TEST_F(ElasticPools, AnotherVendorsChassisIsResetIfItsPoolIsListed) {
  const std::string box = "/redfish/v1/Chassis/Box";
  const std::string reset = box + "/Actions/Chassis.Reset";
  Documents documents = small_fabric();
  documents[box].update({{"PowerState", "On"}, {"Actions", {{"#Chassis.Reset", {{"target", reset}}}}}});
  Vendor vendor(documents);
  vendor.set_fault([&](const Request& request, const std::function<Response()>& act) {
    if (request.target == reset) {
      documents[box]["PowerState"] = Json::parse(request.body).at("ResetType") == "On" ? "On" : "Off";
      vendor.put(box, documents[box]);
    }
    return act();
  });
  vendor.join(admin);
  ASSERT_TRUE(eventually([&] { return admin.get(box).at("/PowerState") == "Off"; }));
  EXPECT_TRUE(
      admin.act("Acquire", {{"RequestId", "r"}, {"SizeBytes", 1}, {"Pool", "Box.1"}, {"Initiators", {"a"}}})
          .ok());
  EXPECT_EQ(vendor.documents().at(box).at("PowerState"), "On");
  EXPECT_EQ(vendor.writes().at(1), "POST " + reset);
  EXPECT_THAT(vendor.writes().at(2), testing::HasSubstr("MemoryChunks"));
}

}  // namespace
}  // namespace weft::control
