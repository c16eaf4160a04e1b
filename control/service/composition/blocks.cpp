#include "control/service/composition/blocks.hpp"

#include "base/secret.hpp"

namespace weft::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobTerms, account, token_digest, hosts, keeps_scratch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Assembly, tenant, name, host, devices, regions, own_regions,
                                                job)

namespace {

/// What follows the kind in a block's Id, or empty if it is of another.
std::string key_in(const std::string& block, const std::string& kind) {
  return block.starts_with(kind) ? block.substr(kind.size()) : "";
}

bool is_block(const Chunk& chunk) { return chunk.keep && chunk.state != Chunk::State::ended; }

Json block_resource(const std::string& block, const std::string& name, const std::vector<std::string>& types,
                    bool available, bool active) {
  Json body = resource(Blocks::path_of(block), "ResourceBlock.v1_4_3", name);
  body.update({{"ResourceBlockType", types},
               {"Status", health(available)},
               {"Pool", active ? "Active" : "Free"},
               {"CompositionStatus",
                {{"CompositionState", !available ? "Unavailable"
                                      : active   ? "Composed"
                                                 : "Unused"},
                 {"Reserved", false}}}});
  return body;
}

}  // namespace

const char* kind_of(const Pool& pool) noexcept {
  return pool.block ? "block" : pool.persistent ? "persistent" : "memory";
}

void Blocks::load(Store& store) {
  for (const auto& [id, document] : store.load(Store::Kind::assembly)) {
    const Assembly& assembly = assemblies_[id] = parse_object(document).get<Assembly>();
    if (assembly.job) jobs_by_token_[assembly.job.token_digest] = id;
  }
  shop_.estate.on_promotion = [this](const std::string& before, const std::string& now) {
    for (auto [id, assembly] : std::map(assemblies_)) {
      if (assembly.regions.erase(before) == 0) continue;
      assembly.regions.insert(now);
      if (assembly.own_regions.erase(before) != 0) assembly.own_regions.insert(now);
      put(id, assembly);
    }
  };
  for (const auto& [path, work] : shop_.works.all()) {
    if (!work.notes.contains("Device")) continue;
    const std::string user = user_of(work.notes.at("Device"));
    if (user.empty() || assemblies_.at(user).devices.at(work.notes.at("Device")) != path)
      shop_.works.doom(path);
  }
}

std::string Blocks::of_hardware(const std::string& path) {
  std::string block = path.substr(std::string_view(uri::root).size() + 1);
  std::replace(block.begin(), block.end(), '/', '.');
  return block;
}

std::string Blocks::system_id(const std::string& tenant, const std::string& name) {
  return "composed-" + base::Token::derived_from(tenant + '/' + name).hex();
}

const Pool* Blocks::pool(const std::string& block) const {
  const auto found = shop_.estate.ledger().pools().find(key_in(block, of_pool("")));
  return found == shop_.estate.ledger().pools().end() ? nullptr : &found->second;
}

Chunk* Blocks::region(const std::string& block) const {
  Chunk* const chunk = shop_.estate.ledger().find(key_in(block, of_region("")));
  return chunk != nullptr && is_block(*chunk) ? chunk : nullptr;
}

const Device* Blocks::device(const std::string& block) const {
  for (const Device& device : shop_.catalogue.devices()) {
    if (of_hardware(device.resource) == block) return &device;
  }
  return nullptr;
}

std::string Blocks::host(const std::string& block) const {
  const std::string path = uri::child(uri::systems, key_in(block, "Systems."));
  return shop_.atlas.owner(path) != nullptr ? path : "";
}

std::string Blocks::user_of(const std::string& block) const {
  for (const auto& [id, assembly] : assemblies_) {
    if (assembly.has(block)) return id;
  }
  return {};
}

