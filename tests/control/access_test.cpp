// Logins, accounts, tenants, quotas and grants.
#include "control/service/access/throttle.hpp"
#include "tests/control/web.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using base::Rights;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* password = "correct horse";

class Logins : public testing::Test {
 protected:
  Web with_token(const std::string& token) const {
    base::Config config = admin.config();
    config.token = token;
    return Web(config);
  }
  Said log_in(const std::string& user, const std::string& word) const {
    return with_token("").send("POST", uri::sessions, {{"UserName", user}, {"Password", word}});
  }

  LocalService service;
  Web admin{service.client_config()};
  std::string account =
      admin.create(uri::accounts, {{"UserName", "ada"}, {"Password", password}, {"RoleId", "Operator"}});
};

TEST_F(Logins, ASessionLastsUntilItIsDeletedAndOutlivesARestart) {
  const Said session = log_in("ada", password);
  ASSERT_EQ(session.status, 201) << session;
  EXPECT_THAT(session.body, Not(HasSubstr(password)));
  service.restart();
  const Web ada = with_token(session.token);
  EXPECT_EQ(ada.get(session.location).at("/UserName"), "ada");
  EXPECT_EQ(ada.send("DELETE", session.location).status, 204);
  EXPECT_TRUE(refused(ada.get(account), 401, {"NoValidSession"}));
}

TEST_F(Logins, BasicTakesOnlyThePresentPassword) {
  Web ada = with_token("");
  ada.origin().user = "ada";
  ada.origin().password = password;
  EXPECT_EQ(ada.send("PATCH", account, {{"Password", "battery staple"}}).status, 200);
  EXPECT_TRUE(refused(ada.get(account), 401));
  ada.origin().password = "battery staple";
  EXPECT_EQ(ada.get(account).status, 200);
}

TEST_F(Logins, ThereIsNoDefaultPasswordAndNoHintOfWhoExists) {
  const Said unknown = log_in("nobody", password);
  EXPECT_TRUE(refused(unknown, 401));
  for (const char* word : {"", "admin"}) EXPECT_EQ(log_in("admin", word).body, unknown.body);
  EXPECT_TRUE(refused(admin.send("PATCH", account, {{"Password", "short"}}), 400, {"8 to 256"}));
}

TEST_F(Logins, TheStoreHasAnArgon2HashAndNoSecret) {
  const std::string token = log_in("ada", password).token;
  const std::string stored = service.stored_bytes();
  EXPECT_THAT(stored, HasSubstr("$argon2id$"));
  for (const std::string& secret : {std::string(password), token, admin.config().token})
    EXPECT_EQ(stored.find(secret), std::string::npos);
}

TEST_F(Logins, ANewPasswordOrADisabledAccountEndsItsSessions) {
  const Web first = with_token(log_in("ada", password).token);
  const Web second = with_token(log_in("ada", password).token);
  first.send("PATCH", account, {{"Password", "battery staple"}});
  EXPECT_EQ(first.get(account).status, 200);
  EXPECT_EQ(second.get(account).status, 401);
  EXPECT_TRUE(refused(first.send("PATCH", account, {{"RoleId", "Administrator"}}), 403));
  admin.send("PATCH", account, {{"Enabled", false}});
  EXPECT_EQ(first.get(account).status, 401);
  EXPECT_EQ(log_in("ada", "battery staple").status, 401);
}

TEST_F(Logins, ABurstOfGuessesIsHeldBackAndThenRefused) {
  std::vector<std::future<Said>> guesses(12);
  for (auto& guess : guesses)
    guess = std::async(std::launch::async, [&] { return log_in("ada", "a wrong guess"); });
  std::multiset<int> statuses;
  for (auto& guess : guesses) statuses.insert(guess.get().status);
  EXPECT_GT(statuses.count(429), 0U);
  EXPECT_EQ(statuses.count(429) + statuses.count(401), guesses.size());
  EXPECT_EQ(admin.get(account).at("/Locked"), false);
}

