// Requests to the service, through its router, and the resources of another vendor's agent. Each piece is
//
//     CALLER METHOD TARGET
//     Header: value
//
//     body
//
// The caller `vendor` instead merges the body into what that agent serves at the target, and says so.
#include "base/log.hpp"
#include "base/text.hpp"
#include "control/redfish/protocol.hpp"
#include "tests/fuzz/support/site.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

using namespace control;

constexpr std::size_t max_requests = 8;
/// What refusals leave behind, such as the audit log, is cleared by a new site after so many inputs.
constexpr std::size_t inputs_of_a_site = 512;

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view front = text.substr(0, text.find(end));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

/// Nothing unless Beast, which reads the HTTP, would let it through.
std::optional<Request> request_in(std::string_view text) {
  const auto is_printable = [](std::string_view part) { return base::printable(part) == part; };
  std::string_view line = take_until(text, '\n');
  if (!is_printable(line)) return std::nullopt;
  Request request{.method = std::string(take_until(line, ' ')), .target = std::string(take_until(line, ' '))};
  while (!(line = take_until(text, '\n')).empty()) {
    if (!is_printable(line)) return std::nullopt;
    const std::string name = lower_case(take_until(line, ':'));
    request.headers.emplace(name, base::trimmed(line));
  }
  request.body = text;
  return request;
}

void check_response(const Response& response, std::string_view input) {
  require(response.status >= 200 && response.status < 600 && response.status != 500,
          "no request makes the service fail", response.body);
  for (const auto& [name, value] : response.headers)
    require(base::printable(value) == value, "no value adds a header to a response", value);
  require(response.body.find(Site::admin_token) == std::string::npos ||
              input.find(Site::admin_token) != std::string_view::npos,
          "the administrator's token stays secret");
  if (response.body.empty() || response.headers.contains("Content-Type")) return;
  require(Json::accept(response.body), "a body is JSON", response.body);
  require(response.status < 400 || response.body.starts_with(R"({"error":)"), "a refusal says why",
          response.body);
}

Request news_from_vendor(Site& site, const Request& request) {
  const Json record = {{"MessageId", "ResourceEvent.1.4.Resource" + request.method},
                       {"OriginOfCondition", link_to(request.target)}};
  const Json event = {{"Context", uri::last_segment(site.vendor().source())},
                      {"Events", Json::array({record})}};
  site.vendor().put(request.target, parse_object(request.body));
  return {"POST", uri::event_listener, {}, to_text(event)};
}

struct Effect {
  bool served = true;
  bool lasting = false;  ///< beside the store, on the vendor or the count of failed logins
};

Effect send(Site& site, std::string_view piece, std::string_view input) {
  const std::string caller(take_until(piece, ' '));
  std::optional<Request> request = request_in(piece);
  if (!request) return {false};
  const bool is_vendor = caller == "vendor";
  if (is_vendor && (!request->target.starts_with("/redfish/v1/") || request->target == uri::subscription ||
                    !accepts([&] { request = news_from_vendor(site, *request); })))
    return {false};

  const std::string path = path_of(*request);
  const bool logs_in = request->headers.contains("authorization") || path.starts_with(uri::sessions);
  const std::size_t changes = site.changes();
  const std::optional<Response> response = site.ask(caller, *request);
  if (!response) return {false, true};
  check_response(*response, input);
  const bool served = response->status < 400;
  if (!served) base::log(base::LogLevel::debug, "{}", response->body);
  const bool reads = request->method == "GET" || request->method == "HEAD";
  require(!reads || site.changes() == changes || logs_in, "reading changes nothing");
  require(caller != "reader" || site.changes() == changes || logs_in || path.starts_with(uri::accounts),
          "a ReadOnly account changes nothing but itself");
  return {served, is_vendor || logs_in || (served && !reads)};
}

