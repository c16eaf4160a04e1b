#include "tests/formats/service_contents.hpp"

#include "tests/system/control/clients.hpp"

namespace weft::test {
namespace {

namespace uri = control::uri;
using control::Json;
using control::Web;

constexpr const char* password = "a password for fixtures";
constexpr const char* subscriptions = "/redfish/v1/EventService/Subscriptions";

Web administrator_of(const std::string& url, const Folder& state) {
  const std::string token = read_file(state / "admin.token");
  return Web({.service = url,
              .ca_file = state / "ca.pem",
              .token = token.substr(0, token.find('\n')),
              .timeout = patience});
}

control::Said required(control::Said said) {
  if (!said.ok()) throw std::runtime_error(said.body);
  return said;
}

control::Said log_in(const Web& admin) {
  return required(
      admin.with_token("").send("POST", uri::sessions, {{"UserName", "ada"}, {"Password", password}}));
}

/// What is stored, as far as a client can see it, by its URI and property.
Json shown_by(const Web& admin) {
  Json shown;
  const auto add = [&](const std::string& path, const std::vector<std::string>& properties) {
    const control::Said said = required(admin.get(path));
    for (const std::string& property : properties) shown[(path + '#').append(property)] = said.at(property);
  };
  const auto add_each = [&](const std::string& collection, const std::vector<std::string>& properties) {
    for (const std::string& member : admin.members(collection)) add(member, properties);
  };
  const auto member_with = [&](const std::string& collection, const char* property,
                               const std::string& value) {
    for (const std::string& member : admin.members(collection)) {
      if (admin.get(member).at(property) == value) return member;
    }
    throw std::runtime_error(collection + " has lost " + value);
  };
  add(uri::root, {"/UUID"});
  add("/redfish/v1/SessionService", {"/SessionTimeout"});
  add("/redfish/v1/EventService", {"/DeliveryRetryAttempts", "/DeliveryRetryIntervalSeconds"});
  add(member_with("/redfish/v1/Systems", "/Name", "node"), {"/Name", "/Links/ResourceBlocks"});
  add("/redfish/v1/Chassis/Box/Processors/G1", {"/Id", "/ProcessorType"});
  add_each(uri::accounts, {"/UserName", "/RoleId", "/Enabled", "/Oem/Weft/Tenant"});
  add_each(uri::tenants, {"/Quota"});
  add_each(uri::sessions, {"/UserName", "/CreatedTime"});
  add_each(uri::sources, {"/Id"});
  add_each("/redfish/v1/Fabrics/X/Zones", {"/Links/Endpoints"});
  add_each("/redfish/v1/Managers/weftd/LogServices/Audit/Entries", {"/MessageId", "/Created"});
  add(member_with(subscriptions, "/Context", "monitor"), {"/Context", "/RegistryPrefixes"});

  const auto client = admin.client();
  for (const control::PoolInfo& pool : client->pools())
    shown["pool " + pool.name] = {pool.size_bytes, pool.free_bytes, pool.persistent,
                                  pool.block,      pool.draining,   pool.asleep};
  for (const control::LeaseInfo& region : client->leases())
    shown["region " + region.id] = {region.name, region.tenant,  region.pool,  region.size_bytes,
                                    region.keep, region.holders, region.copies};
  return shown;
}

std::string pool_table(const std::string& name, const std::string& keys = {}) {
  return "[[pool]]\nname = '" + name + "'\nsize = '16M'\n" + keys + '\n';
}

void add_access(const Web& admin) {
  admin.create(uri::tenants, {{"Id", "physics"}, {"Quota", {{"MemoryBytes", 8_MiB}, {"BlockBytes", 4_MiB}}}});
  admin.create(uri::accounts, {{"UserName", "ada"},
                               {"Password", password},
                               {"RoleId", "Operator"},
                               {"Oem", {{"Weft", {{"Tenant", "physics"}}}}}});
  required(admin.send("PATCH", "/redfish/v1/SessionService", {{"SessionTimeout", 7200}}));
  required(admin.send("PATCH", "/redfish/v1/EventService",
                      {{"DeliveryRetryAttempts", 7}, {"DeliveryRetryIntervalSeconds", 11}}));
}

}  // namespace

void back_up_a_known_service(const Folder& folder) {
  const TemporaryDirectory disk;
  control::Vendor vendor(control::small_fabric());
  FabricOptions options = control::patient();
  options.config += "power_down_after = '1ms'\n";
  Fabric fabric(options);
  const Web admin = administrator_of(fabric.url(), fabric.state_dir());
  add_access(admin);
  const auto persistent_pool = [&](const std::string& name) -> Daemon& {
    return fabric.add_agent(
        {.memory = "", .config = pool_table(name, "persistent = true\ndirectory = '" + disk / name + "'")});
  };
  fabric.add_agent({.memory = "",
                    .config = pool_table("one") + pool_table("drained") +
                              pool_table("idle", "power_command = '/bin/true'")});
  fabric.add_agent({.memory = "", .config = pool_table("two") + pool_table("disks", "kind = 'block'")});
  persistent_pool("here");
  Daemon& away = persistent_pool("away");
  vendor.join(admin);

  const auto client = admin.client(), adas = admin.with_token(log_in(admin).token).client();
  const std::string held(client->acquire({.size_bytes = 4096, .pool = "one"}).id.key());
  client->acquire({.size_bytes = 8192, .pool = "one", .name = "mirror", .keep = true, .copies = 2});
  client->acquire({.size_bytes = 1_MiB, .name = "volume", .keep = true, .block = true});
  for (const char* pool : {"here", "away"})
    client->release(client->acquire({.size_bytes = 4096, .pool = pool, .name = pool, .persistent = true}).id);
  adas->acquire({.size_bytes = 12'288, .pool = "two", .name = "hers", .keep = true});
  required(admin.act("Grant", {{"Name", "here"}, {"Tenant", "physics"}, {"ReadOnly", true}}));
  required(
      admin.compose("Apply", {control::system_stanza("node", {"Systems.A", "Chassis.Box.Processors.G1"})}));
  required(admin.compose("PreviewReserve", {control::system_stanza("later", {"Systems.B"})}));
  EXPECT_EQ(run({{program("weft"), "drain", "drained"}, fabric.environment()}).status, 0);
  std::filesystem::copy(disk / "here", disk / "copy");
  persistent_pool("copy");
  away.process().stop();
  EXPECT_TRUE(eventually([&] { return control::pool_named(*client, "idle").asleep; }));
  admin.create(subscriptions, {{"Destination", vendor.url() + "/events"},
                               {"Protocol", "Redfish"},
                               {"Context", "monitor"},
                               {"RegistryPrefixes", {"TaskEvent"}}});

  // The tokens are those of a service that ends here.
  Json contents{{"Lease", held},
                {"Session", log_in(admin).token},
                {"Token", admin.as("robot", "physics", "ReadOnly").config().token}};
  contents["Shown"] = shown_by(admin);
  // This commits the audit entries that are still waiting.
  required(admin.send("PATCH", "/redfish/v1/SessionService", {{"SessionTimeout", 7200}}));
  write_file(folder / "contents.json", contents.dump(1));
  EXPECT_EQ(run({{program("weftd"), "--dir", fabric.state_dir(), "--backup", folder / "state"}}).status, 0);
}

void expect_known_service(const std::string& url, const Folder& state, const Folder& folder) {
  const Json contents = Json::parse(read_file(folder / "contents.json"));
  const Web admin = administrator_of(url, state);
  const Json shown = shown_by(admin);
  for (const auto& [what, value] : contents.at("Shown").items())
    EXPECT_EQ(shown.value(what, Json("missing")), value) << what;

  const Web ada = admin.with_token(contents.at("Session"));
  EXPECT_THAT(control::region_names(*ada.client()), testing::Contains("hers"));
  EXPECT_TRUE(control::refused(ada.act("Attach", {{"RequestId", "0123456789abcdef0123456789abcdef"},
                                                  {"Name", "admin/here"},
                                                  {"ReadOnly", false}}),
                               403));
  EXPECT_TRUE(admin.with_token(contents.at("Token")).get(uri::child(uri::accounts, "robot")).ok());
  EXPECT_FALSE(log_in(admin).token.empty());
  EXPECT_EQ(required(admin.act("Renew", {{"Connections", {contents.at("Lease")}}})).at("/Ended"),
            Json::array());
  EXPECT_TRUE(control::refuses([&] { admin.client()->attach("away", base::Rights::read); },
                               Errc::service_unavailable, {"away"}));
}

}  // namespace weft::test
