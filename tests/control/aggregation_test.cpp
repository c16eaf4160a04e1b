// Other vendors' agents: their trees, their changes, their silences, and clients' writes to them.
#include "control/redfish/resources.hpp"
#include "tests/control/vendor.hpp"

namespace weft::control {
namespace {

using test::eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Habits = Vendor::Habits;

const std::string fabric = "/redfish/v1/Fabrics/X";
const std::string box = "/redfish/v1/Chassis/Box";
const std::string gpu = box + "/Processors/G1";

Web without_tls(const Web& web) {
  base::Config config = web.config();
  config.token.clear();
  Web plain(config);
  plain.origin().url.erase(4, 1);
  return plain;
}

class Aggregation : public testing::Test {
 protected:
  LocalService service{sunfish_config()};
  Web admin{service.client_config()};
  Web stock = without_tls(admin);
  Vendor vendor{small_fabric()};
};

TEST(AnUnlistedAgent, NeedsALoginAndTls) {
  const LocalService service;
  const Web admin(service.client_config());
  base::Config nobody = admin.config();
  nobody.token.clear();
  Vendor plain(small_fabric());
  Vendor secure(small_fabric(), Habits::standard);
  EXPECT_TRUE(refused(secure.register_with(Web(nobody)), 401));
  EXPECT_EQ(secure.register_with(without_tls(admin)).status, 0);
  EXPECT_TRUE(refused(plain.register_with(admin), 403, {"`sunfish`"}));

  secure.join(admin.as("first", "admin", "Agent"));
  EXPECT_EQ(admin.get(secure.source()).at("/Oem/Weft/Kind"), "Redfish");
  const Web rival = admin.as("second", "admin", "Agent");
  EXPECT_TRUE(refused(secure.announce(rival, "ResourceRemoved", box), 403));
  EXPECT_TRUE(refused(rival.send("DELETE", secure.source()), 403));
}

TEST_F(Aggregation, AListedAddressGetsOnlyTheListenerWithoutALogin) {
  vendor.join(stock);
  EXPECT_EQ(admin.get(box).at("/Oem/Sunfish_RM/ManagingAgent/@odata.id"), vendor.source());
  stock.origin().token = admin.config().token;
  EXPECT_TRUE(refused(stock.get(box), 403, {"https"}));
}

TEST_F(Aggregation, WhatIsServedIsValidThoughTheAgentsTreeIsNot) {
  vendor.put(box, {{"@Redfish.Copyright", "theirs"},
                   {"Id", "other"},
                   {"ChassisType", "Shoebox"},
                   {"Colour", "red"},
                   {"Links", {{"ComputerSystems", links_to({"/redfish/v1/Systems/None"})}}}});
  vendor.join(stock);
  const Said chassis = admin.get(box);
  EXPECT_EQ(chassis.at("/Id"), "Box");
  EXPECT_EQ(chassis.at("/Oem/Weft/Nonstandard/Colour"), "red");
  EXPECT_NE(chassis.at("/ChassisType"), "Shoebox");
  EXPECT_THAT(chassis.at("/Links/ComputerSystems"), IsEmpty());
  EXPECT_EQ(chassis.at("/@Redfish.Copyright"), nullptr);
  EXPECT_EQ(admin.get(box + "/MemoryDomains/1").at("/AllowsMemoryChunkCreation"), true);
}

TEST_F(Aggregation, ANewcomerIsRenamedAndItsLinksAreTranslatedBothWays) {
  vendor.join(stock);
  Vendor second(small_fabric("22222222-2222-4222-8222-222222222222"), Habits::stock, "second");
  second.join(stock);
  service.restart();
  const std::string mark = "/Sunfish_" + uri::last_segment(second.source()).substr(0, 4) + '_';
  const std::string renamed = "/redfish/v1/Fabrics" + mark + 'X';
  EXPECT_THAT(admin.members("/redfish/v1/Fabrics"), ElementsAre(renamed, fabric));
  EXPECT_EQ(admin.get(renamed + "/Endpoints/IA").at("/ConnectedEntities/0/EntityLink/@odata.id"),
            "/redfish/v1/Systems" + mark + 'A');

  const std::string zone = admin.create(
      renamed + "/Zones", {{"Id", "job"}, {"Links", {{"Endpoints", links_to({renamed + "/Endpoints/IA"})}}}});
  EXPECT_EQ(zone, renamed + "/Zones/job");
  EXPECT_EQ(second.documents().at(fabric + "/Zones/job").at("Links").at("Endpoints"),
            links_to({fabric + "/Endpoints/IA"}));
  EXPECT_EQ(admin.get(zone).at("/Links/Endpoints"), links_to({renamed + "/Endpoints/IA"}));
  EXPECT_EQ(admin.send("DELETE", zone).status, 204);
  EXPECT_THAT(second.made(), IsEmpty());
  EXPECT_THAT(vendor.writes(), IsEmpty());
}

TEST_F(Aggregation, WritesAndActionsGoToTheOwner) {
  vendor.join(stock);
  EXPECT_EQ(admin.send("PATCH", box, {{"AssetTag", "rack 7"}}).at("/AssetTag"), "rack 7");
  EXPECT_EQ(
      admin.send("POST", "/redfish/v1/Systems/A/Actions/ComputerSystem.Reset", {{"ResetType", "On"}}).status,
      204);
  EXPECT_THAT(vendor.writes(),
              ElementsAre("PATCH " + box, "POST /redfish/v1/Systems/A/Actions/ComputerSystem.Reset"));
  vendor.set_fault([](const Request&, const auto&) { return Response{400, "<html>no</html>"}; });
  EXPECT_TRUE(refused(admin.send("PATCH", box, {{"AssetTag", "rack 8"}}), 400, {"refused"}));
  EXPECT_EQ(admin.get(box).at("/AssetTag"), "rack 7");
}

TEST_F(Aggregation, ChangesAndRemovalsAreAppliedAndTold) {
  vendor.join(stock);
  vendor.put(gpu, {{"Model", "newer"}});
  EXPECT_EQ(vendor.announce(stock, "ResourceChanged", gpu).status, 200);
  EXPECT_EQ(admin.get(gpu).at("/Model"), "newer");
  vendor.set_status(gpu, 429);
  vendor.announce(stock, "ResourceChanged", gpu);
  EXPECT_EQ(admin.get(gpu).status, 200) << "only a 404 says that it is gone";
  vendor.erase(gpu);
  vendor.announce(stock, "ResourceRemoved", gpu);
  EXPECT_EQ(admin.get(gpu).status, 404);
  EXPECT_THAT(admin.get(fabric + "/Endpoints/G1").body, testing::Not(HasSubstr(gpu)));
  EXPECT_THAT(admin.get("/redfish/v1/EventService/SSE?recent").body,
              testing::AllOf(HasSubstr("ResourceChanged"), HasSubstr("ResourceRemoved")));
}

TEST_F(Aggregation, ASilentAgentsResourcesAreUnavailableUntilItIsBack) {
  vendor.join(stock);
  const auto state_is = [&](const char* state) {
    return eventually([&] { return admin.get(gpu).at("/Status/State") == state; });
  };
  vendor.set_silent(true);
  EXPECT_TRUE(state_is("UnavailableOffline"));
  EXPECT_TRUE(refused(admin.send("PATCH", box, {{"AssetTag", "x"}}), 503));
  vendor.put(gpu, {{"Model", "swapped meanwhile"}});
  vendor.set_silent(false);
  EXPECT_TRUE(state_is("Enabled"));
  EXPECT_TRUE(eventually([&] { return admin.get(gpu).at("/Model") == "swapped meanwhile"; }));
}

TEST_F(Aggregation, AnAgentMayRegisterAgainAndAStandbyTakesOverOnlyFromASilentOne) {
  vendor.join(stock);
  vendor.join(stock);
  Vendor standby(small_fabric());
  EXPECT_TRUE(refused(standby.register_with(stock), 409));
  vendor.set_status(uri::methods, 503);
  EXPECT_TRUE(refused(standby.register_with(stock), 409));
  vendor.set_silent(true);
  EXPECT_TRUE(
      refused(Vendor(small_fabric("22222222-2222-4222-8222-222222222222")).register_with(stock), 409));
  standby.join(stock);
  EXPECT_THAT(admin.members(uri::sources), ElementsAre(vendor.source()));
  EXPECT_EQ(admin.get(vendor.source()).at("/HostName"), standby.url());
  EXPECT_EQ(admin.send("PATCH", box, {{"AssetTag", "x"}}).status, 200);
  EXPECT_THAT(standby.writes(), ElementsAre("PATCH " + box));
}

TEST_F(Aggregation, ACrawlFollowsNoLinkToAnotherHost) {
  Vendor bystander(small_fabric("22222222-2222-4222-8222-222222222222"));
  bystander.put("/redfish/v1/Chassis/Far", resource("/redfish/v1/Chassis/Far", "Chassis.v1_22_0", "far"));
  vendor.put(box, {{"Links", {{"Contains", links_to({bystander.url() + "/redfish/v1/Chassis/Far"})}}}});
  vendor.join(stock);
  EXPECT_THAT(admin.members("/redfish/v1/Chassis"), ElementsAre(box));
}

TEST_F(Aggregation, RemovingAnAgentRemovesAllThatItBrought) {
  vendor.join(stock);
  EXPECT_EQ(admin.send("DELETE", vendor.source()).status, 204);
  service.restart();
  for (const char* collection :
       {"/redfish/v1/Chassis", "/redfish/v1/Fabrics", uri::systems, uri::sources, uri::blocks})
    EXPECT_THAT(admin.members(collection), IsEmpty());
}

}  // namespace
}  // namespace weft::control