/// A GET of everything that links lead to.
void add_resources(Site& site, std::vector<std::string>& all) {
  std::vector<std::string> paths{uri::root};
  std::set<std::string> types;
  const std::function<void(const Json&)> follow = [&](const Json& value) {
    if (!value.is_structured()) return;
    if (value.contains("@odata.id") && std::ranges::count(paths, value["@odata.id"].get<std::string>()) == 0)
      paths.push_back(value["@odata.id"]);
    for (const Json& part : value) follow(part);
  };
  for (std::size_t next = 0; next < paths.size(); ++next) {
    const Response response = site.ask("admin", {"GET", paths[next]}).value();
    const Json body = Json::parse(response.body);
    if (response.status == 200 && types.insert(body.value("@odata.type", "")).second)
      all.push_back("admin GET " + paths[next]);
    follow(body);
  }
}

std::string post(const char* caller, const std::string& path, std::string_view body) {
  return fmt::format("{} POST {}\nContent-Type: application/json\n\n{}", caller, path, body);
}

std::string act(const char* caller, const char* name, std::string_view body) {
  return post(caller, uri::action(uri::composition, name), body);
}

std::string compose(const char* type, const std::vector<Json>& stanzas) {
  return post(
      "admin", uri::compose,
      to_text({{"RequestFormat", "Manifest"}, {"RequestType", type}, {"Manifest", {{"Stanzas", stanzas}}}}));
}

void add_leases(Site& site, std::vector<std::string>& all) {
  const Response attached =
      site.ask("owner",
               {"POST",
                uri::action(uri::composition, "Acquire"),
                {},
                R"({"RequestId":"first","SizeBytes":4096,"Name":"region","Pool":"dram","Keep":true})"})
          .value();
  const std::string lease = attached.headers.at("Location");
  const std::string id = uri::last_segment(lease);
  all.insert(
      all.end(),
      {act("owner", "Acquire",
           R"({"RequestId":"r","Holder":"h","SizeBytes":1,"Tier":"any","Policy":"pack","HostNodes":[0],"Copies":1})"),
       act("owner", "Acquire",
           R"({"RequestId":"r","SizeBytes":1048576,"Block":true,"Pool":"disks","Name":"v"})"),
       act("owner", "Attach", R"({"RequestId":"r","Name":"region","ReadOnly":true,"Stays":true})"),
       act("owner", "Describe", fmt::format(R"({{"Connection":"{}"}})", id)),
       act("owner", "Renew", fmt::format(R"({{"Connections":["{}","x"],"TrafficBytes":1}})", id)),
       joined({act("owner", "Grant", R"({"Name":"region","Tenant":"admin","ReadOnly":true})"),
               act("owner", "Revoke", R"({"Name":"region","Tenant":"admin"})")}),
       act("reader", "Explain",
           R"({"SizeBytes":4096,"Mappable":true,"Node":0,"Persistent":false,"Initiators":[]})"),
       act("reader", "Find", R"({"Name":"region","Tenant":"own"})"),
       act("reader", "ListPools", R"({"After":"a"})"), act("reader", "ListChunks", "{}"),
       joined(
           {act("admin", "Drain", R"({"Pool":"dram"})"), act("admin", "DrainStatus", R"({"Pool":"dram"})")}),
       "owner DELETE " + lease});
}

void add_composition(std::vector<std::string>& all) {
  const Json wishes = Json::parse(
      R"({"Name":"n","Processors":{"Members":[{"ProcessorType":"GPU"}]},"Memory":{"Members":[{"CapacityMiB":4}]}})");
  all.insert(
      all.end(),
      {compose("Preview",
               {region_stanza("a", "1M", {{"Kind", "block"}}), stanza("ComposeSystem", "n", wishes)}),
       compose("PreviewReserve",
               {region_stanza("a", "1M", {{"Grants", Json::parse(R"([{"Tenant":"own"}])")}})}),
       compose("Apply", {job_stanza("job", "token", {{"MemoryBytes", 4096}, {"ScratchBytes", 1 << 20}})}),
       joined({compose("Apply", {system_stanza("node", {"Systems.A"})}),
               compose("Apply", {stanza("DecomposeSystem", "node", {{"Name", "node"}})})}),
       post("admin", "/redfish/v1/Fabrics/X/Zones", R"({"Id":"z","Name":"z","ZoneType":"ZoneOfEndpoints"})"),
       post("admin", "/redfish/v1/Systems/A/Actions/ComputerSystem.Reset", R"({"ResetType":"On"})"),
       "admin PATCH /redfish/v1/Chassis/Box\n\n{\"AssetTag\":\"a\"}"});
}

