// A job's system: what its token reaches, where its scratch goes, and how it ends.
#include "tests/control/web.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using base::Rights;
using test::eventually;
using testing::ElementsAre;
using testing::IsEmpty;

class Jobs : public testing::Test {
 protected:
  explicit Jobs(const base::Config& config = LocalService::patient_config()) : service(config) {}

  Said start(const std::string& name,
             const Json& terms = {{"MemoryBytes", 2_MiB}, {"ScratchBytes", 5_MiB + 1}}) const {
    return ada.compose("Apply", {job_stanza(name, "token-of-" + name, terms)});
  }
  static std::string system_of(const Said& said) { return said.at("/Manifest/Stanzas/0/Response/@odata.id"); }
  Web job(const std::string& name) const { return admin.with_token("token-of-" + name); }
  std::vector<std::string> names() const { return region_names(*client); }

  LocalService service;
  Web admin{service.client_config()};
  LocalAgent memory{service.client_config(), {{"pool", 8_MiB}}};
  LocalAgent first{service.client_config(),
                   {{.name = "a1", .size_bytes = 16_MiB, .block = true},
                    {.name = "a2", .size_bytes = 8_MiB, .block = true}}};
  LocalAgent second{service.client_config(), {{.name = "b", .size_bytes = 8_MiB, .block = true}}};
  Web ada = admin.as("ada", "red");
  std::unique_ptr<Client> client = ada.client();
};

TEST_F(Jobs, ScratchIsStripedOverAsManyTargetsAsHaveRoom) {
  ASSERT_TRUE(start("j").ok());
  std::map<std::string, std::pair<char, std::uint64_t>> places;
  for (const LeaseInfo& lease : client->leases()) places[lease.name] = {lease.pool.front(), lease.size_bytes};
  EXPECT_EQ(places.at("j.scratch#1of2").second, 3_MiB);
  EXPECT_EQ(places.at("j.scratch#2of2").second, 2_MiB + 1);
  EXPECT_NE(places.at("j.scratch#1of2").first, places.at("j.scratch#2of2").first);

  client->acquire({.size_bytes = 4_MiB, .pool = "b", .block = true});
  ASSERT_TRUE(start("k", {{"ScratchBytes", 6_MiB}}).ok());
  EXPECT_THAT(names(), testing::Contains("k.scratch"));
}

TEST_F(Jobs, AllOfItIsComposedOrNothingAndARetryChangesNothing) {
  EXPECT_TRUE(refused(start("j", {{"MemoryBytes", 2_MiB}, {"ScratchBytes", 1_GiB}}), 507, {"block storage"}));
  EXPECT_TRUE(all_free(*client));
  EXPECT_EQ(start("j").at("/Manifest/Stanzas/0/Response/Oem/Weft/Change"), "Create");
  EXPECT_EQ(start("j").at("/Manifest/Stanzas/0/Response/Oem/Weft/Change"), "None");
  EXPECT_TRUE(refused(ada.compose("Apply", {job_stanza("j", "another token", {{"MemoryBytes", 1}})}), 409));
  EXPECT_TRUE(refused(ada.compose("Apply", {job_stanza("k", "token-of-j", {{"MemoryBytes", 1}})}), 409));
  client->acquire({.size_bytes = 1, .name = "mine.memory", .keep = true});
  EXPECT_TRUE(refused(start("mine", {{"MemoryBytes", 1}}), 409, {"mine.memory"}));
}

TEST_F(Jobs, AnOperatorComposesNothingElse) {
  const Json one = job_stanza("j", "token-of-j", {{"MemoryBytes", 1}});
  EXPECT_TRUE(refused(ada.compose("Apply", {region_stanza("r", "1M")}), 403));
  EXPECT_TRUE(refused(ada.compose("Apply", {one, region_stanza("r", "1M")}), 403));
  EXPECT_TRUE(refused(ada.compose("PreviewReserve", {one}), 403));
  Json greedy = one;
  greedy["Request"]["Links"]["ResourceBlocks"] = Json::array();
  EXPECT_TRUE(refused(ada.compose("Apply", {greedy}), 400, {"Links"}));
}

