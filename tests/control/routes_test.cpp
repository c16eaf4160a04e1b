// Every route, tried with no login, with each role, and from another tenant.
#include "base/text.hpp"
#include "tests/control/vendor.hpp"

namespace weft::control {
namespace {

/// A row has a letter for each caller: `y` if it is served, or else the last digit of 401, 403 or 404. The
/// callers are nobody; the site's Administrator, Operator, ReadOnly and Agent; the Administrator, Operator
/// and ReadOnly of the tenant that owns the thing; and another tenant's Administrator.
constexpr const char* open_to_all = "y yyyy yyy y";
constexpr const char* any_login = "1 yyyy yyy y";
constexpr const char* operators = "1 yy33 yy3 y";
constexpr const char* administrators = "1 y333 y33 y";
constexpr const char* site_operators = "1 yy33 333 3";
constexpr const char* site_administrators = "1 y333 333 3";
constexpr const char* agents = "1 y33y 333 3";
constexpr const char* owning_tenant = "1 y444 yyy 4";
constexpr const char* owning_operators = "1 y444 yy3 4";
constexpr const char* owning_account = "1 y444 yy4 4";

constexpr const char* job_token = "the-token-of-a-job";

struct Row {
  std::string route;  ///< as the service lists it, without /redfish/v1/
  const char* served;
  std::string path{};  ///< if the route is a pattern
};

class Routes : public testing::Test {
 protected:
  /// None of these changes anything: a write that is let in fails on its ETag or its body.
  static char outcome(const Web& caller, const std::string& method, const std::string& path) {
    const Said said = caller.call({.method = method,
                                   .path = path,
                                   .body = method == "POST" ? "{" : "",
                                   .headers = {"If-Match: \"stale\""}});
    if (said.status == 401 || said.status == 403 || said.status == 404)
      return static_cast<char>('0' + said.status % 10);
    // What is not the caller's is not there, and so has no methods.
    if (said.status == 405) return '4';
    return said.ok() || said.status == (method == "POST" ? 400 : 412) ? 'y' : '?';
  }

  std::vector<Row> table();

