#include "control/service/web/root.hpp"

#include <fmt/format.h>

#include "control/service/events/messages.hpp"
#include "control/service/web/metadata.hpp"
#include "control/service/web/query.hpp"

namespace weft::control {
namespace {

constexpr Need open{no_privilege};
constexpr const char* registries = "/redfish/v1/Registries";
constexpr const char* registry_file = "/redfish/v1/Registries/Weft";
constexpr const char* registry_text = "/redfish/v1/Registries/Weft/Weft.1.0.0.json";

constexpr std::array top_level{
    "AccountService", "AggregationService", "Chassis",    "CompositionService", "EventService",
    "Fabrics",        "Managers",           "Registries", "SessionService",     "Storage",
    "Systems",        "TelemetryService"};

Json service_root(const std::string& uuid) {
  Json body = resource(uri::root, "ServiceRoot.v1_20_0", "weft");
  body.update(
      {{"Id", "RootService"},
       {"Product", "weftd"},
       {"RedfishVersion", "1.23.0"},
       {"UUID", uuid},
       {"Tasks", link_to(uri::child(uri::root, "TaskService"))},
       {"Links", {{"Sessions", link_to(uri::sessions)}, {"ManagerProvidingService", link_to(manager_path)}}},
       {"Oem", weft_oem("ServiceRoot", {{"Tenants", link_to(uri::tenants)}})}});
  for (const char* name : top_level) body[name] = link_to(uri::child(uri::root, name));
  body["ProtocolFeaturesSupported"] = {{"ExpandQuery",
                                        {{"ExpandAll", true},
                                         {"Levels", true},
                                         {"Links", true},
                                         {"NoLinks", true},
                                         {"MaxLevels", max_expand_levels}}},
                                       {"SelectQuery", true},
                                       {"TopSkipQuery", true},
                                       {"OnlyMemberQuery", true},
                                       {"FilterQuery", false},
                                       {"ExcerptQuery", false}};
  return body;
}

Json odata_document() {
  const auto entry = [](const char* name, const std::string& url) {
    return Json{{"name", name}, {"kind", "Singleton"}, {"url", url}};
  };
  Json entries = Json::array({entry("Service", "/redfish/v1/"), entry("Sessions", uri::sessions),
                              entry("Tasks", "/redfish/v1/TaskService")});
  for (const char* name : top_level) entries.push_back(entry(name, uri::child(uri::root, name)));
  return {{"@odata.context", "/redfish/v1/$metadata"}, {"value", entries}};
}

Json registry() {
  Json body = resource(registry_text, "MessageRegistry.v1_7_0", "weft's messages");
  body.erase("@odata.id");
  body.update({{"Id", "Weft.1.0.0"},
               {"Language", "en"},
               {"OwningEntity", "weft"},
               {"RegistryPrefix", "Weft"},
               {"RegistryVersion", "1.0.0"}});
  for (const Message* message : messages::own) {
    const auto count = std::count(message->text.begin(), message->text.end(), '%');
    body["Messages"][std::string(message->id.substr(message->id.rfind('.') + 1))] = {
        {"Description", message->text},
        {"Message", message->text},
        {"MessageSeverity", message->severity},
        {"Severity", message->severity},
        {"NumberOfArgs", count},
        {"ParamTypes", std::vector<std::string>(count, "string")},
        {"Resolution", "None."}};
  }
  return body;
}

void add_xml(Router& router, const char* path, const std::function<std::string()>& text) {
  router.add(
      {.method = "GET",
       .pattern = path,
       .need = open,
       .handle =
           [text](const Visit& visit) {
             visit.reply(
                 {200, text(), {{"Content-Type", "application/xml; charset=utf-8"}, {"Allow", "GET, HEAD"}}});
           },
       .served_type = "application/xml"});
}

}  // namespace

void add_root_routes(Router& router, const std::string& id,
                     const std::function<std::set<std::string>()>& further_namespaces) {
  const std::string uuid = uuid_of(id);
  router.show(
      "/redfish",
      [](const Look&) {
        return Json{{"v1", "/redfish/v1/"}};
      },
      open);
  router.show(
      uri::root, [uuid](const Look&) { return service_root(uuid); }, open);
  router.show(
      "/redfish/v1/odata", [](const Look&) { return odata_document(); }, open);
  add_xml(router, "/redfish/v1/$metadata",
          [further_namespaces] { return metadata_document(further_namespaces()); });
  add_xml(router, uri::schema, weft_schema);

  router.show(uri::parent(manager_path),
              [](const Look& look) { return View(look.path, "ManagerCollection", {manager_path}); });
  router.show(manager_path, [uuid](const Look& look) {
    Json body = resource(look.path, "Manager.v1_19_0", "weftd");
    body.update({{"ManagerType", "Service"},
                 {"FirmwareVersion", WEFT_VERSION},
                 {"ServiceEntryPointUUID", uuid},
                 {"Status", health(true)},
                 {"LogServices", link_to(look.path + "/LogServices")}});
    return body;
  });
  router.show(registries, [](const Look& look) {
    return View(look.path, "MessageRegistryFileCollection", {registry_file});
  });
  router.show(registry_file, [](const Look& look) {
    Json body = resource(look.path, "MessageRegistryFile.v1_1_5", "weft's messages");
    body.update({{"Registry", "Weft.1.0"},
                 {"Languages", Json::array({"en"})},
                 {"Location", Json::array({{{"Language", "en"}, {"Uri", registry_text}}})}});
    return body;
  });
  router.show(registry_text, [](const Look&) { return registry(); });
}

}  // namespace weft::control