TEST_F(Jobs, ItsTokenReachesItsOwnRegionsAlone) {
  const std::string own = system_of(start("j"));
  const std::string other = system_of(start("k", {{"MemoryBytes", 1}}));
  const Lease private_one = client->acquire({.size_bytes = 1, .name = "private"});
  const Lease on_the_jobs = client->attach("j.memory", Rights::read);
  const auto inside = job("j").client();

  EXPECT_TRUE(memory.source().honours(inside->attach("memory", Rights::read_write)));
  EXPECT_TRUE(memory.source().honours(inside->attach("j.memory", Rights::read)));
  EXPECT_EQ(inside->striping_of("scratch").count, 2U);
  EXPECT_THAT(region_names(*inside), ElementsAre("j.memory", "j.scratch#1of2", "j.scratch#2of2"));
  for (const char* name : {"private", "k.memory", "red/private", "j"})
    EXPECT_TRUE(refuses([&] { inside->attach(name, Rights::read); }, Errc::denied, {"job's token"}));
  EXPECT_TRUE(refuses([&] { inside->acquire({.size_bytes = 1}); }, Errc::denied, {"job's token"}));
  EXPECT_TRUE(refuses([&] { inside->release_name("j.memory"); }, Errc::denied));
  for (const Lease& lease : {private_one, on_the_jobs}) {
    EXPECT_TRUE(refuses([&] { inside->describe(lease.id); }, Errc::lease_ended));
    EXPECT_FALSE(job("j").send("DELETE", lease.id.value).ok());
  }
  EXPECT_FALSE(job("j").send("DELETE", other).ok());

  EXPECT_EQ(job("j").send("DELETE", own).status, 204);
  EXPECT_TRUE(refused(job("j").get(uri::composition), 401));
  EXPECT_THAT(names(), ElementsAre("k.memory", "private"));
}

TEST_F(Jobs, ItsTokenOutlastsARestartButNotItsAccount) {
  start("j");
  service.restart();
  EXPECT_EQ(job("j").get(uri::composition).status, 200);
  admin.send("PATCH", uri::child(uri::accounts, "ada"), {{"Enabled", false}});
  EXPECT_EQ(job("j").get(uri::composition).status, 401);
}

class ShortJobs : public Jobs {
 protected:
  static base::Config hasty() {
    base::Config config = LocalService::patient_config();
    config.daemon.lease_term = 2s;
    return config;
  }
  ShortJobs() : Jobs(hasty()) {}
};

TEST_F(ShortJobs, OneThatIsNotRenewedExpiresAndLeavesOnlyWhatItWasToldToKeep) {
  const std::string renewed = system_of(start("renewed", {{"MemoryBytes", 1}}));
  const std::string kept = system_of(start("kept"));
  EXPECT_TRUE(job("kept").send("POST", uri::action(kept, "RenewJob"), {{"KeepScratch", true}}).ok());
  job("kept").act("Attach", {{"RequestId", "kernel"}, {"Name", "scratch#1of2"}, {"Keep", true}});
  start("dropped");
  EXPECT_TRUE(eventually([&] {
    EXPECT_TRUE(job("renewed").send("POST", uri::action(renewed, "RenewJob")).ok());
    return ada.members(uri::systems).size() == 1;
  }));
  EXPECT_THAT(names(), ElementsAre("kept.scratch#1of2", "kept.scratch#2of2", "renewed.memory"));
  EXPECT_TRUE(eventually([&] { return first.source().grants() + second.source().grants() == 0; }));
  client->release_name("kept.scratch");
  EXPECT_TRUE(eventually([&] { return all_free(*client); }));
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(ShortJobs, OneWithTheNameOfAnExpiredOneGetsAWholeTerm) {
  for (const char* token : {"first token", "second token"}) {
    const auto before = std::chrono::steady_clock::now();
    ASSERT_TRUE(ada.compose("Apply", {job_stanza("j", token, {{"MemoryBytes", 1}})}).ok());
    ASSERT_TRUE(eventually([&] { return ada.members(uri::systems).empty(); }));
    EXPECT_GE(std::chrono::steady_clock::now() - before, hasty().daemon.lease_term) << token;
  }
}

}  // namespace
}  // namespace weft::control
