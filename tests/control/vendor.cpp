#include "tests/control/vendor.hpp"

#include <filesystem>
#include <fstream>

#include "control/redfish/protocol.hpp"
#include "control/redfish/resources.hpp"

namespace weft::control {
namespace {

constexpr const char* vendors_token = "vendors-token";

const std::map<std::string, std::string> collection_types{{"Chassis", "Chassis"},
                                                          {"Connections", "Connection"},
                                                          {"Endpoints", "Endpoint"},
                                                          {"Fabrics", "Fabric"},
                                                          {"MemoryChunks", "MemoryChunks"},
                                                          {"MemoryDomains", "MemoryDomain"},
                                                          {"Storage", "Storage"},
                                                          {"Switches", "Switch"},
                                                          {"Systems", "ComputerSystem"},
                                                          {"Volumes", "Volume"},
                                                          {"Zones", "Zone"}};

/// A collection is made of whatever stands below it.
Json found_in(const Documents& documents, const std::string& path) {
  const auto known = documents.find(path);
  const auto type = collection_types.find(uri::last_segment(path));
  if (type == collection_types.end()) return known == documents.end() ? Json() : known->second;
  std::vector<std::string> members;
  for (const auto& [other, body] : documents) {
    if (uri::parent(other) == path) members.push_back(other);
  }
  return members.empty() ? Json() : collection(path, type->second + "Collection", members);
}

Response not_found() { return {404, "[Error] Resource not found", {{"Content-Type", "text/html"}}}; }

Response recorded_response(const std::string& name, const std::string& step) {
  for (const Json& one : transcript(name)) {
    if (one.at("step") != step) continue;
    const Json& response = one.at("exchanges").at(0).at("response");
    return {response.at("status"),
            response.at("body"),
            {{"Content-Type", response.at("headers").at("Content-Type")}}};
  }
  throw std::runtime_error("the transcript has no step " + step);
}

std::string listen(Loop& loop, const Identity& identity, bool plain, const Handler& handler) {
  const std::uint16_t port =
      loop.listen("127.0.0.1", 0, identity, handler,
                  plain ? std::vector<std::string>{"127.0.0.1"} : std::vector<std::string>());
  return fmt::format("{}://127.0.0.1:{}", plain ? "http" : "https", port);
}

}  // namespace

Documents small_fabric(const std::string& uuid) {
  Documents documents;
  const auto link = [](const std::string& path) { return link_to("/redfish/v1/" + path); };
  const auto add = [&](const std::string& path, const char* schema, const Json& more = Json::object()) {
    Json& body = documents["/redfish/v1/" + path] =
        resource("/redfish/v1/" + path, schema, uri::last_segment(path));
    body["Status"] = health(true);
    body.update(more);
  };
  const auto add_endpoint = [&](const std::string& id, const char* role, const std::string& entity,
                                Json more = Json::object()) {
    more["ConnectedEntities"].push_back({{"EntityRole", role}, {"EntityLink", link(entity)}});
    add("Fabrics/X/Endpoints/" + id, "Endpoint.v1_8_0", more);
  };
  const auto nqn = [](const std::string& name) {
    return Json{{"Identifiers",
                 Json::array({{{"DurableNameFormat", "NQN"}, {"DurableName", "nqn.2026-01.test:" + name}}})}};
  };

  add("Fabrics/X", "Fabric.v1_3_0",
      {{"UUID", uuid}, {"Endpoints", link("Fabrics/X/Endpoints")}, {"Switches", link("Fabrics/X/Switches")}});
  add("Fabrics/X/Switches/1", "Switch.v1_9_0");
  for (const std::string host : {"A", "B"}) {
    add("Systems/" + host, "ComputerSystem.v1_21_0",
        {{"Actions",
          {{"#ComputerSystem.Reset",
            {{"target", "/redfish/v1/Systems/" + host + "/Actions/ComputerSystem.Reset"}}}}}});
    add_endpoint("I" + host, "Initiator", "Systems/" + host, nqn(host));
  }
  add("Chassis/Box", "Chassis.v1_22_0",
      {{"ChassisType", "Enclosure"}, {"MemoryDomains", link("Chassis/Box/MemoryDomains")}});
  add("Chassis/Box/PCIeDevices/1", "PCIeDevice.v1_12_0",
      {{"SerialNumber", "0x51"}, {"CXLDevice", {{"DeviceType", "Type3"}}}});
  add("Chassis/Box/PCIeDevices/1/CXLLogicalDevices/1", "CXLLogicalDevice.v1_0_0",
      {{"Links", {{"Endpoints", Json::array({link("Fabrics/X/Endpoints/T")})}}}});
  add("Chassis/Box/MemoryDomains/1", "MemoryDomain.v1_5_0",
      {{"AllowsMemoryChunkCreation", "True"},
       {"MemorySizeMiB", 1024},
       {"MinMemoryChunkSizeMiB", 4},
       {"MemoryChunkIncrementMiB", 2},
       {"MemoryChunks", link("Chassis/Box/MemoryDomains/1/MemoryChunks")},
       {"Links",
        {{"CXLLogicalDevices", Json::array({link("Chassis/Box/PCIeDevices/1/CXLLogicalDevices/1")})}}}});
  add_endpoint("T", "Target", "Chassis/Box/MemoryDomains/1");
  for (const std::string gpu : {"G1", "G2"}) {
    add("Chassis/Box/Processors/" + gpu, "Processor.v1_18_0", {{"ProcessorType", "GPU"}, {"Model", gpu}});
    add_endpoint(gpu, "Target", "Chassis/Box/Processors/" + gpu);
  }
  add("Storage/S", "Storage.v1_15_0", nqn("S"));
  add_endpoint(
      "S", "Target", "Storage/S",
      {{"IPTransportDetails",
        Json::array(
            {{{"TransportProtocol", "TCP"}, {"IPv4Address", {{"Address", "127.0.0.1"}}}, {"Port", 4420}}})}});
  return documents;
}

std::string reference_data() {
  const std::string folder = test::source_path("../shared/redfish");
  return std::filesystem::exists(folder) ? folder : "";
}

Documents mockup(const std::string& name) {
  const std::filesystem::path top = reference_data() + "/mockups/" + name;
  Documents documents;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
    if (entry.path().filename() == "index.json")
      documents[uri::parent(uri::child(uri::root, entry.path().lexically_relative(top).string()))] =
          Json::parse(std::ifstream(entry.path()), nullptr, false);
  }
  std::erase_if(documents, [](const auto& entry) { return entry.second.is_discarded(); });
  return documents;
}

