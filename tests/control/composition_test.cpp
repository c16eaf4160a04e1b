// Resource blocks and manifests.
#include "control/redfish/resources.hpp"
#include "tests/control/vendor.hpp"

namespace weft::control {
namespace {

using test::eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* reservations = "/redfish/v1/CompositionService/CompositionReservations";
const std::string g1 = "Chassis.Box.Processors.G1";
const std::string g2 = "Chassis.Box.Processors.G2";

std::vector<std::string> changes(const Said& said) {
  EXPECT_EQ(said.status, 200) << said;
  std::vector<std::string> words;
  for (const Json& one : said.at("/Manifest/Stanzas")) {
    const Fields response = Fields(one).object("Response");
    words.push_back(response.has("error") ? response.object("error").text("code")
                                          : response.oem().text("Change"));
  }
  return words;
}

Json own(const std::string& name, const std::string& size) {
  return region_stanza(name, size, {{"Pool", "pool"}});
}

class Composing : public testing::Test {
 protected:
  Composing() { vendor.join(admin); }

  Said block(const std::string& id) const { return admin.get(uri::child(uri::blocks, id)); }
  Said redeem(const Web& who, const Json& id) const {
    return who.send("POST", uri::compose,
                    {{"RequestFormat", "Manifest"}, {"RequestType", "Apply"}, {"ReservationId", id}});
  }
  bool is_untouched() {
    return eventually([&] {
      return all_free(*client) && agent.source().chunks() == 0 && vendor.made().empty() &&
             admin.members(uri::systems).size() == 2;
    });
  }