void add_administration(Site& site, std::vector<std::string>& all) {
  const std::string events = "/redfish/v1/EventService";
  all.insert(
      all.end(),
      {joined({post("admin", uri::accounts,
                    R"({"UserName":"u","Password":"password","RoleId":"Operator","Enabled":true})"),
               post("nobody", uri::sessions, R"({"UserName":"u","Password":"password"})"),
               "nobody GET /redfish/v1/Chassis\nAuthorization: Basic dTpwYXNzd29yZA=="}),
       "owner PATCH /redfish/v1/AccountService/Accounts/owner\nIf-Match: *\n\n{\"Password\":\"another one\"}",
       "admin DELETE /redfish/v1/AccountService/Accounts/reader",
       joined({post("admin", uri::tenants, R"({"Id":"t","Quota":{"MemoryBytes":1}})"),
               "admin PATCH /redfish/v1/Oem/Weft/Tenants/t\n\n{\"Quota\":{\"BlockBytes\":null}}",
               "admin DELETE /redfish/v1/Oem/Weft/Tenants/t"}),
       "admin PATCH /redfish/v1/SessionService\n\n{\"SessionTimeout\":60}",
       "admin PATCH " + events + "\n\n{\"DeliveryRetryAttempts\":1,\"DeliveryRetryIntervalSeconds\":1}",
       joined(
           {post(
                "admin", events + "/Subscriptions",
                R"({"Destination":"http://127.0.0.1:9/e","Context":"c","Protocol":"Redfish","Severities":["OK"],)"
                R"("RegistryPrefixes":["Weft"],"OriginResources":[{"@odata.id":"/redfish/v1/Chassis"}]})"),
            post("admin", events + "/Actions/EventService.SubmitTestEvent",
                 R"({"MessageId":"Test.1.0.Hello"})")}),
       "owner GET " + events +
           "/SSE?recent&$filter=RegistryPrefix%20eq%20Weft%20and%20ResourceType%20eq%20'Volume'\nLast-Event-"
           "ID: 1",
       "admin PATCH " + site.vendor().source() + "\n\n{\"UserName\":\"u\"}",
       joined({"admin DELETE " + site.vendor().source(),
               post("admin", uri::sources, fmt::format(R"({{"HostName":"{}"}})", site.vendor().url()))})});
}

}  // namespace

bool run(std::string_view input) {
  static std::unique_ptr<Site> site;
  static std::size_t inputs = 0;
  if (!site) site = std::make_unique<Site>();
  seek_randomness(std::uint64_t{1} << 32);

  const std::size_t changes = site->changes();
  Effect all;
  const std::vector<std::string_view> pieces = pieces_of(input);
  for (const std::string_view piece : std::span(pieces).first(std::min(pieces.size(), max_requests))) {
    const Effect effect = send(*site, piece, input);
    all = {all.served && effect.served, all.lasting || effect.lasting};
  }
  if (all.lasting || site->changes() != changes || ++inputs % inputs_of_a_site == 0) {
    site->check_restart();
    site.reset();
  }
  return all.served;
}

std::vector<std::string> seeds() {
  std::vector<std::string> all{
      "nobody GET /redfish/v1/$metadata\nAccept: application/xml",
      "nobody HEAD //redfish/v%31/\nOData-Version: 4.0\nIf-None-Match: W/\"a\", \"b\"",
      fmt::format("nobody GET /metrics\nAuthorization: Bearer {}", Site::admin_token),
      "reader GET /redfish/v1/Chassis?$skip=1&$top=2&$expand=.($levels=2)&$select=Members/Status/Health,Name",
      "reader GET /redfish/v1/Fabrics/X/Switches?only"};
  Site site;
  add_resources(site, all);
  add_leases(site, all);
  add_composition(all);
  add_administration(site, all);
  for (const auto& [path, body] : small_fabric()) {
    if (path.find("/Endpoints/") == std::string::npos || path.ends_with("/S"))
      all.push_back(
          joined({fmt::format("vendor Changed {}\n\n{}", path, to_text(body)), "admin GET " + path}));
  }
  return all;
}

}  // namespace weft::fuzz