Json transcript(const std::string& name) {
  return Json::parse(std::ifstream(reference_data() + "/recorded/" + name + ".json"));
}

base::Config sunfish_config() {
  base::Config config = LocalService::patient_config();
  config.daemon.sunfish = config.daemon.subscribers = {"127.0.0.1"};
  return config;
}

Vendor::Vendor(Documents documents, Habits habits, const std::string& name)
    : documents_(std::move(documents)),
      habits_(habits),
      method_(uri::child(uri::methods, name)),
      url_(listen(loop_, identity_, habits == Habits::stock, std::bind_front(&Vendor::serve, this))) {
  const std::lock_guard lock(mutex_);
  documents_.emplace(uri::root, resource(uri::root, "ServiceRoot.v1_14_0", name));
  documents_.emplace(method_, resource(method_, "ConnectionMethod.v1_0_0", name));
  documents_.emplace(uri::subscription, Json::object());
}

std::string Vendor::source() {
  return uri::child(uri::sources, documents().at(uri::subscription).value("Context", ""));
}

Said Vendor::register_with(const Web& service) {
  Json record = {{"MessageId", "ResourceEvent.1.x.AggregationSourceDiscovered"},
                 {"MessageArgs", Json::array({"Redfish", url_})},
                 {"OriginOfCondition", link_to(method_)}};
  if (habits_ == Habits::standard)
    record["Oem"] = weft_oem("EventRecord", {{"Token", vendors_token}, {"PublicKey", public_key()}});
  return service.send("POST", uri::event_listener, {{"Context", ""}, {"Events", Json::array({record})}});
}

Said Vendor::announce(const Web& service, const std::string& message, const std::string& origin) {
  const Json record = {{"MessageId", "ResourceEvent.1.4." + message}, {"OriginOfCondition", link_to(origin)}};
  return service.send("POST", uri::event_listener,
                      {{"Context", uri::last_segment(source())}, {"Events", Json::array({record})}});
}

void Vendor::join(const Web& service) {
  Said said = register_with(service);
  for (const auto& [path, body] : documents()) {
    if (said.ok() && uri::parent(path) == "/redfish/v1/Fabrics")
      said = announce(service, "ResourceCreated", path);
  }
  if (!said.ok()) throw std::runtime_error(testing::PrintToString(said));
}

Documents Vendor::documents() {
  const std::lock_guard lock(mutex_);
  return documents_;
}

void Vendor::put(const std::string& path, const Json& body) {
  const std::lock_guard lock(mutex_);
  documents_[path].merge_patch(body);
}

void Vendor::erase(const std::string& path) {
  const std::lock_guard lock(mutex_);
  documents_.erase(path);
  made_.erase(path);
}

std::vector<std::string> Vendor::made() {
  const std::lock_guard lock(mutex_);
  return {made_.begin(), made_.end()};
}

std::vector<std::string> Vendor::writes() {
  const std::lock_guard lock(mutex_);
  return writes_;
}

void Vendor::set_fault(Fault fault) {
  const std::lock_guard lock(mutex_);
  fault_ = std::move(fault);
}

void Vendor::set_silent(bool silent) {
  const std::lock_guard lock(mutex_);
  silent_ = silent;
}

void Vendor::set_status(const std::string& path, int status) {
  const std::lock_guard lock(mutex_);
  statuses_[path] = status;
}

