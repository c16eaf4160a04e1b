#include "control/service/composition/planner.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::control {
namespace {

std::uint64_t size_in(const Fields& request) {
  const Fields oem = request.oem_or_empty();
  if (oem.has("Size"))
    return oem.json().at("Size").is_string() ? base::parse_size(oem.text("Size")) : oem.number("Size");
  if (oem.has("SizeBytes")) return oem.number("SizeBytes");
  const std::vector<Fields> memory = request.objects("Memory");
  const std::vector<Fields> drives = request.objects("Drives");
  if (memory.size() + drives.size() != 1)
    base::fail(Errc::invalid_argument,
               "the region has no one size; give Oem.Weft.Size, one Memory with CapacityMiB, or one of "
               "Drives with CapacityBytes");
  return memory.empty() ? drives[0].number("CapacityBytes") : capacity_in(memory[0]);
}

std::string kind_in(const Fields& request, const Pool* pool) {
  const std::vector<std::string> types = request.texts("ResourceBlockType");
  const bool storage =
      request.has("Drives") || std::find(types.begin(), types.end(), "Storage") != types.end();
  std::string kind = base::folded(request.oem_or_empty().text_or("Kind", storage           ? "block"
                                                                         : pool != nullptr ? kind_of(*pool)
                                                                                           : "memory"));
  if (kind != "memory" && kind != "persistent" && kind != "block")
    refuse_value("Kind", "memory, persistent or block");
  return kind;
}

}  // namespace

std::uint64_t capacity_in(const Fields& memory) {
  constexpr std::uint64_t most_mib = std::uint64_t{1} << 40;
  if (memory.number("CapacityMiB") > most_mib)
    refuse_value("CapacityMiB", fmt::format("at most {}", most_mib));
  return memory.number("CapacityMiB") << 20;
}

void refuse_composition(Errc code, const char* key, const std::string& argument,
                        const std::string& sentence) {
  throw Complaint(code, sentence, std::string("Composition.1.1.") + key, {argument});
}

Plan Planner::read(const Fields& manifest, std::string account) {
  account_ = std::move(account);
  manifest.allow_only({"Description", "Timestamp", "Expand", "Stanzas"});
  const std::vector<Fields> stanzas = manifest.objects("Stanzas");
  if (stanzas.size() > max_stanzas)
    base::fail(Errc::limit_exceeded, "the manifest exceeds the limit of {} stanzas", max_stanzas);
  if (stanzas.empty() || !std::all_of(stanzas.begin(), stanzas.end(),
                                      [](const Fields& stanza) { return stanza.has("Request"); }))
    throw Complaint(Errc::invalid_argument, "the manifest has no Stanzas, or one without a Request",
                    "Composition.1.1.EmptyManifest");
  for (const Fields& stanza : stanzas) take_step([&] { return read_stanza(stanza); });
  release_own_regions();
  return std::move(plan_);
}

Plan::Step Planner::read_stanza(const Fields& stanza) {
  stanza.allow_only({"StanzaId", "StanzaType", "OEMStanzaType", "Request", "Response"});
  const std::string type = base::folded(stanza.text("StanzaType"));
  const Fields request = stanza.object("Request");
  if (type == "composeresource") return compose_region(request, stanza.text_or("StanzaId", ""));
  if (type == "composesystem") return compose_system(request, stanza.text_or("StanzaId", ""));
  if (type == "decomposeresource") return decompose_region(request);
  if (type == "decomposesystem") return decompose_system(request);
  refuse_value("StanzaType", "ComposeResource, ComposeSystem, DecomposeResource or DecomposeSystem");
}

Plan::Step Planner::compose_region(const Fields& request, const std::string& stanza) {
  request.allow_only({"Name", "Description", "ResourceBlockType", "Memory", "Drives", "Links", "Oem"});
  request.object_or_empty("Links").allow_only({"SupplyingResourceBlocks"});
  const Fields oem = request.oem_or_empty();
  oem.allow_only({"Size", "SizeBytes", "Kind", "Pool", "Policy", "Grants"});

  std::string pool = oem.text_or("Pool", "");
  for (const std::string& link : request.object_or_empty("Links").links("SupplyingResourceBlocks")) {
    const Pool* const supplier =
        uri::parent(link) == uri::blocks ? blocks_.pool(uri::last_segment(link)) : nullptr;
    if (supplier == nullptr || !(pool.empty() || pool == supplier->name))
      refuse_composition(
          Errc::invalid_argument, "ResourceBlockInvalid", uri::last_segment(link),
          fmt::format("a region is supplied by one pool's block, and {} is not that", base::cited(link)));
    pool = supplier->name;
  }
  const Pool* const named = blocks_.pool(Blocks::of_pool(pool));
  const std::string kind = kind_in(request, named);
  if (named != nullptr && kind != kind_of(*named))
    base::fail(Errc::invalid_argument, "the pool {} is of the kind {}; ask for that, or name another", pool,
               kind_of(*named));
  LeaseRequest wanted{.size_bytes = size_in(request),

                      .pool = pool,
                      .name = request.text_or("Name", stanza),
                      .persistent = kind == "persistent",
                      .block = kind == "block"};
  if (oem.has("Policy")) wanted.policy = base::parse_pool_policy(oem.text("Policy"));
  const Grants grants = grants_in(oem);
  for (const auto& [tenant, rights] : grants) shop_.tenants.require_grantee(plan_.tenant, tenant);

  const Chunk& chunk = provide({wanted});
  const bool regrants = oem.has("Grants") && grants != chunk.grants;
  if (regrants) plan_.grants[chunk.id] = grants;
  return {Blocks::of_region(chunk.id), is_new(chunk) ? "Create" : regrants ? "Update" : "None"};
}