TEST(Throttle, PausesDoubleAndAreForgottenInTime) {
  Throttle throttle(2);
  Throttle::Clock::time_point now = Throttle::Clock::now();
  for (const auto pause : {0ms, 0ms, 250ms, 500ms, 1000ms, 2000ms, 4000ms, 8000ms, 8000ms}) {
    EXPECT_EQ(throttle.admit("key", now), pause);
    now += pause;
  }
  EXPECT_EQ(throttle.admit("another", now), 0ms);
  EXPECT_EQ(throttle.admit("key", now + 16min), 0ms);
}

class Tenancy : public testing::Test {
 protected:
  LocalService service;
  Web admin{service.client_config()};
  LocalAgent agent{service.client_config(), {{"pool", 64_MiB}}};
  Web red = admin.as("ruby", "red");
  Web blue = admin.as("sky", "blue", "Administrator");
  News news;
  std::unique_ptr<Client> reds = red.client();
  std::unique_ptr<Client> blues = blue.client(news.listener());
  Lease table = reds->acquire({.size_bytes = 1_MiB, .name = "table", .keep = true});
};

TEST_F(Tenancy, EachHasNamesOfItsOwn) {
  for (const char* name : {"table", "red/table"})
    EXPECT_TRUE(refuses([&] { blues->attach(name, Rights::read); }, Errc::not_found));
  EXPECT_THAT(blues->leases(), IsEmpty());
  blues->acquire({.size_bytes = 1_MiB, .name = "table"});
  blues->release_name("table");
  EXPECT_TRUE(agent.source().honours(table));
}

TEST_F(Tenancy, NobodyElseGetsADescriptorOrRenews) {
  const std::string id = uri::last_segment(table.id.value);
  for (const Web* other : {&blue, &admin}) {
    EXPECT_TRUE(refused(other->act("Describe", {{"Connection", id}}), 404));
    EXPECT_EQ(other->act("Renew", {{"Connections", Json::array({id})}}).at("/Ended/0"), id);
    EXPECT_TRUE(refused(other->act("Attach", {{"RequestId", "r"}, {"Name", "red/table"}}), 404));
  }
  EXPECT_TRUE(refused(admin.act("Grant", {{"Name", "red/table"}, {"Tenant", "admin"}}), 404));
  const Json request = {{"RequestId", "same"}, {"SizeBytes", 1}};
  EXPECT_NE(red.act("Acquire", request).location, blue.act("Acquire", request).location);
}

TEST_F(Tenancy, TheSitesAdministratorSeesAndMayReleaseAnyRegion) {
  const auto overseer = admin.client();
  EXPECT_EQ(overseer->leases().at(0).tenant, "red");
  red.act("Grant", {{"Name", "table"}, {"Tenant", "admin"}});
  EXPECT_TRUE(refuses([&] { overseer->release_name("red/table"); }, Errc::denied))
      << "not by a name that might be its own";
  const Json name = {{"Name", "table"}, {"Tenant", "red"}};
  EXPECT_TRUE(refused(blue.act("Find", name), 403));
  admin.send("DELETE", admin.act("Find", name).at("/@odata.id"));
  EXPECT_FALSE(agent.source().honours(table));
}

TEST_F(Tenancy, AGrantGivesItsRightsAndNoMore) {
  ASSERT_EQ(red.act("Grant", {{"Name", "table"}, {"Tenant", "blue"}, {"ReadOnly", true}}).at("/Enforced"),
            true);
  service.restart();
  EXPECT_EQ(blues->attach("red/table", Rights::read).descriptor.rights, Rights::read);
  EXPECT_TRUE(
      refuses([&] { blues->attach("red/table", Rights::read_write); }, Errc::denied, {"reading only"}));
  EXPECT_TRUE(refuses([&] { blues->release_name("red/table"); }, Errc::denied, {"only granted"}));
  EXPECT_TRUE(refused(blue.act("Grant", {{"Name", "red/table"}, {"Tenant", "admin"}}), 403));
  EXPECT_TRUE(refuses([&] { admin.as("leaf", "green").client()->attach("red/table", Rights::read); },
                      Errc::not_found));
}

