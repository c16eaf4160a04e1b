#include "control/service/agents/atlas.hpp"

#include "control/service/foreign/lenient.hpp"
#include "control/service/foreign/shapes.hpp"

namespace weft::control {
namespace {

using lenient::at;

/// Collections that a resource has though its agent may not serve them until they have a member.
constexpr std::array<std::array<const char*, 2>, 4> implied_collections{{{"Fabric", "Connections"},
                                                                         {"Fabric", "Zones"},
                                                                         {"MemoryDomain", "MemoryChunks"},
                                                                         {"Storage", "Volumes"}}};

bool is_collection(const Json& body) {
  return body.contains("Members") || type_of(body).ends_with("Collection");
}

bool is_one_fabric(const Json& one, const Json& other) {
  const std::string uuid = lower_case(lenient::text(at(one, "/UUID")));
  return type_of(one) == "Fabric" && type_of(other) == "Fabric" && !uuid.empty() &&
         uuid == lower_case(lenient::text(at(other, "/UUID")));
}

bool is_boundary_port(const Json& body) {
  return at(body, "/Oem/Sunfish_RM/BoundaryComponent") == "BoundaryPort" &&
         at(body, "/PortProtocol") == "CXL";
}

bool hears(const Json& port, const Json& other) {
  const Json& partner = at(port, "/CXL/LinkPartnerReceive");
  return partner.is_object() && !partner.empty() && partner == at(other, "/CXL/LinkPartnerTransmit");
}

Json link_to_source(const Source& source) { return link_to(uri::child(uri::sources, source.id)); }

}  // namespace

Source* Atlas::find(const std::string& id) {
  const auto found = sources_.find(id);
  return found == sources_.end() ? nullptr : &found->second;
}

void Atlas::replace(Source& source, Resources resources) {
  withdraw(source);
  source.resources = std::move(resources);
  ++source.changes;
  // In this order each comes before its descendants, which so move with it.
  for (const auto& [path, body] : source.resources) place(source, path, body);
}

void Atlas::remove(const std::string& id) {
  withdraw(sources_.at(id));
  sources_.erase(id);
}

void Atlas::withdraw(const Source& source) {
  for (const auto& [path, body] : source.resources) {
    const auto found = claims_.find(ours(source, path));
    if (found == claims_.end()) continue;
    std::erase_if(found->second, [&](const Claim& claim) { return claim.source == &source; });
    if (!found->second.empty()) continue;
    boundary_ports_.erase(found->first);
    claims_.erase(found);
  }
}

void Atlas::place(Source& source, const std::string& theirs, const Json& body) {
  std::string path = ours(source, theirs);
  const auto taken = claims_.find(path);
  const auto is_anothers = [&](const auto& entry) {
    return entry.second != source.id && uri::within(entry.first, path);
  };
  const auto joins = [&](const Json& first) {
    return (is_collection(first) && is_collection(body)) || is_one_fabric(first, body);
  };
  if (taken != claims_.end()
          ? !joins(*taken->second.front().body)
          : source.foreign() && std::any_of(reserved.begin(), reserved.end(), is_anothers)) {
    const auto renamed = [&](std::string_view mark) {
      return uri::child(uri::parent(path), "Sunfish_" + std::string(mark) + '_' + uri::last_segment(theirs));
    };
    const std::string brief = renamed(source.id.substr(0, 4));
    path = source.aliases[theirs] = claims_.contains(brief) ? renamed(source.id) : brief;
  }
  std::vector<Claim>& claims = claims_[path];
  claims.insert(std::find_if(claims.begin(), claims.end(),
                             [&](const Claim& claim) { return claim.source->rank > source.rank; }),
                {&source, &body});
  if (is_boundary_port(body)) boundary_ports_.insert(path);
}

std::string Atlas::ours(const Source& source, const std::string& theirs) {
  // The longest that applies is the last.
  for (auto alias = source.aliases.rbegin(); alias != source.aliases.rend(); ++alias) {
    if (uri::within(theirs, alias->first)) return alias->second + theirs.substr(alias->first.size());
  }
  return theirs;
}

std::string Atlas::theirs(const Source& source, const std::string& path) {
  for (auto alias = source.aliases.rbegin(); alias != source.aliases.rend(); ++alias) {
    if (uri::within(path, alias->second)) return alias->first + path.substr(alias->second.size());
  }
  return path;
}

Json Atlas::relinked(Json value, const std::function<std::string(const std::string&)>& translate) {
  if (value.is_string()) return lenient::link(value).empty() ? value : Json(translate(lenient::link(value)));
  if (value.is_structured()) {
    for (Json& part : value) part = relinked(std::move(part), translate);
  }
  return value;
}

const Source* Atlas::owner(const std::string& path) const {
  const auto found = claims_.find(path);
  return found == claims_.end() ? nullptr : found->second.front().source;
}

Json Atlas::read(const std::string& path) const {
  const auto found = claims_.find(path);
  if (found == claims_.end()) return {};
  const auto& [source, body] = found->second.front();
  return source->aliases.empty() ? *body : relinked(*body, std::bind_front(&Atlas::ours, std::cref(*source)));
}

std::vector<std::string> Atlas::of_type(std::string_view type) const {
  std::vector<std::string> paths;
  for (const auto& [path, claims] : claims_) {
    if (claims.front().source->foreign() && type_of(*claims.front().body) == type) paths.push_back(path);
  }
  return paths;
}

std::vector<std::string> Atlas::members(const std::string& path) const {
  std::set<std::string> found;
  for (auto below = claims_.lower_bound(path + '/');
       below != claims_.end() && uri::within(below->first, path); ++below) {
    if (uri::parent(below->first) == path && !is_collection(*below->second.front().body))
      found.insert(below->first);
  }
  if (const auto listed = claims_.find(path); listed != claims_.end()) {
    for (const auto& [source, body] : listed->second) {
      for (const std::string& member : lenient::links(at(*body, "/Members"))) {
        if (claims_.contains(ours(*source, member))) found.insert(ours(*source, member));
      }
    }
  }
  return {found.begin(), found.end()};
}

std::string Atlas::member_type(const std::string& path) const {
  const std::string name = uri::last_segment(path);
  std::string usual(member_type_of(name));
  if (const auto found = claims_.find(path); found != claims_.end()) {
    const Json& body = *found->second.front().body;
    if (!is_collection(body)) return {};
    if (!usual.empty()) return usual;
    std::string given = type_of(body);
    std::erase_if(given, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    return given.size() > 10 && given.ends_with("Collection") ? given.substr(0, given.size() - 10)
                                                              : "Resource";
  }
  if (path == uri::methods || (uri::parent(path) == uri::root && (name == "Chassis" || name == "Fabrics" ||
                                                                  name == "Storage" || name == "Systems")))
    return usual;
  const auto parent = claims_.find(uri::parent(path));
  if (parent == claims_.end()) return {};
  const auto& [source, body] = parent->second.front();
  const bool implied = std::any_of(
      implied_collections.begin(), implied_collections.end(),
      [&, &of = *body](const auto& entry) { return type_of(of) == entry[0] && name == entry[1]; });
  return (implied && (source->foreign() || body->contains(name))) || !members(path).empty() ? usual : "";
}

std::set<std::string> Atlas::unshaped_namespaces() const {
  std::set<std::string> names;
  for (const auto& [path, claims] : claims_) {
    const Json& body = *claims.front().body;
    if (!claims.front().source->foreign() ||
        !member_type_of(is_collection(body) ? uri::last_segment(path) : type_of(body)).empty())
      continue;
    const std::string type = view(path).body.at("@odata.type");
    if (!type.starts_with("#Weft")) names.insert(type.substr(1, type.rfind('.') - 1));
  }
  return names;
}

bool Atlas::exists(const std::string& path) const {
  return claims_.contains(path) || !member_type(path).empty();
}

View Atlas::view(const std::string& path) const {
  if (const std::string type = member_type(path); !type.empty())
    return {path, type + "Collection", members(path)};
  return claims_.contains(path) ? show(path) : Json();
}

Json Atlas::show(const std::string& path) const {
  const std::vector<Claim>& claims = claims_.at(path);
  const Source& source = *claims.front().source;
  Json body = read(path);
  const std::string boundary = lenient::text(at(body, "/Oem/Sunfish_RM/BoundaryComponent"));
  if (source.foreign()) {
    for (const Claim& sharer : claims) {
      for (const auto& item : sharer.body->items()) {
        if (!body.contains(item.key()) && !member_type(uri::child(path, item.key())).empty())
          body[item.key()] = link_to(uri::child(path, item.key()));
      }
    }
    for (const auto& [type, name] : implied_collections) {
      if (type_of(body) == type) body[name] = link_to(uri::child(path, name));
    }
    if (boundary_ports_.contains(path)) pair_port(path, body);
    body = conform(body, path, source.agent->up(), std::bind_front(&Atlas::exists, this));
  } else if (body.contains("Status") && !source.agent->up()) {
    body["Status"] = health(false);
  }

  if (!body["Oem"].is_object()) body["Oem"] = Json::object();
  Json& mark = body["Oem"]["Sunfish_RM"] = {{"@odata.type", "#SunfishExtensions.v1_0_0.ResourceExtensions"},
                                            {"ManagingAgent", link_to_source(source)},
                                            {"BoundaryComponent", boundary.empty() ? "owned" : boundary}};
  for (std::size_t index = 1; index < claims.size(); ++index)
    mark["FabricSharedWith"].push_back(link_to_source(*claims[index].source));
  return body;
}

/// An agent cannot know what another calls the far end of a cable, so it links to a placeholder.
void Atlas::pair_port(const std::string& path, Json& port) const {
  for (const std::string& other : boundary_ports_) {
    const auto& [source, body] = claims_.at(other).front();
    if (source == owner(path) || !(hears(port, *body) || hears(*body, port))) continue;
    const std::string holder = uri::parent(uri::parent(other));
    if (!port["Links"].is_object()) port["Links"] = Json::object();
    if (at(port, "/PortType") == "UpstreamPort") {
      const std::vector<std::string> own = lenient::links(at(read(other), "/Links/AssociatedEndpoints"));
      port["Links"]["ConnectedPorts"] = links_to({other});
      port["Links"]["AssociatedEndpoints"] =
          links_to(own.empty() ? lenient::links(at(read(holder), "/Links/Endpoints")) : own);
    } else {
      port["Links"]["ConnectedSwitchPorts"] = links_to({other});
      if (type_of(read(holder)) == "Switch") port["Links"]["ConnectedSwitches"] = links_to({holder});
    }
  }
}

}  // namespace weft::control