bool Blocks::is_leaving(const std::string& block) const {
  return std::any_of(shop_.works.all().begin(), shop_.works.all().end(), [&](const auto& entry) {
    return entry.second.state == Work::State::doomed && !entry.second.absent &&
           entry.second.notes.value("Device", "") == block;
  });
}

void Blocks::put(const std::string& id, const std::optional<Assembly>& assembly) {
  const bool known = assemblies_.contains(id);
  const Record::Subject subject{uri::child(uri::systems, id), "ComputerSystem",
                                (assembly ? *assembly : assemblies_.at(id)).tenant};
  shop_.chronicle.post(!assembly ? messages::removed
                       : known   ? messages::changed
                                 : messages::created,
                       {}, subject);
  if (assembly) {
    if (assembly->job) jobs_by_token_[assembly->job.token_digest] = id;
    shop_.journal.put(Store::Kind::assembly, id, to_text(assemblies_[id] = *assembly));
  } else {
    jobs_by_token_.erase(assemblies_.extract(id).mapped().job.token_digest);
    shop_.journal.erase(Store::Kind::assembly, id);
  }
}

std::string Blocks::job_with(const std::string& token_digest) const {
  const auto found = jobs_by_token_.find(token_digest);
  return found == jobs_by_token_.end() ? "" : found->second;
}

std::vector<std::string> Blocks::list(const Principal& who, std::string_view state) const {
  std::vector<std::string> paths;
  const auto add = [&](const std::string& block, bool active) {
    if (state.empty() || active == (state == "Active")) paths.push_back(path_of(block));
  };
  const auto add_hardware = [&](const std::string& path) {
    add(of_hardware(path), !user_of(of_hardware(path)).empty());
  };
  for (const auto& [name, pool] : shop_.estate.ledger().pools()) add(of_pool(name), pool.free_bytes() == 0);
  for (const auto& [id, chunk] : shop_.estate.ledger().chunks()) {
    if (is_block(chunk) && who.sees(chunk.tenant)) add(of_region(id), chunk.state == Chunk::State::live);
  }
  for (const Device& device : shop_.catalogue.devices()) add_hardware(device.resource);
  for (const std::string& path : hosts()) add_hardware(path);
  return paths;
}

Json Blocks::show(const std::string& block, const Principal& who) const {
  if (const Pool* const found = pool(block)) return show(*found);
  if (const Chunk* const found = region(block)) return who.sees(found->tenant) ? show(*found) : Json();
  if (const Device* const found = device(block))
    return show_hardware(block, found->resource, found->processor ? "Processor" : "Expansion", who);
  const std::string system = host(block);
  return system.empty() ? Json() : show_hardware(block, system, "ComputerSystem", who);
}

Json Blocks::show(const Pool& pool) const {
  Json body = block_resource(of_pool(pool.name), pool.name, {pool.block ? "Storage" : "Memory"},
                             pool.available, pool.free_bytes() == 0);
  Json& status = body["CompositionStatus"];
  status.update({{"SharingCapable", true}, {"SharingEnabled", true}});
  if (status["CompositionState"] == "Unused" && pool.used_bytes != 0)
    status["CompositionState"] = "ComposedAndAvailable";
  body["Oem"] = weft_oem("ResourceBlock", {{"Pool", pool.name},
                                           {"Kind", kind_of(pool)},
                                           {"SizeBytes", pool.size_bytes},
                                           {"FreeBytes", pool.free_bytes()}});
  const std::string& domain = shop_.estate.homes().at(pool.name).domain;
  if (shop_.atlas.owner(domain) != nullptr) body["Oem"]["Weft"]["Resource"] = link_to(domain);
  return body;
}

