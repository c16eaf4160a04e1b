// A busy service, as the schemas and other people's Redfish clients see it.
#include <list>

#include "control/redfish/resources.hpp"
#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

using testing::HasSubstr;

constexpr const char* password = "a good password";

test::Result run_python(const std::string& script, std::vector<std::string> arguments,
                        const test::Environment& environment = {}) {
  arguments.insert(arguments.begin(),
                   {"/usr/bin/python3", "-B", test::source_path("tests/system/control/" + script)});
  return test::run({arguments, environment}, {}, 4 * test::patience);
}

class BusyService : public testing::Test {
 protected:
  BusyService() {
    fabric.add_agent();
    fabric.add_agent({.memory = "", .config = "[[pool]]\nname = 'disks'\nkind = 'block'\nsize = '1M'"});
    vendor.join(admin);
    admin.as("sky", "blue");
    admin.create(uri::accounts, {{"UserName", "ada"}, {"Password", password}, {"RoleId", "Administrator"}});
    admin.create("/redfish/v1/EventService/Subscriptions",
                 {{"Destination", vendor.url()}, {"MessageIds", Json::array({"No.Such"})}});
    for (const char* pool : {"pool0", "disks", "Box.1", "S"})
      client->acquire({.size_bytes = 1,
                       .pool = pool,
                       .name = pool,
                       .keep = true,
                       .block = pool == std::string("disks") || *pool == 'S'});
    admin.act("Grant", {{"Name", "pool0"}, {"Tenant", "blue"}});
    const Json request = {{"RequestFormat", "Manifest"},
                          {"RequestType", "Apply"},
                          {"Manifest",
                           {{"Stanzas",
                             {region_stanza("table", "1M"),
                              system_stanza("node", {"Systems.A", "Chassis.Box.Processors.G1"})}}}}};
    EXPECT_TRUE(admin
                    .get(admin
                             .call({.method = "POST",
                                    .path = uri::compose,
                                    .body = to_text(request),
                                    .headers = {"Prefer: respond-async"}})
                             .location)
                    .ok());
    EXPECT_TRUE(
        admin.compose("PreviewReserve", {region_stanza("later", "1M"), system_stanza("next", {"Systems.B"})})
            .ok());
  }

  test::Fabric fabric{patient()};
  Web admin{config_for(fabric, "A")};
  Vendor vendor{small_fabric()};
  std::unique_ptr<Client> client = admin.client();
};

TEST_F(BusyService, EveryResourceIsValidAndNoLinkIsDead) {
  if (reference_data().empty()) GTEST_SKIP() << "the Redfish schemas are not in ../shared/redfish";
  std::list<Vendor> others;
  for (const char* name :
       {"sunfish-cxl-fabric-agent", "sunfish-cxl-appliance-agent", "swordfish-nvmeof-agent"})
    others.emplace_back(mockup(name), Vendor::Habits::stock, name).join(admin);
  for (const char* name : {"dmtf-public-cxl", "dmtf-public-compose-action"})
    admin.create(uri::sources, {{"HostName", others.emplace_back(mockup(name)).url()}});
  admin.create(uri::sessions, {{"UserName", "ada"}, {"Password", password}});
  others.front().set_silent(true);
  EXPECT_TRUE(
      eventually([&] { return admin.get(others.front().source()).at("/Status/Health") == "Critical"; }));

  const test::Result result =
      run_python("validate_tree.py", {reference_data() + "/json-schema"}, fabric.environment());
  EXPECT_EQ(result.status, 0) << result.err;
  for (const char* type : {"ServiceRoot",
                           "AggregationSource",
                           "ConnectionMethod",
                           "Fabric",
                           "Endpoint",
                           "Chassis",
                           "MemoryDomain",
                           "MemoryChunks",
                           "Connection",
                           "Storage",
                           "StoragePool",
                           "Volume",
                           "Port",
                           "ComputerSystem",
                           "ResourceBlock",
                           "CompositionReservation",
                           "Session",
                           "ManagerAccount",
                           "Role",
                           "Task",
                           "EventDestination",
                           "Event",
                           "MetricReport",
                           "MessageRegistry"}) {
    EXPECT_NE(('\n' + result.out).find(fmt::format("\n{}\n", type)), std::string::npos) << type;
  }
}

TEST(Shapes, LetNothingInvalidThrough) {
  if (reference_data().empty()) GTEST_SKIP() << "the Redfish schemas are not in ../shared/redfish";
  const test::Result result = run_python(
      "validate_shapes.py",
      {test::source_path("control/service/foreign/shapes.json"), reference_data() + "/json-schema"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, HasSubstr("Zone.v1_6_3\n"));
}

TEST_F(BusyService, RedfishtoolLogsInAndBrowses) {
  for (const char* login : {"Basic", "Session"}) {
    const auto tool = [&](const std::vector<std::string>& words) {
      std::vector<std::string> command{
          "redfishtool", "-r",    fabric.url().substr(8), "-S", "Always", "-A", login, "-u", "ada",
          "-p",          password};
      command.insert(command.end(), words.begin(), words.end());
      const test::Result result = test::run({command, {{"no_proxy", "127.0.0.1"}}});
      EXPECT_EQ(result.status, 0) << words.front() << result.err;
      return result.out;
    };
    EXPECT_THAT(tool({"Systems", "list"}), HasSubstr("composed-"));
    EXPECT_THAT(tool({"Chassis", "-I", "Box", "get"}), HasSubstr("Enclosure"));
    EXPECT_THAT(tool({"Managers", "-I", "weftd", "Logs", "list"}), HasSubstr("Audit"));
    EXPECT_THAT(tool({"AccountService", "adduser", login, password, "ReadOnly"}), HasSubstr("ReadOnly"));
    EXPECT_THAT(tool({"AccountService", "useradmin", login, "setRoleId", "Operator"}), HasSubstr("Operator"));
  }
  EXPECT_THAT(admin.members(uri::sessions), testing::IsEmpty());
}

TEST_F(BusyService, SushyLogsInAndBrowses) {
  test::Environment environment = fabric.environment();
  environment.insert({{"no_proxy", "127.0.0.1"}, {"REQUESTS_CA_BUNDLE", fabric.ca_file()}});
  const test::Result result = run_python("browse_with_sushy.py", {"ada", password}, environment);
  EXPECT_EQ(result.status, 0) << result.err;
  for (const char* line : {"system node\n", "chassis Box\n", "manager weftd\n", "block pool0\n",
                           "session Session\n", "endpoint G1\n"})
    EXPECT_THAT(result.out, HasSubstr(line));
  EXPECT_THAT(admin.members(uri::sessions), testing::IsEmpty());
}

}  // namespace
}  // namespace weft::control
