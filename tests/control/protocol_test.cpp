// The rules that hold for every resource: ETags, PATCH, queries and tasks.
#include "control/service/web/patch.hpp"
#include "tests/control/web.hpp"

namespace weft::control {
namespace {

using testing::HasSubstr;

class Protocol : public testing::Test {
 protected:
  LocalService service;
  Web admin{service.client_config()};
  std::string account =
      admin.create(uri::child(uri::accounts, "Members"), {{"UserName", "ada"}, {"RoleId", "Operator"}});
};

TEST_F(Protocol, AnETagGuardsAWriteAndSparesARead) {
  const std::string tag = admin.get(account).at("/@odata.etag");
  EXPECT_EQ(admin.call({.path = account, .headers = {"If-None-Match: " + tag}}).status, 304);
  const Call change{.method = "PATCH",
                    .path = account,
                    .body = R"({"RoleId": "ReadOnly"})",
                    .headers = {"If-Match: " + tag}};
  EXPECT_NE(admin.call(change).at("/@odata.etag"), tag);
  EXPECT_TRUE(refused(admin.call(change), 412, {"PreconditionFailed"}));
  EXPECT_EQ(admin.call({.path = account, .headers = {"If-None-Match: " + tag}}).at("/RoleId"), "ReadOnly");
}

TEST_F(Protocol, APatchAppliesWhatItCanAndNamesTheRest) {
  const Said partly = admin.send("PATCH", account, {{"Enabled", false}, {"Id", "other"}});
  EXPECT_EQ(partly.at("/Enabled"), false);
  EXPECT_EQ(partly.at("/@Message.ExtendedInfo/0/MessageId"), "Base.1.22.PropertyNotWritable");
  EXPECT_TRUE(refused(admin.send("PATCH", account, {{"Colour", "red"}}), 400, {"PropertyUnknown"}));
  EXPECT_TRUE(
      refused(admin.send("PATCH", account, {{"Enabled", true}, {"RoleId", "King"}}), 400, {"RoleId"}));
  EXPECT_EQ(admin.get(account).at("/Enabled"), false);
}

TEST_F(Protocol, ASlipInARequestIsNamedAndChangesNothing) {
  const auto patch = [&](const char* body) {
    return admin.call({.method = "PATCH", .path = account, .body = body});
  };
  EXPECT_TRUE(refused(patch(R"({"Enabled": true, "Enabled": false})"), 400, {"`Enabled` twice"}));
  EXPECT_TRUE(refused(patch(R"({"Enabled": false, "Oem": {"weft": {}}})"), 400, {"write `Weft` for `weft`"}));
  EXPECT_TRUE(refused(patch("{\r\n  \"Enabled\": false,\r\n  }"), 400, {"line 3, column 3"}));
  EXPECT_TRUE(refused(patch("?"), 400, {"line 1, column 1"}));
  EXPECT_EQ(admin.get(account).at("/Enabled"), true);
  EXPECT_TRUE(patch(R"({"Enabled": true, "a@b": [{"Enabled": "\":{"}, {"Enabled": "\\"}]})").ok());
}

TEST(Merging, FollowsTheRulesForArrays) {
  const Json present = Json::parse(R"({"Kept": 1, "List": [1, {"A": 1}, 3, 4]})");
  EXPECT_EQ(merged(present, Json::parse(R"({"List": [null, {"B": 2}, {}]})")),
            Json::parse(R"({"Kept": 1, "List": [{"A": 1, "B": 2}, 3]})"));
}