  LocalService service{sunfish_config()};
  Web admin{service.client_config()};
  LocalAgent agent{service.client_config(), {{"pool", 64_MiB}}};
  Vendor vendor{small_fabric()};
  std::unique_ptr<Client> client = admin.client();
  std::vector<Json> manifest{own("one", "8M"), own("two", "40 mib"),
                             system_stanza("node", {"Systems.A", g1})};
};

TEST_F(Composing, APreviewChangesNothingAndTellsOfEveryFailure) {
  manifest.insert(manifest.end(), {own("three", "32M"), system_stanza("other", {"Systems.B", g1}),
                                   system_stanza("odd", {"None"})});
  EXPECT_THAT(changes(admin.compose("Preview", manifest)),
              ElementsAre("Create", "Create", "Create", "Composition.1.1.NoResourceMatch",
                          "Composition.1.1.ResourceBlockInUse", "Composition.1.1.ResourceBlockNotFound"));
  EXPECT_TRUE(refused(admin.compose("Apply", manifest), 507, {"three", "pool has 16 MiB free"}));
  EXPECT_TRUE(is_untouched());
  EXPECT_THAT(vendor.writes(), IsEmpty());
}

TEST_F(Composing, ASecondApplyChangesNothingEvenAfterARestart) {
  EXPECT_THAT(changes(admin.compose("Apply", manifest)), ElementsAre("Create", "Create", "Create"));
  service.restart();
  EXPECT_THAT(changes(admin.compose("Apply", manifest)), ElementsAre("None", "None", "None"));
  EXPECT_EQ(client->attach("two", base::Rights::read_write).descriptor.size_bytes, 40_MiB);
  EXPECT_EQ(agent.source().chunks(), 2U);
  EXPECT_THAT(vendor.writes(), SizeIs(1));
}

TEST_F(Composing, TwoAppliesAtOnceMakeEachPartOnce) {
  auto other =
      std::async(std::launch::async, [&] { return changes(admin.compose("Apply", manifest)).at(0); });
  const std::string first = changes(admin.compose("Apply", manifest)).at(0);
  EXPECT_THAT((std::set{first, other.get()}), ElementsAre("Create", "None"));
}

TEST_F(Composing, ARegionIsNeverResizedOrReplaced) {
  admin.compose("Apply", {own("one", "8M")});
  EXPECT_TRUE(refused(admin.compose("Apply", {own("one", "16M")}), 409, {"never resized"}));
  EXPECT_FALSE(
      admin.compose("Apply", {stanza("DecomposeResource", "out", {{"Name", "one"}}), own("one", "16M")})
          .ok());
  EXPECT_EQ(client->leases().at(0).size_bytes, 8_MiB);
}

TEST_F(Composing, AFailureAtAnAgentUndoesAllAndReleasesNothing) {
  admin.compose("Apply", {own("old", "1M")});
  manifest.push_back(stanza("DecomposeResource", "out", {{"Name", "old"}}));
  vendor.set_fault([](const Request&, const auto&) { return Response{400}; });
  EXPECT_FALSE(admin.compose("Apply", manifest).ok());
  vendor.set_fault({});
  agent.source().run_short_in("pool");
  EXPECT_TRUE(refused(admin.compose("Apply", manifest), 507));
  EXPECT_THAT(region_names(*client), ElementsAre("old"));
  client->release_name("old");
  EXPECT_TRUE(is_untouched());
}

TEST_F(Composing, AReservationKeepsItsBlocksUntilItIsApplied) {
  const Json id = admin.compose("PreviewReserve", manifest).at("/ReservationId");
  service.restart();
  EXPECT_THAT(admin.get(admin.members(reservations).at(0)).at("/ReservedResourceBlocks"), SizeIs(4));
  EXPECT_EQ(block(g1).at("/CompositionStatus/Reserved"), true);
  const Web rival = admin.as("rival", "other", "Administrator");
  EXPECT_TRUE(refused(rival.compose("Apply", {own("big", "32M")}), 507));
  EXPECT_TRUE(refused(rival.compose("Apply", {system_stanza("mine", {"Systems.B", g1})}), 409,
                      {"ResourceBlockInUse"}));
  EXPECT_TRUE(refused(redeem(rival, id), 404));
  EXPECT_EQ(agent.source().chunks(), 0U);

  vendor.set_fault([](const Request&, const auto&) { return Response{400}; });
  EXPECT_FALSE(redeem(admin, id).ok());
  EXPECT_EQ(block(g1).at("/CompositionStatus/Reserved"), true);
  vendor.set_fault({});
  EXPECT_THAT(changes(redeem(admin, id)), ElementsAre("Create", "Create", "Create"));
  EXPECT_THAT(admin.members(reservations), IsEmpty());
  EXPECT_TRUE(refused(redeem(admin, id), 404));
}

TEST_F(Composing, DeletingAReservationGivesAllBack) {
  admin.compose("PreviewReserve", manifest);
  EXPECT_EQ(admin.send("DELETE", admin.members(reservations).at(0)).status, 204);
  EXPECT_EQ(block(g1).at("/CompositionStatus/Reserved"), false);
  EXPECT_TRUE(is_untouched());
}

TEST_F(Composing, ADeviceIsAttachedByAZoneAndDetachedAgain) {
  const std::string system = admin.compose("Apply", {system_stanza("node", {"Systems.B"})})
                                 .at("/Manifest/Stanzas/0/Response/@odata.id");
  const Json gpu = {{"ResourceBlock", link_to(uri::child(uri::blocks, g2))}};
  EXPECT_EQ(admin.send("POST", system + "/Actions/ComputerSystem.AddResourceBlock", gpu).status, 204);
  EXPECT_EQ(vendor.documents().at(vendor.made().at(0)).at("Links").at("Endpoints"),
            links_to({"/redfish/v1/Fabrics/X/Endpoints/IB", "/redfish/v1/Fabrics/X/Endpoints/G2"}));
  EXPECT_EQ(block(g2).at("/Links/ComputerSystems"), links_to({system}));
  EXPECT_THAT(admin.members("/redfish/v1/CompositionService/ActivePool"),
              ElementsAre(HasSubstr(g2), HasSubstr("Systems.B")));

  EXPECT_EQ(admin.send("POST", system + "/Actions/ComputerSystem.RemoveResourceBlock", gpu).status, 204);
  EXPECT_THAT(vendor.made(), IsEmpty());
  EXPECT_EQ(block(g2).at("/CompositionStatus/CompositionState"), "Unused");
  EXPECT_EQ(admin.send("DELETE", system).status, 204);
  EXPECT_TRUE(is_untouched());
}

TEST_F(Composing, ADeviceGoesToNobodyElseWhileItsLastZoneStands) {
  admin.compose("Apply", {system_stanza("node", {"Systems.A", g1})});
  vendor.set_fault([](const Request&, const auto&) { return Response{500}; });
  admin.compose("Apply", {stanza("DecomposeSystem", "out", {{"Name", "node"}})});
  const std::vector next{system_stanza("next", {"Systems.B", g1})};
  EXPECT_TRUE(refused(admin.compose("Apply", next), 409));
  vendor.set_fault({});
  EXPECT_TRUE(eventually([&] { return admin.compose("Apply", next).ok(); }));
  EXPECT_THAT(vendor.made(), SizeIs(1));
}

TEST_F(Composing, AConstrainedSystemGetsWhatMatchesAndTakesOnlyItsOwnRegionsWithIt) {
  const Json needs = Json::parse(R"({
    "Processors": {"Members": [{"ProcessorType": "GPU", "Model": "G2"}]},
    "Memory": {"Members": [{"@Redfish.RequestedCount": 2, "CapacityMiB": 128}]},
    "Storage": {"Members": [{"Drives": [{"CapacityBytes": 1048576}]}]},
    "Oem": {"Weft": {"Regions": ["one"]}}})");
  manifest = {own("one", "8M"), stanza("ComposeSystem", "node", needs)};
  EXPECT_THAT(changes(admin.compose("Apply", manifest)), ElementsAre("Create", "Create"));
  EXPECT_THAT(changes(admin.compose("Apply", manifest)), ElementsAre("None", "None"));
  EXPECT_THAT(region_names(*client), ElementsAre("node.drive0", "node.memory0", "node.memory1", "one"));
  EXPECT_EQ(block(g2).at("/Pool"), "Active");
  EXPECT_TRUE(
      refused(admin.compose("Apply", {stanza("ComposeSystem", "second", needs)}), 507, {"NoResourceMatch"}));

