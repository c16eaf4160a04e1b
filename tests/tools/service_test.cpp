// The commands of those who run a service or share one.
#include <filesystem>

#include "tests/control/vendor.hpp"
#include "tests/tools/command.hpp"

namespace weft::test {
namespace {

using control::Json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* manifest = R"({"Stanzas": [
  {"StanzaType": "ComposeResource", "StanzaId": "table", "Request": {"Oem": {"Weft": {"Size": "8 mib"}}}},
  {"StanzaType": "ComposeResource", "StanzaId": "index", "Request": {"Memory": [{"CapacityMiB": 4}]}}]})";

class ServiceCommands : public testing::Test {
 protected:
  ServiceCommands() {
    fabric.add_agent({.memory = "64M"});
    user["WEFT_TOKEN"] = "";
    user["XDG_CONFIG_HOME"] = home.path();
  }

  Result admin(std::vector<std::string> words, std::string_view input = {}) {
    return run(weft_command(std::move(words), fabric.environment()), input);
  }
  Result ada(std::vector<std::string> words, std::string_view input = {}) {
    return run(weft_command(std::move(words), user), input);
  }
  Json json(std::vector<std::string> words, std::string_view input = {}) {
    words.emplace_back("--json");
    const Result result = admin(words, input);
    EXPECT_THAT(result, succeeds());
    return Json::parse(result.out);
  }
  void enrol_ada() {
    ASSERT_THAT(admin({"tenants", "add", "physics", "--memory", "2M"}), succeeds());
    ASSERT_THAT(
        admin({"accounts", "add", "ada", "--tenant", "physics", "--password-stdin"}, "two words \r\n"),
        succeeds());
    ASSERT_THAT(ada({"login", "ada", "--password-stdin"}, "two words \n"), succeeds());
  }

  Fabric fabric{{.config = control::sunfish_toml}};
  TemporaryDirectory home;
  Environment user = fabric.environment();
};

TEST_F(ServiceCommands, ALoginIsPrivateAndServesLaterCommandsUntilLogout) {
  EXPECT_THAT(ada({"leases"}), fails(1, "weft login"));
  EXPECT_THAT(ada({"login", "--user", "ada"}), fails(1, "--password-stdin"));
  enrol_ada();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(home / "weft/logins"))
    EXPECT_EQ(static_cast<int>(entry.status().permissions()) & 077, 0);
  EXPECT_THAT(ada({"acquire", "--size", "1M", "--name", "mine"}), succeeds());
  EXPECT_THAT(ada({"tenants", "add", "more"}), fails(1, "Administrator"));
  EXPECT_THAT(ada({"logout"}), succeeds());
  EXPECT_THAT(ada({"leases"}), fails(1, "weft login"));
  EXPECT_EQ(json({"tree", "SessionService/Sessions"}).size(), 1U);
}

TEST_F(ServiceCommands, QuotasGrantsAndTokensAreManaged) {
  enrol_ada();
  EXPECT_THAT(ada({"acquire", "--size", "4M", "--name", "big"}), fails(1, "quota"));
  EXPECT_THAT(admin({"tenants", "set", "physics", "--memory", "None", "--block", "1G"}), succeeds());
  EXPECT_THAT(ada({"acquire", "--size", "4M", "--name", "big"}), succeeds());
  const Json physics = json({"tenants"}).at(1);
  EXPECT_EQ(physics["memory_bytes"], 4_MiB);
  EXPECT_EQ(physics["block_quota_bytes"], 1_GiB);

  EXPECT_THAT(ada({"put", "big", "-"}, "data"), succeeds());
  EXPECT_THAT(ada({"grant", "big", "admin", "--read-only"}), succeeds());
  EXPECT_EQ(admin({"get", "physics/big", "-", "--size", "4"}).out, "data");
  EXPECT_THAT(admin({"put", "physics/big", "-"}, "mine"), fails(1, "reading only"));
  EXPECT_THAT(ada({"revoke", "big", "admin"}), succeeds());
  EXPECT_THAT(admin({"get", "physics/big", "-"}), fails(1, "no region"));

  user["WEFT_TOKEN"] = admin({"accounts", "token", "ada"}).out;
  EXPECT_THAT(ada({"accounts"}).out, AllOf(HasSubstr("Operator"), Not(HasSubstr("Administrator"))));
  EXPECT_THAT(admin({"accounts", "remove", "ada"}), succeeds());
  EXPECT_THAT(ada({"leases"}), fails(1, "token"));
  EXPECT_THAT(admin({"tenants", "remove", "physics"}), fails(1, "still has regions"));
  EXPECT_THAT(admin({"release", "big", "--tenant", "physics"}), succeeds());
  EXPECT_THAT(admin({"tenants", "remove", "physics"}), succeeds());
  EXPECT_THAT(admin({"tenants", "remove", "../Sessions"}), fails(1, "is not a name"));
}