void Vendor::serve(const Request& request, const Reply& reply) {
  if (habits_ == Habits::standard && request.header("x-auth-token") != vendors_token &&
      request.header("authorization").empty())
    refuse_credentials();
  std::unique_lock lock(mutex_);
  if (silent_) return;
  const Fault fault = request.method == "GET" ? nullptr : fault_;
  lock.unlock();
  if (!fault) return reply(handle(request));
  if (const std::optional<Response> response = fault(request, [&] { return handle(request); }))
    reply(*response);
}

Response Vendor::handle(const Request& request) {
  const std::lock_guard lock(mutex_);
  const std::string path = path_of(request);
  for (const auto& [top, status] : statuses_) {
    if (request.method == "GET" && status != 0 && uri::within(path, top)) return {status};
  }
  if (request.method == "GET") return show(path);
  if (path != uri::subscription) writes_.push_back(request.method + ' ' + path);
  if (path.find("/Actions/") != std::string::npos) return {204};
  if (request.method == "POST") return create(path, body_of(request));
  if (!documents_.contains(path)) return not_found();
  if (request.method == "PATCH") {
    documents_[path].merge_patch(body_of(request));
    return show(path);
  }
  if (type_of(documents_.extract(path).mapped()) == "Volume" &&
      found_in(documents_, uri::parent(path)).is_null())
    volumes_ = 0;
  made_.erase(path);
  return {200, "Object deleted", {{"Content-Type", "text/html"}}};
}

Response Vendor::show(const std::string& path) const {
  const Json body = found_in(documents_, path);
  return body.is_null() ? not_found() : json_response(body);
}

Response Vendor::create(const std::string& path, Json body) {
  // A standard service chooses the URI itself.
  const std::string siblings = habits_ == Habits::stock ? uri::parent(path) : path;
  unsigned lowest_free = 1;
  while (documents_.contains(uri::child(siblings, std::to_string(lowest_free)))) ++lowest_free;
  const std::string member = habits_ == Habits::stock ? path : uri::child(path, std::to_string(lowest_free));
  if (!collection_types.contains(uri::last_segment(uri::parent(member)))) return not_found();
  if (documents_.contains(member)) return {409, "[Error] Resource already exists"};
  body.update({{"@odata.id", member}, {"Id", uri::last_segment(member)}});
  if (type_of(body) == "Volume")
    body["NVMeNamespaceProperties"]["NamespaceId"] = fmt::format("{:#x}", ++volumes_);
  documents_[member] = body;
  made_.insert(member);
  return habits_ == Habits::stock ? json_response(body) : created_response(body);
}

StockServer::StockServer(std::vector<Vendor*> agents)
    : agents_(std::move(agents)),
      after_delete_(recorded_response("05-compose-memory", "delete the connection")),
      after_nvme_create_(recorded_response("08-nvmeof-agent", "create a storage connection")),
      url_(listen(loop_, issue(make_authority(), {"127.0.0.1"}), true,
                  std::bind_front(&StockServer::serve, this))) {
  for (std::size_t agent = 0; agent < agents_.size(); ++agent) {
    const std::string source = uri::child(uri::sources, std::to_string(agent));
    copies_[source] = {{"@odata.id", source},
                       {"@odata.type", "#AggregationSource.v1_2_.AggregationSource"},
                       {"HostName", agents_[agent]->url()}};
    for (const auto& [path, body] : agents_[agent]->documents()) {
      if (path != uri::root && path != uri::subscription && !body.contains("Members") &&
          !copies_.contains(path))
        store(path, body, agent);
    }
  }
  running_.emplace(loop_);
}

void StockServer::store(const std::string& path, Json body, std::size_t agent) {
  for (const auto& item : body.items()) {
    if (collection_types.contains(item.key()) && item.value().is_object())
      item.value() = link_to(uri::child(uri::root, item.key()));
  }
  body["Oem"]["Sunfish_RM"]["ManagingAgent"] = link_to(uri::child(uri::sources, std::to_string(agent)));
  copies_[path] = std::move(body);
  owners_[path] = agent;
}

void StockServer::serve(const Request& request, const Reply& reply) {
  const std::string path = path_of(request);
  if (request.target == "/redfish/v1/")
    return reply(
        json_response(transcript("01-registration").at(0).at("exchanges").at(0).at("response").at("body")));
  if (request.method == "GET")
    return reply(found_in(copies_, path).is_null() ? not_found() : json_response(found_in(copies_, path)));
  const auto owner = owners_.find(request.method == "POST" ? uri::parent(path) : path);
  if (owner == owners_.end()) return reply(not_found());

  Request forwarded = request;
  if (request.method == "POST") forwarded.target = body_of(request).at("@odata.id");
  const Response answer = agents_[owner->second]->handle(forwarded);
  // An agent's refusal closes the connection.
  if (answer.status != 200) return;
  if (request.method == "DELETE" ||
      agents_[owner->second]->documents().contains("/redfish/v1/Fabrics/NVMe-oF")) {
    ++faults_;
    return reply(request.method == "DELETE" ? after_delete_ : after_nvme_create_);
  }
  store(forwarded.target, Json::parse(answer.body), owner->second);
  reply(json_response(copies_.at(forwarded.target)));
}

}  // namespace weft::control
