// Leasing from other vendors' pools.
#include "control/redfish/resources.hpp"
#include "tests/control/vendor.hpp"

namespace weft::control {
namespace {

using test::eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Habits = Vendor::Habits;

const std::string domain = "/redfish/v1/Chassis/Box/MemoryDomains/1";

/// Added by an administrator.
class ForeignPool : public testing::TestWithParam<Habits> {
 protected:
  ForeignPool() {
    Json source = {{"HostName", vendor.url()}};
    if (GetParam() == Habits::standard)
      source.update({{"UserName", "weft"},
                     {"Password", "secret"},
                     {"Oem", {{"Weft", {{"PublicKey", vendor.public_key()}}}}}});
    admin.create(uri::sources, source);
  }

  std::unique_ptr<Client> client_on(const char* system) {
    base::Config config = admin.config();
    config.foreign.system = system;
    return connect_to_service(config, news.listener());
  }
  bool is_clean() {
    return eventually([&] { return vendor.made().empty() && all_free(*client); });
  }

  LocalService service{GetParam() == Habits::stock ? sunfish_config() : LocalService::patient_config()};
  Web admin{service.client_config()};
  Vendor vendor{small_fabric(), GetParam()};
  News news;
  std::unique_ptr<Client> client = client_on("A");
};

TEST_P(ForeignPool, MemoryIsAChunkAZoneAndAConnectionWhichGoInReverse) {
  const Lease lease = client->acquire({.size_bytes = 5_MiB, .mappable = true});
  EXPECT_EQ(lease.pool, "Box.1");
  EXPECT_TRUE(lease.uncleared);
  EXPECT_EQ(lease.descriptor.extents.at(0).copies.at(0).device.value().serial, "0x51");
  const std::vector<std::string> made = vendor.made();
  ASSERT_THAT(made,
              ElementsAre(HasSubstr("/MemoryChunks/"), HasSubstr("/Connections/"), HasSubstr("/Zones/")));
  EXPECT_EQ(vendor.documents().at(made[0]).at("MemoryChunkSizeMiB"), 6);
  const Json connection = vendor.documents().at(made[1]);
  EXPECT_EQ(connection.at("MemoryChunkInfo").at(0).at("MemoryChunk"), link_to(made[0]));
  EXPECT_EQ(connection.at("Links").at("InitiatorEndpoints"),
            links_to({"/redfish/v1/Fabrics/X/Endpoints/IA"}));

  service.restart();
  EXPECT_EQ(client->describe(lease.id), lease.descriptor);
  client->release(lease.id);
  EXPECT_TRUE(is_clean());
  const std::vector<std::string> writes = vendor.writes();
  EXPECT_THAT(std::vector(writes.begin() + 3, writes.end()),
              ElementsAre("DELETE " + made[1], "DELETE " + made[2], "DELETE " + made[0]));
}

TEST_P(ForeignPool, ChunksNeverOverlapAndASecondHostSharesOneByName) {
  const auto offset_of = [](const Lease& lease) {
    return lease.descriptor.extents.at(0).copies.at(0).device.value().offset;
  };
  client->acquire({.size_bytes = 4_MiB});
  const Lease named = client->acquire({.size_bytes = 4_MiB, .name = "shared"});
  EXPECT_EQ(offset_of(named), 4_MiB);
  client->confirm_cleared(named.id);
  const Lease attached = client_on("b")->attach("shared", base::Rights::read);
  EXPECT_EQ(offset_of(attached), 4_MiB);
  EXPECT_FALSE(attached.uncleared);
  EXPECT_TRUE(refuses([&] { client_on("elsewhere")->attach("shared", base::Rights::read); }, Errc::no_path,
                      {"no initiator"}));
  EXPECT_TRUE(
      refuses([&] { client->acquire({.size_bytes = 1_GiB}); }, Errc::pool_full, {"Box.1 has 1016 MiB free"}));
}

TEST_P(ForeignPool, ANewRegionHasOneHolderUntilThatHasClearedIt) {
  ASSERT_TRUE(admin.compose("Apply", {region_stanza("fresh", "4M", {{"Pool", "Box.1"}})}).ok());
  service.restart();
  const auto attach = [&](base::Rights rights) { return client->attach("fresh", rights); };
  EXPECT_TRUE(refuses([&] { attach(base::Rights::read); }, Errc::busy, {"for writing"}));
  client->release(attach(base::Rights::read_write).id);
  const Lease first = attach(base::Rights::read_write);
  EXPECT_TRUE(first.uncleared) << "the one before it has not said that it is done";
  EXPECT_TRUE(refuses([&] { attach(base::Rights::read_write); }, Errc::busy, {"still clearing"}));
  client->confirm_cleared(first.id);
  service.restart();
  EXPECT_FALSE(attach(base::Rights::read_write).uncleared);
}

TEST_P(ForeignPool, AVolumeIsReachedByItsNqnAndAddress) {
  const Lease lease = client->acquire({.size_bytes = 1_MiB, .block = true});
  const base::Copy& copy = lease.descriptor.extents.at(0).copies.at(0);
  EXPECT_EQ(copy.space.value().subsystem, "nqn.2026-01.test:S");
  EXPECT_EQ(copy.space.value().host, "nqn.2026-01.test:A");
  EXPECT_EQ(copy.rails.at(0).address, "127.0.0.1:4420");
  client->release(lease.id);
  EXPECT_TRUE(is_clean());
}

TEST_P(ForeignPool, ACreateOfUnknownOutcomeIsNeitherLeakedNorRepeated) {
  for (const char* collection : {"/MemoryChunks", "/Zones", "/Connections"}) {
    for (const bool acts : {false, true}) {
      for (const std::optional<Response>& answer :
           {std::optional<Response>(), std::optional(Response{500, "<html>"})}) {
        std::atomic<int> creates = 0;
        vendor.set_fault([&](const Request& request, const auto& act) -> std::optional<Response> {
          if (request.method != "POST" || request.target.find(collection) == std::string::npos) return act();
          ++creates;
          if (acts) act();
          return answer;
        });
        const Said said = admin.act(
            "Acquire",
            {{"RequestId", base::random_hex(8)}, {"SizeBytes", 1}, {"Initiators", Json::array({"A"})}});
        if (said.ok()) admin.send("DELETE", said.location);
        EXPECT_TRUE(is_clean()) << collection << acts << said;
        EXPECT_EQ(creates, 1);
        vendor.set_fault({});
      }
    }
  }
}

TEST_P(ForeignPool, ACreateThatIsCarriedOutLateIsStillDeleted) {
  std::promise<Request> held;
  vendor.set_fault([&](const Request& request, const auto& act) -> std::optional<Response> {
    if (request.method != "POST") return act();
    held.set_value(request);
    return Response{504};
  });
  EXPECT_THROW(client->acquire({.size_bytes = 1}), Error);
  EXPECT_TRUE(is_clean());
  service.restart();
  EXPECT_TRUE(vendor.handle(held.get_future().get()).status < 300);
  EXPECT_TRUE(is_clean());
  vendor.set_fault({});
}

TEST_P(ForeignPool, ADeleteThatFailsKeepsTheMemoryChargedUntilItSucceeds) {
  const Lease lease = client->acquire({.size_bytes = 4_MiB});
  vendor.set_fault([](const Request&, const auto&) { return Response{500}; });
  client->release(lease.id);
  EXPECT_EQ(client->pools().at(0).set_aside_bytes, 4_MiB);
  EXPECT_THAT(admin.get(admin.members(uri::sources).at(0)).at("/Oem/Weft/Unsettled"), SizeIs(3));
  service.restart();
  vendor.set_fault({});
  EXPECT_TRUE(is_clean());
}

TEST_P(ForeignPool, AChunkThatItsAgentHasLostEndsItsLeases) {
  const Lease lease = client->acquire({.size_bytes = 4_MiB});
  vendor.set_silent(true);
  EXPECT_TRUE(eventually([&] { return news.has(lease, LeaseNews::pool_degraded); }));
  vendor.erase(vendor.made().at(0));
  vendor.set_silent(false);
  EXPECT_TRUE(eventually([&] { return news.has(lease, LeaseNews::lost); }));
  EXPECT_TRUE(is_clean());
}

TEST_P(ForeignPool, ARepeatedDeleteSparesAVolumeThatHasTakenThePath) {
  client->acquire({.size_bytes = 1_MiB, .name = "old", .keep = true, .block = true});
  vendor.set_fault([&](const Request& request, const auto& act) {
    Response response = act();
    if (request.target.find("/Volumes/") == std::string::npos) return response;
    vendor.set_status(request.target, 503);
    return Response{500};
  });
  const std::string path = vendor.made().back();
  client->release_name("old");
  vendor.set_fault({});
  vendor.put(path, resource(path, "Volume.v1_10_0", "somebody else's"));
  vendor.set_status(path, 0);
  EXPECT_TRUE(is_clean());
  // Where the service has chosen the path, nobody else would.
  EXPECT_EQ(vendor.documents().contains(path), GetParam() == Habits::standard);
}

TEST_P(ForeignPool, AnAgentThatIsStillStartingLosesNoRegion) {
  const Lease lease = client->acquire({.size_bytes = 4_MiB, .name = "kept", .keep = true});
  vendor.set_silent(true);
  EXPECT_TRUE(eventually([&] { return !client->pools().at(0).available; }));
  for (const char* top : {"/redfish/v1/Chassis", "/redfish/v1/Fabrics"}) vendor.set_status(top, 404);
  vendor.set_silent(false);
  EXPECT_TRUE(eventually([&] { return admin.get(domain).status == 404; }));
  for (const char* top : {"/redfish/v1/Chassis", "/redfish/v1/Fabrics"}) vendor.set_status(top, 0);
  ASSERT_EQ(vendor.announce(admin, "ResourceCreated", "/redfish/v1/Fabrics/X").status, 200);
  EXPECT_EQ(client->describe(lease.id), lease.descriptor);
  EXPECT_THAT(vendor.made(), SizeIs(3));
}

TEST_P(ForeignPool, AnotherAgentCanNeitherTakeAPoolsPlaceNorRedirectIt) {
  const Lease lease = client->acquire({.size_bytes = 1_MiB, .name = "kept", .keep = true, .block = true});
  client->confirm_cleared(lease.id);
  const std::string storage = "/redfish/v1/Storage/S";
  vendor.announce(admin, "ResourceRemoved", storage);
  Documents tree = small_fabric();
  tree.at("/redfish/v1/Fabrics/X/Endpoints/S")["IPTransportDetails"][0]["Port"] = 1;
  tree["/redfish/v1/Fabrics/X/Endpoints/A"] = tree.at("/redfish/v1/Fabrics/X/Endpoints/S");
  Vendor rival(tree, Habits::standard, "rival");
  rival.join(admin);
  EXPECT_TRUE(refuses([&] { client->attach("kept", base::Rights::read); }, Errc::service_unavailable));
  vendor.announce(admin, "ResourceCreated", storage);
  EXPECT_EQ(client->attach("kept", base::Rights::read).descriptor.extents, lease.descriptor.extents);
}

TEST_P(ForeignPool, NoTwoRegionsCanBeGivenTheSameBytes) {
  for (const char* id : {"7", "8"}) {
    const std::string path = domain + "/MemoryChunks/" + id;
    vendor.put(path, resource(path, "MemoryChunks.v1_6_0", "unplaced"));
    vendor.put(path, {{"MemoryChunkSizeMiB", 8}});
  }
  vendor.put(uri::parent(domain) + "/2", vendor.documents().at(domain));
  vendor.announce(admin, "ResourceCreated", "/redfish/v1/Fabrics/X");
  const base::DeviceRange range = client->acquire({.size_bytes = 1, .pool = "Box.1"})
                                      .descriptor.extents.at(0)
                                      .copies.at(0)
                                      .device.value();
  EXPECT_EQ(range.offset, 16_MiB);
  EXPECT_EQ(range.serial, "") << "two domains have it";

  client->acquire({.size_bytes = 1_MiB, .block = true});
  vendor.set_fault([](const Request&, const auto& act) {
    Response response = act();
    if (const std::size_t at = response.body.find("0x2"); at != std::string::npos)
      response.body[at + 2] = '1';
    return response;
  });
  EXPECT_TRUE(refuses([&] { client->acquire({.size_bytes = 1_MiB, .block = true}); }, Errc::out_of_memory,
                      {"NamespaceId of another"}));
}

TEST_P(ForeignPool, AForwardedCreateThatFailsDeletesNothingOfAnothers) {
  const std::string volumes = "/redfish/v1/Storage/S/Volumes";
  vendor.put(volumes + "/7", resource(volumes + "/7", "Volume.v1_10_0", "data"));
  vendor.set_fault([](const Request& request, const auto& act) {
    return request.method == "POST" ? Response{503} : act();
  });
  EXPECT_FALSE(admin.send("POST", volumes, {{"Id", "data"}}).ok());
  EXPECT_TRUE(eventually(
      [&] { return admin.get(admin.members(uri::sources).at(0)).at("/Oem/Weft/Unsettled").empty(); }));
  EXPECT_TRUE(vendor.documents().contains(volumes + "/7"));
}

TEST_P(ForeignPool, ADegradedPoolComesLastAndEachHasItsVerdict) {
  const LocalAgent agent(admin.config(), {{"own", 64_MiB}});
  const LeaseRequest request{.size_bytes = 4_MiB, .policy = base::PoolPolicy::spread};
  const auto order = [&] {
    std::vector<std::string> pools;
    for (const PoolVerdict& verdict : client->explain(request))
      pools.push_back(verdict.pool + (verdict.rank ? "" : ": " + verdict.reason));
    return pools;
  };
  EXPECT_THAT(order(), ElementsAre("Box.1", "own", "S: S is a block pool"));
  vendor.put(domain, {{"Status", {{"Health", "Warning"}}}});
  ASSERT_EQ(vendor.announce(admin, "ResourceChanged", domain).status, 200);
  EXPECT_THAT(order(), ElementsAre("own", "Box.1", "S: S is a block pool"));
  EXPECT_EQ(client->acquire(request).pool, "own");
  EXPECT_THAT(vendor.writes(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, ForeignPool, testing::Values(Habits::standard, Habits::stock),
                         [](const auto& one) { return one.param == Habits::stock ? "stock" : "standard"; });

}  // namespace
}  // namespace weft::control