TEST_F(ServiceCommands, ApplyShowsItsChangesAndIsIdempotent) {
  write_file(home / "manifest.json", std::string("\xEF\xBB\xBF") + manifest + "\r\n");
  EXPECT_EQ(json({"apply", home / "manifest.json", "--dry-run"}).at(0)["change"], "create");
  EXPECT_TRUE(json({"leases"}).empty());
  EXPECT_EQ(json({"apply", home / "manifest.json"}).at(1)["size_bytes"], 4_MiB);
  EXPECT_EQ(json({"apply", "-"}, manifest).at(0)["change"], "none");
  EXPECT_EQ(json({"leases"}).size(), 2U);

  Json larger = Json::parse(manifest);
  larger["Stanzas"] = {control::region_stanza("small", "1M"), control::region_stanza("huge", "1T")};
  EXPECT_THAT(admin({"apply", "-"}, larger.dump()), fails(1, "huge", "pool0 has", "nothing has changed"));
  EXPECT_THAT(admin({"apply", "-"}, "Stanzas:"), fails(1, "no manifest"));
  EXPECT_EQ(json({"leases"}).size(), 2U);
}

TEST_F(ServiceCommands, ApplyKeepsToTheRequestTypeOfItsFile) {
  Json request = {{"RequestType", "Preview"}, {"Manifest", Json::parse(manifest)}};
  EXPECT_THAT(admin({"apply", "-"}, request.dump()).err, HasSubstr("nothing has changed"));
  request["RequestType"] = "PreviewReserve";
  const std::string told = admin({"apply", "-"}, request.dump()).err;
  EXPECT_TRUE(json({"leases"}).empty());
  EXPECT_THAT(admin({"apply", "-"}, Json({{"ReservationId", told.substr(told.rfind(' ') + 1, 16)}}).dump()),
              succeeds());
  EXPECT_EQ(json({"leases"}).size(), 2U);
}

TEST_F(ServiceCommands, ARevocationSaysIfItsAgentHasNotHeardOfIt) {
  enrol_ada();
  admin({"acquire", "--size", "1M", "--name", "table"});
  fabric.agent().kill();
  EXPECT_TRUE(eventually([&] {
    return admin({"revoke", "table", "physics"}).err.find("keep their rights") != std::string::npos;
  }));
}

TEST_F(ServiceCommands, ExplainGivesEachPoolsVerdictUnderEachPolicy) {
  fabric.add_agent({.memory = "16M"});
  fabric.add_agent({.memory = "4M"});
  const auto chosen = [&](const char* policy) {
    return json({"explain", "--size", "8M", "--policy", policy}).at(0)["pool"];
  };
  EXPECT_EQ(chosen("best-fit"), "pool1");
  EXPECT_EQ(chosen("Spread"), "pool0");
  EXPECT_THAT(admin({"explain", "--size", "8M"}).out,
              AllOf(HasSubstr("chosen"), HasSubstr("pool2 has 4 MiB free")));
  EXPECT_THAT(admin({"explain", "--policy", "spread"}), fails(2, "--size"));
}

TEST_F(ServiceCommands, AnAgentIsAddedShownInTheTreeAndRemoved) {
  const control::Vendor vendor(control::small_fabric());
  EXPECT_THAT(admin({"agents", "add", vendor.url()}).out, HasSubstr("Box.1,S"));
  EXPECT_EQ(json({"agents"}).size(), 2U);
  EXPECT_THAT(admin({"tree"}).out, AllOf(HasSubstr("─ pool0  MemoryDomain"), HasSubstr("─ G1  Endpoint")));
  EXPECT_THAT(admin({"tree", "/redfish/v1/Fabrics/", "--depth", "1"}).out,
              AllOf(HasSubstr("X  Fabric"), Not(HasSubstr("Endpoints"))));
  EXPECT_THAT(admin({"agents", "remove", vendor.url()}), succeeds());
  EXPECT_THAT(admin({"tree", "Fabrics/X"}), fails(1, "nothing at"));
}

TEST_F(ServiceCommands, EventsAreFollowedAcrossARestart) {
  admin({"acquire", "--size", "1M", "--name", "before"});
  EXPECT_THAT(admin({"events"}).out, HasSubstr("LeaseGranted  A lease in the pool pool0"));
  Process follower(weft_command({"events", "--follow", "--json"}, fabric.environment()));
  const auto read_until = [&](const char* key) {
    while (!Json::parse(follower.read_line()).at("MessageId").get<std::string>().ends_with(key)) {
    }
  };
  read_until("LeaseEnded");
  fabric.service().restart();
  read_until("EventBufferExceeded");
  admin({"release", "before"});
  read_until("ResourceRemoved");
  EXPECT_TRUE(follower.running());
}

TEST_F(ServiceCommands, TopShowsPoolsLeasesAndTraffic) {
  admin({"acquire", "--size", "16M", "--name", "table"});
  Environment remote = fabric.environment();
  remote["WEFT_TRANSPORT"] = "fabric";
  EXPECT_THAT(run(weft_command({"put", "table", "-"}, remote), std::string(1_MiB, 'x')), succeeds());
  const Json view = json({"top"});
  EXPECT_EQ(view["pools"].at(0)["used_percent"], 25);
  EXPECT_EQ(view["regions"].at(0)["name"], "table");
  EXPECT_GE(view["tenants"].at(0)["traffic_bytes"], 1_MiB);
  EXPECT_THAT(admin({"top", "-n", "2", "--interval", "100ms"}).out, HasSubstr("[#####               ]  25%"));
}

}  // namespace
}  // namespace weft::test