  const Json release = stanza("DecomposeResource", "region", {{"Name", "one"}});
  const Json decompose = stanza("DecomposeSystem", "system", {{"Name", "node"}});
  EXPECT_TRUE(refused(admin.compose("Apply", {release}), 409, {"ResourceBlockInUse"}));
  EXPECT_THAT(changes(admin.compose("Apply", {decompose})), ElementsAre("Remove"));
  EXPECT_THAT(region_names(*client), ElementsAre("one"));
  EXPECT_THAT(changes(admin.compose("Apply", {decompose, release})), ElementsAre("None", "Remove"));
  EXPECT_TRUE(is_untouched());
}

TEST_F(Composing, ARegionThatTwoSystemsShareGoesWithBothInEitherOrderAndThePreviewSaysSo) {
  for (const auto& [first, second] : {std::pair{"a", "b"}, {"b", "a"}}) {
    admin.compose(
        "Apply",
        {stanza("ComposeSystem", "a", Json::parse(R"({"Memory": {"Members": [{"CapacityMiB": 1}]}})")),
         stanza("ComposeSystem", "b", Json::parse(R"({"Oem": {"Weft": {"Regions": ["a.memory0"]}}})"))});
    manifest = {stanza("DecomposeSystem", "1", {{"Name", first}}),
                stanza("DecomposeSystem", "2", {{"Name", second}})};
    EXPECT_THAT(admin.compose("Preview", manifest).body, HasSubstr(R"("Released":["a.memory0"])"));
    admin.compose("Apply", manifest);
    EXPECT_TRUE(is_untouched());
  }
}

TEST_F(Composing, AManifestSetsGrantsWithinTheQuotaAndCannotTouchAnotherTenants) {
  const Web red = admin.as("ruby", "red", "Administrator");
  const Said made = red.compose("Apply", {own("table", "8M"), system_stanza("node", {"Systems.A"})});
  const Json grants = Json::parse(R"({"Grants": [{"Tenant": "admin", "ReadOnly": true}]})");
  EXPECT_EQ(red.compose("Preview", {region_stanza("table", "8M", grants)})
                .at("/Manifest/Stanzas/0/Response/Oem/Weft/Grants"),
            grants.at("Grants"));
  EXPECT_THAT(changes(red.compose("Apply", {region_stanza("table", "8M", grants)})), ElementsAre("Update"));
  client->attach("red/table", base::Rights::read);
  admin.send("PATCH", uri::child(uri::tenants, "red"), {{"Quota", {{"MemoryBytes", 10_MiB}}}});
  EXPECT_TRUE(refused(red.compose("Apply", {own("a", "2M"), own("b", "2M")}), 507, {"quota"}));

  const auto link = [&](int index) {
    return link_to(made.at(fmt::format("/Manifest/Stanzas/{}/Response/@odata.id", index)));
  };
  EXPECT_THAT(changes(admin.compose("Apply", {stanza("DecomposeResource", "a", link(0)),
                                              stanza("DecomposeSystem", "b", link(1)),
                                              stanza("DecomposeResource", "c", {{"Name", "red/table"}})})),
              ElementsAre("None", "None", "None"));
  EXPECT_THAT(region_names(*red.client()), ElementsAre("table"));
}

TEST_F(Composing, ABadManifestIsRefusedByItsCause) {
  EXPECT_TRUE(refused(admin.compose("Apply", {}), 400, {"EmptyManifest"}));
  EXPECT_TRUE(refused(admin.compose("Maybe", manifest), 400, {"RequestType"}));
  EXPECT_TRUE(refused(admin.compose("Apply", {stanza("OEM", "x", Json::object())}), 400, {"StanzaType"}));
  EXPECT_TRUE(
      refused(admin.compose("Apply", {region_stanza("x", "1M", {{"Teir", "capacity"}})}), 400, {"Teir"}));
  EXPECT_TRUE(refused(admin.compose("Apply", {own("x", "1M"), own("x", "1M")}), 400, {"two stanzas"}));
  EXPECT_TRUE(admin
                  .compose("Preview",
                           {own(std::string(200, 'x') + '1', "1M"), own(std::string(200, 'x') + '2', "1M")})
                  .at("/Manifest/Stanzas/1/Response/error")
                  .is_null());
  EXPECT_TRUE(refused(admin.compose("Apply", {region_stanza("x", "1M", {{"Pool", "S"}, {"Kind", "memory"}})}),
                      400, {"of the kind block"}));
  EXPECT_TRUE(refused(admin.compose("Apply", {system_stanza("x", {g1})}), 400, {"attached to a host"}));
  EXPECT_TRUE(refused(admin.compose("Apply", std::vector(257, own("x", "1M"))), 400, {"256 stanzas"}));
  EXPECT_TRUE(is_untouched());
}

}  // namespace
}  // namespace weft::control