Json Blocks::show(const Chunk& chunk) const {
  const Pool& pool = shop_.estate.pool_of(chunk);
  const bool live = chunk.state == Chunk::State::live;
  Json body =
      block_resource(of_region(chunk.id), chunk.name,
                     {pool.block ? "Storage" : "Memory", "IndependentResource"}, pool.available, live);
  body["CompositionStatus"]["Reserved"] = chunk.state == Chunk::State::reserved;
  if (chunk.state == Chunk::State::pending) body["CompositionStatus"]["CompositionState"] = "Composing";
  body["Client"] = chunk.tenant;
  body["Links"]["SupplyingResourceBlocks"] = links_to({path_of(of_pool(pool.name))});
  for (const auto& [id, assembly] : assemblies_) {
    if (assembly.regions.contains(chunk.id))
      body["Links"]["ComputerSystems"].push_back(link_to(uri::child(uri::systems, id)));
  }
  body["Oem"] = weft_oem("ResourceBlock", {{"Pool", pool.name},
                                           {"Kind", kind_of(pool)},
                                           {"SizeBytes", chunk.size_bytes},
                                           {"Grants", json_of(chunk.grants)}});
  if (live) body["Oem"]["Weft"]["Resource"] = link_to(shop_.estate.path_of(chunk));
  return body;
}

Json Blocks::show_hardware(const std::string& block, const std::string& resource, const char* type,
                           const Principal& who) const {
  const std::string user = user_of(block);
  const bool available = shop_.atlas.owner(resource)->agent->up() && !is_leaving(block);
  Json body = block_resource(block, uri::last_segment(resource), {type}, available, !user.empty());
  Json& status = body["CompositionStatus"];
  status.update(
      {{"SharingCapable", false}, {"MaxCompositions", 1}, {"NumberOfCompositions", user.empty() ? 0 : 1}});
  std::string client;
  if (const auto claim = claims.find(block); claim != claims.end()) {
    client = claim->second.tenant;
    claim->second.reservation.empty() ? status["CompositionState"] = "Composing" : status["Reserved"] = true;
  }
  if (!user.empty()) client = assemblies_.at(user).tenant;
  if (!client.empty() && who.sees(client)) {
    body["Client"] = client;
    if (!user.empty()) body["Links"]["ComputerSystems"] = links_to({uri::child(uri::systems, user)});
  }
  if (std::string_view(type) != "Expansion") body[std::string(type) + 's'] = links_to({resource});
  body["Oem"] = weft_oem("ResourceBlock", {{"Resource", link_to(resource)}});
  return body;
}

Json Blocks::show_system(const std::string& id, const Assembly& assembly) const {
  std::vector<std::string> paths;
  bool whole = assembly.host.empty() || !host(assembly.host).empty();
  if (!assembly.host.empty() && whole) paths.push_back(path_of(assembly.host));
  for (const auto& [block, zone] : assembly.devices) {
    device(block) != nullptr ? paths.push_back(path_of(block)) : void(whole = false);
  }
  for (const std::string& chunk : assembly.regions) {
    if (region(of_region(chunk)) != nullptr) paths.push_back(path_of(of_region(chunk)));
  }

  const std::string path = uri::child(uri::systems, id);
  Json body = resource(path, "ComputerSystem.v1_27_0", assembly.name);
  body.update({{"SystemType", "Composed"},
               {"Boot", Json::object()},
               {"Status", {{"State", "Enabled"}, {"Health", whole ? "OK" : "Warning"}}},
               {"Links", {{"ResourceBlocks", links_to(paths)}}},
               {"Oem", weft_oem("ComputerSystem", {{"Tenant", assembly.tenant}})}});
  if (assembly.job) {
    body["Oem"]["Weft"]["Job"] = {{"Account", assembly.job.account},
                                  {"Hosts", assembly.job.hosts},
                                  {"KeepScratch", assembly.job.keeps_scratch}};
    body["Actions"]["Oem"]["#Weft.RenewJob"]["target"] = uri::action(path, "RenewJob");
    return body;
  }
  for (const std::string action : {"ComputerSystem.AddResourceBlock", "ComputerSystem.RemoveResourceBlock"})
    body["Actions"]['#' + action]["target"] = uri::child(path + "/Actions", action);
  return body;
}

}  // namespace weft::control