Plan::Step Planner::decompose_region(const Fields& request) {
  request.allow_only({"Name"});
  const Chunk* chunk = nullptr;
  if (request.has("Name")) {
    if (shop_.estate.ledger().is_taken(plan_.tenant, request.text("Name")))
      chunk = &own_region(request.text("Name"));
  } else if (const std::string link = request.text("@odata.id");
             link.starts_with(Blocks::path_of(Blocks::of_region("")))) {
    chunk = blocks_.region(uri::last_segment(link));
    chunk = chunk != nullptr && chunk->tenant == plan_.tenant ? &own_region(chunk->name) : nullptr;
  } else {
    refuse_composition(Errc::invalid_argument, "ResourceBlockInvalid", uri::last_segment(link),
                       fmt::format("{} is not a region's block", base::cited(link)));
  }
  if (chunk == nullptr) return {.gone = {{"Name", request.text_or("Name", "")}}};

  mention("region", chunk->name);
  const std::string block = Blocks::of_region(chunk->id);
  if (const Assembly* const system = system_with(chunk->id))
    refuse_composition(
        Errc::busy, "ResourceBlockInUse", block,
        fmt::format("the region is part of the system {}; take it out of that first", system->name));
  plan_.released.insert(chunk->id);
  return {block, "Remove", blocks_.show(block, {.tenant = plan_.tenant})};
}

/// What is there already is never replaced, since it may hold data.
Chunk& Planner::provide(Demand demand) {
  LeaseRequest& request = demand.request;
  if (request.name.empty())
    base::fail(Errc::invalid_argument, "the region has no name; give it a Name, or its stanza a StanzaId");
  mention("region", request.name);
  Ledger& ledger = shop_.estate.ledger();
  if (ledger.is_taken(plan_.tenant, request.name)) {
    Chunk& chunk = own_region(request.name);
    const Pool& pool = shop_.estate.pool_of(chunk);
    if (chunk.size_bytes == request.size_bytes && pool.block == request.block &&
        (pool.block || pool.persistent == request.persistent) &&
        (request.pool.empty() || request.pool == pool.name)) {
      return chunk;
    }
    base::fail(Errc::name_taken,
               "the region {} exists as {} of the kind {} in {}, and is never resized or moved; release it "
               "first, or choose another name",
               base::cited(chunk.name), base::format_size(chunk.size_bytes), kind_of(pool), pool.name);
  }

  if (plan_.made.size() + plan_.claimed.size() >= max_parts)
    base::fail(Errc::limit_exceeded, "the manifest exceeds the limit of {} new parts", max_parts);
  request.keep = true;
  if (pools_.contains(request.name)) request.pool = pools_.at(request.name);
  demand.tenant = plan_.tenant;
  Chunk& chunk = ledger.reserve(demand);
  chunk.state = Chunk::State::reserved;
  plan_.made.push_back(chunk.id);
  return chunk;
}

Chunk& Planner::own_region(const std::string& name) const {
  Ledger& ledger = shop_.estate.ledger();
  Chunk* chunk = ledger.find_name(plan_.tenant, name);
  if (chunk != nullptr && is_new(*chunk)) return *chunk;
  if (chunk != nullptr && chunk->state != Chunk::State::live) {
    refuse_composition(
        Errc::busy, "ResourceBlockInUse", Blocks::of_region(chunk->id),
        fmt::format("the name {} is reserved, or its region is being made; apply or delete that reservation",
                    base::cited(name)));
  }
  chunk = &ledger.named(plan_.tenant, name);
  if (chunk->tenant != plan_.tenant || !chunk->keep || plan_.released.contains(chunk->id))
    base::fail(Errc::name_taken, "the region {} is not one that this tenant keeps; choose another name",
               base::cited(name));
  return *chunk;
}

bool Planner::is_new(const Chunk& chunk) const {
  return std::find(plan_.made.begin(), plan_.made.end(), chunk.id) != plan_.made.end();
}

void Planner::mention(const char* kind, const std::string& name) {
  if (!mentioned_.emplace(kind, name).second)
    base::fail(Errc::invalid_argument, "the {} {} is in two stanzas; keep one of them", kind,
               base::cited(name));
}

const Assembly* Planner::system_with(const std::string& chunk) const {
  for (const auto& [id, system] : plan_.systems) {
    if (system && system->regions.contains(chunk)) return &*system;
  }
  for (const auto& [id, system] : blocks_.assemblies()) {
    if (!plan_.systems.contains(id) && system.regions.contains(chunk)) return &system;
  }
  return nullptr;
}

}  // namespace weft::control