TEST_F(Tenancy, NarrowingAGrantEndsTheLeasesThatItNoLongerCovers) {
  red.act("Grant", {{"Name", "table"}, {"Tenant", "blue"}});
  const Lease writer = blues->attach("red/table", Rights::read_write);
  const Lease reader = blues->attach("red/table", Rights::read);
  red.act("Grant", {{"Name", "table"}, {"Tenant", "blue"}, {"ReadOnly", true}});
  EXPECT_FALSE(agent.source().honours(writer));
  EXPECT_TRUE(agent.source().honours(reader));
  red.act("Revoke", {{"Name", "table"}, {"Tenant", "blue"}});
  EXPECT_FALSE(agent.source().honours(reader));
  EXPECT_TRUE(agent.source().honours(table));
  EXPECT_TRUE(test::eventually(
      [&] { return news.has(writer, LeaseNews::lost) && news.has(reader, LeaseNews::lost); }));
}

TEST_F(Tenancy, AQuotaHoldsOneKindOfOneTenant) {
  const LocalAgent disks(admin.config(), {{.name = "disks", .size_bytes = 64_MiB, .block = true}});
  const std::string tenant = uri::child(uri::tenants, "red");
  admin.send("PATCH", tenant, {{"Quota", {{"MemoryBytes", 2_MiB}}}});
  service.restart();
  reds->acquire({.size_bytes = 1_MiB});
  EXPECT_TRUE(refuses([&] { reds->acquire({.size_bytes = 1}); }, Errc::quota_reached, {"2 MiB"}));
  reds->acquire({.size_bytes = 8_MiB, .block = true});
  blues->acquire({.size_bytes = 8_MiB});
  EXPECT_EQ(red.get(tenant).at("/Used"),
            Json({{"MemoryBytes", 2_MiB}, {"PersistentBytes", 0}, {"BlockBytes", 8_MiB}}));
}

TEST_F(Tenancy, AnAdministratorMakesAccountsOnlyInItsOwnTenant) {
  const auto make = [&](const char* tenant, const char* role) {
    return blue.send("POST", uri::accounts,
                     {{"UserName", "new"}, {"RoleId", role}, {"Oem", {{"Weft", {{"Tenant", tenant}}}}}});
  };
  EXPECT_TRUE(refused(make("admin", "Administrator"), 403));
  EXPECT_TRUE(refused(make("blue", "Agent"), 400));
  EXPECT_EQ(make("blue", "ReadOnly").status, 201);
}

TEST_F(Tenancy, ASuccessorOfTheSameNameInheritsNothing) {
  red.act("Grant", {{"Name", "table"}, {"Tenant", "blue"}});
  blues->acquire({.size_bytes = 1, .name = "private", .keep = true});
  const std::string tenant = uri::child(uri::tenants, "blue");
  EXPECT_TRUE(refused(admin.send("DELETE", tenant), 409, {"accounts"}));
  admin.send("DELETE", uri::child(uri::accounts, "sky"));
  EXPECT_TRUE(refused(admin.send("DELETE", tenant), 409, {"regions"}));
  admin.send("DELETE", admin.act("Find", {{"Name", "private"}, {"Tenant", "blue"}}).at("/@odata.id"));
  EXPECT_EQ(admin.send("DELETE", tenant).status, 204);

  const Web heir = admin.as("heir", "blue");
  EXPECT_THAT(heir.client()->leases(), IsEmpty());
  EXPECT_THAT(heir.get("/redfish/v1/EventService/SSE?recent").body, Not(HasSubstr("Weft.1.0.")));
  EXPECT_THAT(heir.members("/redfish/v1/Managers/weftd/LogServices/Audit/Entries"), IsEmpty());
  EXPECT_THAT(region_names(*reds), ElementsAre("table"));
}

}  // namespace
}  // namespace weft::control
