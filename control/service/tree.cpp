#include "control/service/tree.hpp"

#include <nlohmann/json.hpp>

#include "control/redfish/resources.hpp"
#include "control/service/actions.hpp"

namespace weft::control {
namespace {

constexpr const char* aggregation_service = "/redfish/v1/AggregationService";
constexpr const char* sessions = "/redfish/v1/SessionService/Sessions";

/// Collections that are always there, and whose members agents bring.
constexpr std::pair<const char*, const char*> standing_collections[] = {
    {"/redfish/v1/Chassis", "ChassisCollection"}, {"/redfish/v1/Fabrics", "FabricCollection"},
    {"/redfish/v1/Storage", "StorageCollection"}, {"/redfish/v1/Systems", "ComputerSystemCollection"},
    {uri::methods, "ConnectionMethodCollection"}, {sessions, "SessionCollection"},
};

Json service_resource(const std::string& path) {
  Json body;
  if (path == "/redfish") {
    body["v1"] = "/redfish/v1/";
  } else if (path == uri::root) {
    body = resource(path, "ServiceRoot.v1_20_0", "weft");
    body["Id"] = "RootService";
    body["Product"] = "weftd";
    for (const char* name :
         {"AggregationService", "Chassis", "CompositionService", "Fabrics", "Storage", "Systems"}) {
      body[name] = link_to(path + "/" + name);
    }
    body["Links"]["Sessions"] = link_to(sessions);
  } else if (path == aggregation_service) {
    body = resource(path, "AggregationService.v1_0_3", "Agents");
    body["ServiceEnabled"] = true;
    body["AggregationSources"] = link_to(uri::sources);
    body["ConnectionMethods"] = link_to(uri::methods);
  } else if (path == uri::composition) {
    body = resource(path, "CompositionService.v1_2_3", "Leases");
    body["ServiceEnabled"] = true;
    for (const std::string& name : Actions::names()) {
      body["Actions"]["Oem"]["#Weft." + name]["target"] = uri::action(path, name);
    }
  }
  return body;
}

Json page(const std::string& path, const std::string& type, const std::vector<std::string>& ids,
          const std::string& after) {
  std::vector<std::string> members;
  auto at = std::upper_bound(ids.begin(), ids.end(), after);
  for (; at != ids.end() && members.size() < page_size; ++at) members.push_back(path + "/" + *at);
  Json body = collection(path, type, members);
  body["Members@odata.count"] = ids.size();
  if (at != ids.end()) body["Members@odata.nextLink"] = path + "?after=" + *std::prev(at);
  return body;
}

std::string source_path(const Source& source) { return std::string(uri::sources) + "/" + source.id; }

}  // namespace

Json Tree::get(const std::string& path, const std::string& after) const {
  if (Json body = service_resource(path); !body.is_null()) return body;
  if (const Chunk* chunk = chunk_at(path)) return show(*chunk);
  if (const Holding* lease = lease_at(path)) return show(*lease);
  if (const Source* source = source_at(path)) return show(*source);
  if (const auto members = members_of(path)) return page(path, members->first, members->second, after);
  const auto owner = aggregation_.owners().find(path);
  if (owner == aggregation_.owners().end()) return {};
  Json body = show_uploaded(path, *owner->second);
  if (!body.contains("Members")) return body;
  const std::string type = Fields(body).text("@odata.type");
  return page(path, type.substr(type.rfind('.') + 1), uploaded_below(path), after);
}

Chunk* Tree::chunk_at(const std::string& path) const {
  Chunk* chunk = estate_.ledger().find(uri::last_segment(path));
  return chunk != nullptr && chunk->state == Chunk::State::live && estate_.path_of(*chunk) == path ? chunk
                                                                                                   : nullptr;
}

Holding* Tree::lease_at(const std::string& path) const {
  Holding* lease = estate_.granted(uri::last_segment(path));
  return lease != nullptr && estate_.path_of(*lease) == path ? lease : nullptr;
}

const Source* Tree::source_at(const std::string& path) const {
  const auto found = aggregation_.sources().find(uri::last_segment(path));
  return found != aggregation_.sources().end() && source_path(found->second) == path ? &found->second
                                                                                     : nullptr;
}

Json Tree::show(const Chunk& chunk) const {
  std::size_t holders = 0;
  std::chrono::milliseconds left{};
  bool lasting = chunk.keep;
  for (const std::string& id : chunk.leases) {
    if (const Holding* lease = estate_.granted(id)) {
      ++holders;
      lasting |= lease->keep;
      left = std::max(left, estate_.time_left(*lease));
    }
  }
  Json oem = {{"Pool", chunk.pool},
              {"SizeBytes", chunk.size_bytes},
              {"Keep", chunk.keep},
              {"Holders", holders},
              {"Account", chunk.account}};
  if (!chunk.name.empty()) oem["Name"] = chunk.name;
  if (!lasting) oem["ExpiresInMilliseconds"] = left.count();
  const Pool& pool = estate_.ledger().pools().at(chunk.pool);
  Json body = chunk_resource(estate_.path_of(chunk), chunk.size_bytes, pool.persistent, pool.block);
  body["Status"] = health(estate_.home_of(chunk).agent->up());
  body["Oem"] = weft_oem(Vocabulary::of(pool.block).chunk, std::move(oem));
  return body;
}

Json Tree::show(const Holding& lease) const {
  const Chunk& chunk = estate_.chunk_of(lease);
  const Home& home = estate_.home_of(chunk);
  Json body = connection_resource(estate_.path_of(lease), estate_.path_of(chunk), lease.rights, home.block);
  body["Status"] = health(home.agent->up());
  body["Links"]["TargetEndpoints"].push_back(link_to(home.endpoint));
  body["Oem"] = weft_oem("Connection", {{"Pool", chunk.pool},
                                        {"Keep", lease.keep},
                                        {"TermMilliseconds", estate_.term().count()},
                                        {"ExpiresInMilliseconds", estate_.time_left(lease).count()}});
  return body;
}

Json Tree::show(const Source& source) const {
  Json body = resource(source_path(source), "AggregationSource.v1_5_0", "Agent");
  body["HostName"] = source.agent->origin().url;
  body["Status"] = health(source.agent->up());
  body["Links"]["ConnectionMethod"] = link_to(source.agent->method());
  Json& accessed = body["Links"]["ResourcesAccessed"] = Json::array();
  for (const auto& [path, text] : source.resources) {
    if (path != source.agent->method()) accessed.push_back(link_to(path));
  }
  return body;
}

Json Tree::show_uploaded(const std::string& path, const Source& source) const {
  Json body = parse_object(source.resources.at(path));
  if (!body["Oem"].is_object()) body["Oem"] = Json::object();
  body["Oem"]["Sunfish_RM"] = {{"@odata.type", "#SunfishExtensions.v1_0_0.ResourceExtensions"},
                               {"ManagingAgent", link_to(source_path(source))},
                               {"BoundaryComponent", "owned"}};
  const auto home = estate_.homes().find(uri::last_segment(path));
  if (home != estate_.homes().end() && home->second.domain == path) {
    const Pool& pool = estate_.ledger().pools().at(home->first);
    body["Status"] = health(pool.available);
    body["Oem"]["Weft"]["FreeBytes"] = pool.free_bytes();
    body["Oem"]["Weft"]["SetAsideBytes"] = pool.set_aside_bytes;
  } else if (body.contains("Status") && !source.agent->up()) {
    body["Status"] = health(false);
  }
  return body;
}

std::optional<std::pair<std::string, std::vector<std::string>>> Tree::members_of(
    const std::string& path) const {
  for (const auto& [standing, type] : standing_collections) {
    if (path == standing) return {{type, uploaded_below(path)}};
  }
  std::vector<std::string> ids;
  if (path == uri::sources) {
    for (const auto& [id, source] : aggregation_.sources()) ids.push_back(id);
    return {{"AggregationSourceCollection", ids}};
  }
  std::set<std::string> pools;
  for (const auto& [name, home] : estate_.homes()) {
    if (path == home.chunks() || path == home.connections()) pools.insert(name);
  }
  if (pools.empty()) return {};
  if (path.ends_with("/Connections")) {
    for (const auto& [id, lease] : estate_.leases().all()) {
      if (lease.deadline && pools.contains(estate_.chunk_of(lease).pool)) ids.push_back(id);
    }
    return {{"ConnectionCollection", ids}};
  }
  for (const auto& [id, chunk] : estate_.ledger().chunks()) {
    if (chunk.state == Chunk::State::live && pools.contains(chunk.pool)) ids.push_back(id);
  }
  return {{Vocabulary::of(estate_.homes().at(*pools.begin()).block).collection, ids}};
}

std::vector<std::string> Tree::uploaded_below(const std::string& path) const {
  const std::string prefix = path + "/";
  const auto& owners = aggregation_.owners();
  std::vector<std::string> ids;
  for (auto at = owners.lower_bound(prefix); at != owners.end() && at->first.starts_with(prefix); ++at) {
    if (uri::parent(at->first) == path) ids.push_back(uri::last_segment(at->first));
  }
  return ids;
}

}  // namespace weft::control