TEST_F(Protocol, PagesHaveEachMemberOnce) {
  const std::string entries = "/redfish/v1/Managers/weftd/LogServices/Audit/Entries";
  for (int count = 0; count < 1100; ++count) admin.call({"POST", uri::tenants, "{}"});
  std::set<std::string> seen;
  std::size_t pages = 0;
  for (Json link = entries; !link.is_null(); ++pages) {
    const Said page = admin.get(link);
    EXPECT_EQ(page.at("/Members@odata.count"), 1101);
    for (const std::string& member : Fields(page.json).links("Members"))
      EXPECT_TRUE(seen.insert(member).second);
    link = page.at("/Members@odata.nextLink");
  }
  EXPECT_EQ(pages, 2U);
  EXPECT_EQ(seen.size(), 1101U);
  EXPECT_THAT(admin.members(entries + "?$skip=1&$top=1"), testing::ElementsAre(*std::next(seen.begin())));
}

TEST_F(Protocol, ExpandAndSelectShapeTheAnswer) {
  const std::string accounts = uri::accounts;
  EXPECT_EQ(admin.get(accounts + "?$expand=.").at("/Members/0/UserName"), "ada");
  EXPECT_EQ(admin.get(accounts + "?$expand=.($levels=2)").at("/Members/0/Links/Role").size(), 1U);
  EXPECT_EQ(admin.get(accounts + "?$expand=*($levels=2)").at("/Members/0/Links/Role/RoleId"), "Operator");
  EXPECT_EQ(admin.get(account + "?$expand=~").at("/Links/Role/RoleId"), "Operator");
  const Said selected = admin.get(account + "?$select=RoleId,Oem/Weft/Tenant&unknown=1");
  EXPECT_EQ(selected.at("/Oem"), Json::parse(R"({"Weft": {"Tenant": "admin"}})"));
  EXPECT_EQ(selected.at("/UserName"), nullptr);
  EXPECT_EQ(selected.at("/@odata.id"), account);
}

TEST_F(Protocol, ExpandShowsNothingThatTheCallerCouldNotGet) {
  base::Config nobody = admin.config();
  nobody.token.clear();
  EXPECT_EQ(Web(nobody).get("/redfish/v1?$expand=*($levels=3)").at("/AccountService").size(), 1U);
}

TEST_F(Protocol, BadQueriesAreRefused) {
  const std::string accounts = uri::accounts;
  EXPECT_TRUE(refused(admin.get(accounts + "?$filter=x"), 501));
  for (const char* query : {"?$top=-1", "?$skip=many", "?$expand=.($levels=9)", "?$select="})
    EXPECT_TRUE(refused(admin.get(accounts + query), 400)) << query;
  EXPECT_TRUE(refused(admin.get(account + "?$top=1"), 400));
  EXPECT_TRUE(refused(admin.get(accounts + "?only&$select=Id"), 400, {"QueryCombinationInvalid"}));
}

TEST_F(Protocol, SlowWorkBecomesATask) {
  LocalAgent agent(admin.config(), {{"pool", 64_MiB}});
  agent.source().stall_at(FakeSource::Step::create);
  const Json request = {{"RequestFormat", "Manifest"},
                        {"RequestType", "Apply"},
                        {"Manifest", {{"Stanzas", Json::array({region_stanza("slow", "1M")})}}}};
  const Said task = admin.call({"POST", uri::compose, to_text(request)});
  ASSERT_EQ(task.status, 202) << task;
  EXPECT_EQ(admin.call({.path = task.location}).at("/TaskState"), "Running");
  agent.source().resume();
  EXPECT_EQ(admin.get(task.location).at("/Manifest/Stanzas/0/Response/Name"), "slow");
  EXPECT_EQ(admin.get(task.at("/@odata.id")).at("/TaskState"), "Completed");
}

TEST_F(Protocol, MetadataIsXmlAndNamesTheOemSchema) {
  EXPECT_THAT(admin.get("/redfish/v1/$metadata").body,
              testing::AllOf(HasSubstr(uri::schema), HasSubstr("<EntityContainer")));
  EXPECT_TRUE(
      refused(admin.call({.path = "/redfish/v1/$metadata", .headers = {"Accept: application/json"}}), 406));
  EXPECT_EQ(admin.get("/redfish/v1/odata").at("/value/0/url"), "/redfish/v1/");
}

}  // namespace
}  // namespace weft::control
