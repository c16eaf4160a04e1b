// The stanzas that compose, change and decompose systems.
#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "control/service/composition/planner.hpp"

namespace weft::control {
namespace {

/// The elements of an array, each as often as its @Redfish.RequestedCount says.
std::vector<Fields> counted(const Fields& owner, const char* name) {
  std::vector<Fields> all;
  for (const Fields& one : owner.objects(name)) {
    const std::uint64_t count = one.optional_number("@Redfish.RequestedCount").value_or(1);
    if (count > Planner::max_parts - all.size())
      refuse_value("@Redfish.RequestedCount", fmt::format("at most {} in all", Planner::max_parts));
    all.insert(all.end(), count, one);
  }
  return all;
}

bool has_properties(const Json& resource, const Fields& wanted) {
  const auto items = wanted.json().items();
  return std::all_of(items.begin(), items.end(), [&](const auto& item) {
    return item.key().starts_with('@') ||
           (resource.contains(item.key()) && resource.at(item.key()) == item.value());
  });
}

[[noreturn]] void refuse_missing_block(const std::string& path) {
  refuse_composition(
      Errc::not_found, "ResourceBlockNotFound", uri::last_segment(path),
      fmt::format("there is no block at {}; `weft tree CompositionService` lists them", base::cited(path)));
}

std::string fabric_of(const Device& device) { return uri::parent(uri::parent(device.endpoint)); }

}  // namespace

Plan Planner::resize(const std::string& system, const std::string& block_path, bool add) {
  take_step([&] {
    if (!blocks_.assemblies().contains(system)) base::fail(Errc::not_found, "the system has been decomposed");
    Assembly wanted = present(system);
    const std::string block = uri::last_segment(block_path);
    if (add) {
      add_block(wanted, block_path);
    } else if (!wanted.has(block) && blocks_.show(block, {.tenant = plan_.tenant}).is_null()) {
      refuse_missing_block(block_path);
    } else if (const Chunk* const chunk = blocks_.region(block)) {
      wanted.regions.erase(chunk->id);
    } else if (wanted.devices.erase(block) == 0 && wanted.host == block) {
      wanted.host.clear();
    }
    return settle(system, std::move(wanted));
  });
  return std::move(plan_);
}

Plan::Step Planner::compose_system(const Fields& request, const std::string& stanza) {
  request.allow_only(
      {"Name", "Description", "SystemType", "Links", "Processors", "Memory", "Storage", "Oem"});
  request.object_or_empty("Links").allow_only({"ResourceBlocks"});
  request.oem_or_empty().allow_only({"Regions", "Job"});
  Assembly system{plan_.tenant, request.text_or("Name", stanza)};
  if (!is_identifier(system.name))
    refuse_value("Name", "1 to 64 letters, digits, dots, dashes and underscores, or else the StanzaId must");
  mention("system", system.name);
  const std::string id = Blocks::system_id(plan_.tenant, system.name);
  if (request.oem_or_empty().has("Job")) return compose_job(id, std::move(system), request);
  system.own_regions = present(id).own_regions;

  for (const std::string& link : request.object_or_empty("Links").links("ResourceBlocks"))
    add_block(system, link);
  for (const std::string& name : request.oem_or_empty().texts("Regions"))
    system.regions.insert(own_region(name).id);
  match_processors(system, present(id), request);
  provide_memory(system, request);
  return settle(id, std::move(system));
}

Plan::Step Planner::decompose_system(const Fields& request) {
  request.allow_only({"Name"});
  const std::string id = request.has("Name") ? Blocks::system_id(plan_.tenant, request.text("Name"))
                                             : uri::last_segment(request.text("@odata.id"));
  if (!id.starts_with("composed-"))
    base::fail(Errc::invalid_argument, "{} is not a composed system", base::cited(id));
  const Assembly system = present(id);
  if (system.tenant != plan_.tenant) return {.gone = {{"Name", request.text_or("Name", "")}}};
  mention("system", system.name);
  if (!system.job &&
      !std::all_of(system.own_regions.begin(), system.own_regions.end(),
                   [&](const std::string& chunk) { return shop_.estate.ledger().find(chunk) != nullptr; }))
    base::fail(Errc::service_unavailable,
               "a region of the system is in a pool whose agent is not running; start that again");
  plan_.systems[id] = std::nullopt;
  return {id, "Remove", blocks_.show_system(id, system)};
}

/// Of the systems that go, those that no other system has and no other stanza names.
void Planner::release_own_regions() {
  for (Plan::Step& step : plan_.steps) {
    if (step.gone.is_null()) continue;
    const Assembly system = present(step.subject);
    for (const std::string& id : system.own_regions) {
      const Chunk* const chunk = shop_.estate.ledger().find(id);
      const std::string& name =
          chunk != nullptr ? chunk->name : shop_.estate.ledger().absentees().at(id).name;
      if (system.job.keeps_scratch && name.starts_with(scratch_of_job(system.name))) continue;
      if (system_with(id) != nullptr || mentioned_.contains({"region", name})) continue;
      plan_.released.insert(id);
      step.gone["Oem"]["Weft"]["Released"].push_back(name);
    }
  }
}

void Planner::add_block(Assembly& system, const std::string& path) const {
  const std::string block = uri::parent(path) == uri::blocks ? uri::last_segment(path) : "";
  if (const Chunk* const chunk = blocks_.region(block); chunk != nullptr && chunk->tenant == plan_.tenant) {
    system.regions.insert(own_region(chunk->name).id);
  } else if (blocks_.device(block) != nullptr) {
    system.devices.emplace(block, "");
  } else if (!blocks_.host(block).empty()) {
    if (!system.host.empty() && system.host != block)
      refuse_composition(Errc::invalid_argument, "ResourceBlockInvalid", block,
                         "a system has one host; leave one of them out");
    system.host = block;
  } else if (blocks_.pool(block) != nullptr) {
    refuse_composition(Errc::invalid_argument, "ResourceBlockInvalid", block,
                       "a pool is shared; compose a region from it, and give the system that");
  } else {
    refuse_missing_block(path);
  }
}

/// What the system has already comes first, so that a second Apply changes nothing.
void Planner::match_processors(Assembly& system, const Assembly& before, const Fields& request) const {
  std::vector<Fields> wanted = counted(request.object_or_empty("Processors"), "Members");
  if (wanted.empty()) return;
  // CPUs are the host's own.
  std::erase_if(wanted, [](const Fields& one) { return one.text_or("ProcessorType", "CPU") == "CPU"; });
  std::vector<std::string> hosts =
      system.host.empty() ? blocks_.hosts() : std::vector{blocks_.host(system.host)};
  std::vector<Device> devices = shop_.catalogue.devices();
  std::stable_partition(hosts.begin(), hosts.end(),
                        [&](const std::string& path) { return before.has(Blocks::of_hardware(path)); });
  std::stable_partition(devices.begin(), devices.end(),
                        [&](const Device& one) { return before.has(Blocks::of_hardware(one.resource)); });

  for (const std::string& host : hosts) {
    Assembly trial = system;
    trial.host = Blocks::of_hardware(host);
    const auto take = [&](const Fields& need) {
      return std::any_of(devices.begin(), devices.end(), [&](const Device& device) {
        const std::string block = Blocks::of_hardware(device.resource);
        return !trial.has(block) && is_free(block, before) &&
               has_properties(shop_.atlas.read(device.resource), need) &&
               !initiator_of(host, device).empty() && trial.devices.emplace(block, "").second;
      });
    };
    if (!is_free(trial.host, before) || !std::all_of(wanted.begin(), wanted.end(), take)) continue;
    system = std::move(trial);
    return;
  }
  refuse_composition(
      Errc::pool_full, "NoResourceMatch", "Processor",
      "no free host has such processors free on its fabric; ask for fewer, or decompose a system");
}

void Planner::provide_memory(Assembly& system, const Fields& request) {
  std::vector<std::string> initiators;
  if (!system.host.empty()) initiators.push_back(lower_case(uri::last_segment(blocks_.host(system.host))));
  std::size_t count = 0;
  const auto add = [&](LeaseRequest wanted) {
    wanted.name = fmt::format("{}.{}{}", system.name, wanted.block ? "drive" : "memory", count++);
    const Chunk& chunk = provide({.request = wanted, .initiators = initiators});
    system.regions.insert(chunk.id);
    if (is_new(chunk)) system.own_regions.insert(chunk.id);
  };
  for (const Fields& memory : counted(request.object_or_empty("Memory"), "Members")) {
    memory.allow_only({"CapacityMiB", "OperatingMemoryModes"});
    const std::vector<std::string> modes = memory.texts("OperatingMemoryModes");
    add({.size_bytes = capacity_in(memory),
         .persistent = std::find(modes.begin(), modes.end(), "PMEM") != modes.end()});
  }
  count = 0;
  for (const Fields& storage : counted(request.object_or_empty("Storage"), "Members")) {
    storage.allow_only({"Drives"});
    for (const Fields& drive : counted(storage, "Drives")) {
      drive.allow_only({"CapacityBytes"});
      add({.size_bytes = drive.number("CapacityBytes"), .block = true});
    }
  }
}

const std::string& Planner::initiator_of(const std::string& host, const Device& device) const {
  const auto [known, fresh] = initiators_.try_emplace(fabric_of(device));
  if (fresh) known->second = initiators_of_systems(shop_.atlas, known->first);
  return known->second[host];
}

bool Planner::is_free(const std::string& block, const Assembly& before) const {
  return before.has(block) || (blocks_.user_of(block).empty() && !blocks_.claims.contains(block) &&
                               !blocks_.is_leaving(block) && !plan_.claimed.contains(block));
}

/// Claims what is new to the system, and plans a zone for each device that has none.
Plan::Step Planner::settle(const std::string& id, Assembly system) {
  const Assembly before = present(id);
  if (before.job)
    base::fail(Errc::busy, "the system {} is a running job's, and is not changed; choose another name",
               before.name);
  std::erase_if(system.own_regions,
                [&](const std::string& chunk) { return !system.regions.contains(chunk); });
  const auto claim = [&](const std::string& block) {
    if (!is_free(block, before))
      refuse_composition(Errc::busy, "ResourceBlockInUse", block,
                         fmt::format("{} is reserved, or part of another system; take it out of that first, "
                                     "in a manifest of its own",
                                     block));
    if (!before.has(block)) plan_.claimed.insert(block);
  };
  if (!system.host.empty()) claim(system.host);
  if (!before.devices.empty() && !system.host.empty() && system.host != before.host)
    base::fail(Errc::busy, "the system's devices are attached to {}; remove them before changing the host",
               before.host);

  for (auto& [block, zone] : system.devices) {
    claim(block);
    if (system.host.empty())
      refuse_composition(Errc::invalid_argument, "ResourceBlockInvalid", block,
                         "a device is attached to a host; give the system the block of one");
    if (before.has(block) && shop_.works.find(before.devices.at(block)) != nullptr) {
      zone = before.devices.at(block);
      continue;
    }
    const Device* const device = blocks_.device(block);
    const std::string initiator = device == nullptr ? "" : initiator_of(blocks_.host(system.host), *device);
    if (initiator.empty())
      throw Complaint(
          Errc::no_path,
          fmt::format("{} has no initiator on the fabric of {}; choose another host", system.host, block),
          "Composition.1.1.IncompatibleZone");
    const std::string name = shop_.works.prefix() + base::random_hex(16);
    zone = uri::child(fabric_of(*device) + "/Zones", name);
    plan_.zones.emplace(zone, Plan::Zone{block, zone_resource(name, initiator, device->endpoint)});
  }
  if (system == before) return {id};
  plan_.systems[id] = std::move(system);
  return {id, before.tenant.empty() ? "Create" : "Update"};
}

/// Without the regions that are gone. An empty one, if there is none.
Assembly Planner::present(const std::string& id) const {
  const auto found = blocks_.assemblies().find(id);
  Assembly system = found == blocks_.assemblies().end() ? Assembly() : found->second;
  for (std::set<std::string>* chunks : {&system.regions, &system.own_regions}) {
    std::erase_if(*chunks, [&](const std::string& chunk) {
      return blocks_.region(Blocks::of_region(chunk)) == nullptr &&
             !shop_.estate.ledger().absentees().contains(chunk);
    });
  }
  return system;
}

}  // namespace weft::control