  LocalService service{sunfish_config()};
  Web admin{service.client_config()};
  LocalAgent agent{service.client_config(), {{"pool", 64_MiB}}};
  LocalAgent disks{service.client_config(), {{.name = "disks", .size_bytes = 64_MiB, .block = true}}};
  Vendor vendor{small_fabric()};
  Web manager = admin.as("manager", "own", "Administrator");
  Web owner = admin.as("owner", "own");
  std::unique_ptr<Client> client = owner.client();
};

/// Those that need nothing to be made first.
void add_common_rows(std::vector<Row>& rows) {
  for (const std::string path : {"Chassis/Box", "Fabrics/X", "Storage/S", "Systems/A"}) {
    rows.push_back({"GET " + uri::parent(path) + "/**", any_login, uri::child(uri::root, path)});
    rows.push_back({"PATCH " + uri::parent(path) + "/**", site_operators, uri::child(uri::root, path)});
  }
  for (const char* name : {"Acquire", "Attach", "ConfirmCleared", "Describe", "Renew", "Grant", "Revoke"})
    rows.push_back({"POST " + uri::action("CompositionService", name), operators});
  for (const char* name : {"Drain", "DrainStatus"})
    rows.push_back({"POST " + uri::action("CompositionService", name), site_administrators});
  for (const char* name : {"Explain", "Find", "FindStripes", "ListPools", "ListChunks"})
    rows.push_back({"POST " + uri::action("CompositionService", name), any_login});
  // These are the same for all, or list only what the caller may see.
  for (const std::string& path : base::words_of(R"(
         AccountService AccountService/Accounts AccountService/Roles AggregationService AggregationService/AggregationSources
         AggregationService/ConnectionMethods Chassis CompositionService CompositionService/ActivePool CompositionService/FreePool
         CompositionService/CompositionReservations CompositionService/ResourceBlocks EventService EventService/Subscriptions Fabrics
         Managers Managers/weftd Managers/weftd/LogServices Managers/weftd/LogServices/Audit Managers/weftd/LogServices/Audit/Entries
         Oem/Weft/Tenants Registries Registries/Weft Registries/Weft/Weft.1.0.0.json SessionService SessionService/Sessions Storage Systems
         TaskService TaskService/Tasks TelemetryService TelemetryService/MetricDefinitions TelemetryService/MetricReportDefinitions
         TelemetryService/MetricReports)")) {
    rows.push_back({"GET " + path, any_login});
  }
}

std::vector<Row> Routes::table() {
  vendor.join(admin);
  const std::string lease =
      client->acquire({.size_bytes = 1, .pool = "pool", .name = "memory", .keep = true}).id.value;
  client->acquire({.size_bytes = 1, .pool = "disks", .name = "disk", .block = true});
  const std::string chunk = owner.act("Find", {{"Name", "memory"}}).at("/@odata.id");
  const std::string volume = owner.act("Find", {{"Name", "disk"}}).at("/@odata.id");
  const std::string system = manager.compose("Apply", {system_stanza("node", {"Systems.A"})})
                                 .at("/Manifest/Stanzas/0/Response/@odata.id");
  const std::string job = owner.compose("Apply", {job_stanza("job", job_token, {{"MemoryBytes", 1}})})
                              .at("/Manifest/Stanzas/0/Response/@odata.id");
  manager.compose("PreviewReserve", {region_stanza("later", "1M")});
  const std::string reservation =
      manager.members("/redfish/v1/CompositionService/CompositionReservations").at(0);
  const std::string subscription =
      owner.create("/redfish/v1/EventService/Subscriptions",
                   {{"Destination", vendor.url()}, {"MessageIds", Json::array({"No.Such"})}});
  const std::string account = uri::child(uri::accounts, "owner");
  owner.send("PATCH", account, {{"Password", "a good password"}});
  const std::string session =
      owner.create(uri::sessions, {{"UserName", "owner"}, {"Password", "a good password"}});
  const Said task =
      owner.call({.method = "POST",
                  .path = system + "/Actions/ComputerSystem.RemoveResourceBlock",
                  .body = to_text({{"ResourceBlock", link_to(uri::child(uri::blocks, "Systems.B"))}}),
                  .headers = {"Prefer: respond-async"}});
  const std::string entry = owner.members("/redfish/v1/Managers/weftd/LogServices/Audit/Entries").at(0);
  const std::string tenant = uri::child(uri::tenants, "own");

  std::vector<Row> rows{
      {"GET /redfish", open_to_all},
      {"GET /redfish/v1", open_to_all},
      {"GET odata", open_to_all},
      {"GET $metadata", open_to_all},
      {"GET Schemas/Weft_v1.xml", open_to_all},
      {"POST SessionService/Sessions", open_to_all},
      {"GET /metrics", any_login},
      {"GET EventService/SSE", any_login, "/redfish/v1/EventService/SSE?recent"},
      {"POST /EventListener", agents},
      {"PATCH SessionService", site_administrators},
      {"GET SessionService/Sessions/*", owning_account, session},
      {"DELETE SessionService/Sessions/*", owning_account, session},
      {"GET AccountService/Roles/*", any_login, "/redfish/v1/AccountService/Roles/Operator"},
      {"POST AccountService/Accounts", administrators},
      {"GET AccountService/Accounts/*", owning_account, account},
      {"PATCH AccountService/Accounts/*", owning_account, account},
      {"DELETE AccountService/Accounts/*", "1 y333 y33 4", account},
      {"POST AccountService/Accounts/*/Actions/Oem/Weft.IssueToken", owning_account,
       uri::action(account, "IssueToken")},
      {"POST Oem/Weft/Tenants", site_administrators},
      {"GET Oem/Weft/Tenants/*", owning_tenant, tenant},
      {"PATCH Oem/Weft/Tenants/*", site_administrators, tenant},
      {"DELETE Oem/Weft/Tenants/*", site_administrators, tenant},
      {"GET TaskService/Tasks/*", owning_account, task.at("/@odata.id")},
      {"GET TaskService/TaskMonitors/*", owning_account, task.location},
      {"GET Managers/weftd/LogServices/Audit/Entries/*", owning_tenant, entry},
      {"PATCH EventService", site_administrators},
      {"POST EventService/Actions/EventService.SubmitTestEvent", administrators},
      {"POST EventService/Subscriptions", operators},
      {"GET EventService/Subscriptions/*", owning_account, subscription},
      {"PATCH EventService/Subscriptions/*", owning_account, subscription},
      {"DELETE EventService/Subscriptions/*", owning_account, subscription},
      {"POST EventService/Subscriptions/*/Actions/EventDestination.ResumeSubscription", owning_account,
       subscription + "/Actions/EventDestination.ResumeSubscription"},
      {"GET TelemetryService/MetricDefinitions/*", any_login,
       "/redfish/v1/TelemetryService/MetricDefinitions/weft_tenant_leases"},
      {"GET TelemetryService/MetricReportDefinitions/*", any_login,
       "/redfish/v1/TelemetryService/MetricReportDefinitions/Pools"},
      {"GET TelemetryService/MetricReports/*", any_login, uri::child(uri::reports, "Pools")},
      {"POST AggregationService/AggregationSources", site_administrators},
      {"GET AggregationService/AggregationSources/*", any_login, vendor.source()},
      {"PATCH AggregationService/AggregationSources/*", site_administrators, vendor.source()},
      {"DELETE AggregationService/AggregationSources/*", agents, vendor.source()},
      {"GET AggregationService/ConnectionMethods/*", any_login, uri::child(uri::methods, "vendor")},
      {"POST CompositionService/Actions/CompositionService.Compose", operators},
      {"POST Systems/*/Actions/Oem/Weft.RenewJob", owning_operators, uri::action(job, "RenewJob")},
      {"GET CompositionService/ResourceBlocks/*", any_login, uri::child(uri::blocks, "Pools.pool")},
      {"GET CompositionService/ResourceBlocks/*", owning_tenant,
       uri::child(uri::blocks, "Regions." + uri::last_segment(chunk))},
      {"GET CompositionService/CompositionReservations/*", owning_tenant, reservation},
      {"DELETE CompositionService/CompositionReservations/*", "1 y333 y33 4", reservation},
      {"GET Systems/*", owning_tenant, system},
      {"DELETE Systems/*", owning_operators, system},
      {"POST Systems/*/Actions/ComputerSystem.AddResourceBlock", owning_operators,
       system + "/Actions/ComputerSystem.AddResourceBlock"},
      {"POST Systems/*/Actions/ComputerSystem.RemoveResourceBlock", owning_operators,
       system + "/Actions/ComputerSystem.RemoveResourceBlock"},
      {"GET Fabrics/**", owning_tenant, lease},
      {"DELETE Fabrics/**", owning_operators, lease},
      {"GET Chassis/**", owning_tenant, chunk},
      {"DELETE Chassis/**", owning_operators, chunk},
      {"GET Storage/**", owning_tenant, volume},
      {"DELETE Storage/**", owning_operators, volume},
      {"POST Chassis/**", site_operators, "/redfish/v1/Chassis/Box/MemoryDomains/1/MemoryChunks"},
      {"POST Fabrics/**", site_operators, "/redfish/v1/Fabrics/X/Zones"},
      {"POST Storage/**", site_operators, "/redfish/v1/Storage/S/Volumes"},
      {"POST Systems/**", site_operators, "/redfish/v1/Systems/A/Actions/ComputerSystem.Reset"},
      {"DELETE Fabrics/**", site_operators, "/redfish/v1/Fabrics/X/Switches/1"},
      {"DELETE Systems/**", "1 4444 444 4", "/redfish/v1/Systems/A"},
  };
  add_common_rows(rows);
  return rows;
}

TEST_F(Routes, EachServesOnlyThoseThatItShould) {
  base::Config nobody = admin.config();
  nobody.token.clear();
  const std::vector callers{Web(nobody),
                            admin,
                            admin.as("operator", "admin"),
                            admin.as("reader", "admin", "ReadOnly"),
                            admin.as("agent", "admin", "Agent"),
                            manager,
                            owner,
                            admin.as("guest", "own", "ReadOnly"),
                            admin.as("stranger", "other", "Administrator")};
  const std::vector<std::string> listed = service.routes();
  std::set<std::string> untried(listed.begin(), listed.end());
  for (const Row& row : table()) {
    const std::string method = row.route.substr(0, row.route.find(' '));
    std::string pattern = row.route.substr(method.size() + 1);
    if (!pattern.starts_with('/')) pattern = uri::child(uri::root, pattern);
    untried.erase(fmt::format("{} {}", method, pattern));

    std::string expected = row.served;
    std::erase(expected, ' ');
    // A listed address needs no login there, which Aggregation's tests cover.
    if (pattern == uri::event_listener) expected.front() = 'y';
    std::string found;
    for (const Web& caller : callers) found += outcome(caller, method, row.path.empty() ? pattern : row.path);
    EXPECT_EQ(found, expected) << row.route << ' ' << row.path;
  }
  EXPECT_THAT(untried, testing::IsEmpty());
}

TEST_F(Routes, AJobsTokenIsServedByThoseThatItsRegionsNeed) {
  std::set<std::string> served;
  for (const Row& row : table()) {
    const std::string method = row.route.substr(0, row.route.find(' '));
    const std::string pattern = row.route.substr(method.size() + 1);
    const std::string path = !row.path.empty()          ? row.path
                             : pattern.starts_with('/') ? pattern
                                                        : uri::child(uri::root, pattern);
    if (row.served != open_to_all && outcome(admin.with_token(job_token), method, path) == 'y')
      served.insert(uri::last_segment(row.route));
  }
  EXPECT_THAT(served,
              testing::UnorderedElementsAre("GET CompositionService", "Weft.Attach", "Weft.ConfirmCleared",
                                            "Weft.Describe", "Weft.FindStripes", "Weft.ListChunks",
                                            "Weft.ListPools", "Weft.Renew", "Weft.RenewJob"));
}

TEST_F(Routes, NothingThatAnotherTenantCanReachNamesWhatIsOurs) {
  std::vector<std::string> secrets{"later", "\"node\"", "\"owner\"", "\"own\""};
  for (const Row& row : table()) {
    if (row.served[0] == '1' && std::string_view(row.served).ends_with("y 4")) secrets.push_back(row.path);
  }
  const Web stranger = admin.as("stranger", "other", "Administrator");
  std::string seen = stranger.act("ListChunks", {}).body + stranger.act("ListPools", {}).body +
                     stranger.get("/metrics").body + stranger.get("/redfish/v1/EventService/SSE?recent").body;
  std::vector<std::string> paths{uri::root};
  const std::function<void(const Json&)> follow = [&](const Json& value) {
    if (!value.is_structured()) return;
    if (value.contains("@odata.id") &&
        std::find(paths.begin(), paths.end(), value["@odata.id"]) == paths.end())
      paths.push_back(value["@odata.id"]);
    for (const Json& part : value) follow(part);
  };
  for (std::size_t next = 0; next < paths.size(); ++next) {
    const Said said = stranger.get(paths[next]);
    EXPECT_EQ(said.status, 200) << paths[next];
    seen += said.body;
    follow(said.json);
  }
  EXPECT_GT(paths.size(), 80U);
  for (const std::string& secret : secrets) EXPECT_EQ(seen.find(secret), std::string::npos) << secret;
}

}  // namespace
}  // namespace weft::control
