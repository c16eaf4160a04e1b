#include "control/service/ledger.hpp"

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/redfish/names.hpp"

namespace weft::control {

namespace {

using base::format_size;

std::string key_of(const std::string& tenant, const std::string& name) { return tenant + '/' + name; }

bool fits(std::optional<std::uint64_t> quota, std::uint64_t used_bytes, std::uint64_t more_bytes) {
  return !quota || (used_bytes <= *quota && more_bytes <= *quota - used_bytes);
}

}  // namespace

Chunk& Ledger::reserve(const Demand& demand) {
  const LeaseRequest& request = demand.request;
  if (request.size_bytes == 0)
    base::fail(Errc::invalid_argument, "the size is zero; ask for at least 1 byte");
  if (request.keep && request.name.empty()) {
    base::fail(Errc::invalid_argument, "kept memory needs a name, or nobody could reach or release it");
  }
  check_copies(request);
  if (!request.name.empty()) check_name(demand.tenant, request.name);
  check_quota(demand, likely_pool(demand));
  Placement placement = compose(pools_, demand, limits_.policy);
  const Pool& pool = pools_.at(placement.pool);
  check_quota(demand, pool);
  if (request.copies > 1 && pool.persistent)
    base::fail(Errc::invalid_argument, "only volatile memory is mirrored, and {} is persistent", pool.name);
  // A request that names a persistent pool gets persistent memory without saying so.
  const bool keep = request.kept() || (pool.persistent && !request.pool.empty() && !request.name.empty());
  return adopt({.id = pool.id_prefix + base::random_hex(16),
                .pool = std::move(placement.pool),
                .tenant = demand.tenant,
                .name = request.name,
                .size_bytes = request.size_bytes,
                .node = placement.node,
                .keep = keep,
                .uncleared = pool.foreign,
                .mappable = request.mappable,
                .copies = request.copies});
}

void Ledger::check_copies(const LeaseRequest& request) {
  if (request.copies != 1 && request.copies != 2)
    base::fail(Errc::limit_exceeded, "a region has 1 or 2 copies, not {}", request.copies);
  if (request.copies == 1) return;
  if (request.mappable)
    base::fail(
        Errc::invalid_argument,
        "a mirror is never mapped; ask for one copy, or do without a pointer and the mapped transport");
  if (request.persistent || request.block)
    base::fail(Errc::invalid_argument, "only volatile memory is mirrored; ask for one copy");
}

Chunk& Ledger::reserve_follower(Chunk& region, const Demand& demand) {
  Placement placement = compose(pools_, demand, limits_.policy);
  Chunk& follower = adopt({.id = base::random_hex(16),
                           .pool = std::move(placement.pool),
                           .tenant = region.tenant,
                           .size_bytes = region.size_bytes,
                           .node = placement.node,
                           .primary = region.id});
  region.followers.insert(follower.id);
  return follower;
}

void Ledger::swap_roles(Chunk& region, Chunk& follower) {
  std::swap(region, follower);
  std::swap(region.id, follower.id);
  std::swap(region.pool, follower.pool);
  std::swap(region.node, follower.node);
  if (!follower.name.empty()) names_[key_of(follower.tenant, follower.name)] = &follower;
  follower.followers.erase(follower.id);
  follower.followers.insert(region.id);
  for (const std::string& id : follower.followers) chunks_.at(id).primary = follower.id;
}

bool Ledger::worth_waiting(const Demand& demand, Errc refusal) const {
  if (refusal != Errc::pool_full && refusal != Errc::quota_reached && refusal != Errc::service_unavailable) {
    return false;
  }
  Charge charge = charge_of(demand.tenant);
  const Pool pool = likely_pool(demand);
  return fits(charge.quota.of(pool), charge.used_bytes.of(pool) - charge.set_aside_bytes.of(pool),
              pool.footprint(demand.request.size_bytes)) &&
         could_compose_soon(pools_, demand);
}

Chunk& Ledger::adopt(Chunk chunk) {
  Pool& pool = pools_.at(chunk.pool);
  Charge& charge = charges_[chunk.tenant];
  const bool ended = chunk.state == Chunk::State::ended;
  if (ended) chunk.state = Chunk::State::live;
  pool.used_bytes += pool.footprint(chunk.size_bytes);
  charge.used_bytes.of(pool) += pool.footprint(chunk.size_bytes);
  ++charge.chunks;
  const std::string id = chunk.id;
  Chunk& entry = chunks_.emplace(id, std::move(chunk)).first->second;
  if (!entry.name.empty()) charge.names += names_.emplace(key_of(entry.tenant, entry.name), &entry).second;
  if (ended) end(entry);
  return entry;
}

Chunk* Ledger::find(const std::string& id) noexcept {
  const auto found = chunks_.find(id);
  return found == chunks_.end() ? nullptr : &found->second;
}

Chunk* Ledger::find_name(const std::string& tenant, const std::string& name) {
  const auto found = names_.find(key_of(tenant, name));
  return found == names_.end() ? nullptr : found->second;
}

Chunk& Ledger::named(const std::string& tenant, const std::string& name) {
  check_region_reference(name);
  check_present(tenant, name, Errc::service_unavailable);
  Chunk* found = find_name(tenant, name);
  if (const auto other = names_.find(name);
      found == nullptr && other != names_.end() && other->second->grants.contains(tenant))
    found = other->second;
  if (const auto away = absent_names_.find(name);
      found == nullptr && away != absent_names_.end() && absentees_.at(away->second).grants.contains(tenant))
    check_present(absentees_.at(away->second).tenant, absentees_.at(away->second).name,
                  Errc::service_unavailable);
  // The code is the same as before it was asked for, since programs poll for it.
  if (found != nullptr && found->state == Chunk::State::pending)
    base::fail(Errc::not_found, "the region \"{}\" is still being made; try again", name);
  if (found == nullptr || found->state != Chunk::State::live) {
    base::fail(Errc::not_found, "no region is named \"{}\"; `weft leases` lists the names", name);
  }
  return *found;
}

void Ledger::end(Chunk& chunk) {
  if (chunk.state == Chunk::State::ended) return;
  Pool& pool = pools_.at(chunk.pool);
  Charge& charge = charges_[chunk.tenant];
  pool.set_aside_bytes += pool.footprint(chunk.size_bytes);
  charge.set_aside_bytes.of(pool) += pool.footprint(chunk.size_bytes);
  charge.names -= names_.erase(key_of(chunk.tenant, chunk.name));
  chunk.name.clear();
  chunk.leases.clear();
  chunk.grants.clear();
  chunk.keep = false;
  chunk.state = Chunk::State::ended;
}

void Ledger::forget(const std::string& id) {
  const auto found = chunks_.find(id);
  if (found == chunks_.end()) return;
  Chunk& chunk = found->second;
  end(chunk);
  Pool& pool = pools_.at(chunk.pool);
  const std::uint64_t bytes = pool.footprint(chunk.size_bytes);
  Charge& charge = charges_[chunk.tenant];
  pool.used_bytes -= bytes;
  pool.set_aside_bytes -= bytes;
  charge.used_bytes.of(pool) -= bytes;
  charge.set_aside_bytes.of(pool) -= bytes;
  --charge.chunks;
  chunks_.erase(found);
}

void Ledger::add_absentee(const std::string& id, Absentee absentee) {
  if (!absentee.name.empty()) absent_names_[key_of(absentee.tenant, absentee.name)] = id;
  absentees_[id] = std::move(absentee);
}

void Ledger::drop_absentee(const std::string& id) {
  if (const auto dropped = absentees_.extract(id))
    absent_names_.erase(key_of(dropped.mapped().tenant, dropped.mapped().name));
}

bool Ledger::is_taken(const std::string& tenant, const std::string& name) const {
  return names_.contains(key_of(tenant, name)) || absent_names_.contains(key_of(tenant, name));
}

base::Striping Ledger::striping_of(const std::string& tenant, const std::string& name) const {
  for (base::Striping striping{2}; striping.count <= base::Striping::max_count; ++striping.count) {
    for (unsigned index = 0; index < striping.count; ++index) {
      const std::string stripe = striping.name_of(name, index);
      const auto other = names_.find(stripe);
      if (is_taken(tenant, stripe) || (other != names_.end() && other->second->grants.contains(tenant)))
        return striping;
    }
  }
  return {};
}

Charge Ledger::charge_of(const std::string& tenant) const {
  const auto found = charges_.find(tenant);
  Charge charge = found == charges_.end() ? Charge{} : found->second;
  for (auto* quota : {&charge.quota.memory, &charge.quota.persistent, &charge.quota.block}) {
    if (!*quota) *quota = limits_.quota_bytes;
  }
  return charge;
}

void Ledger::check_present(const std::string& tenant, const std::string& name, Errc code) const {
  const auto found = absent_names_.find(key_of(tenant, name));
  if (found == absent_names_.end()) return;
  base::fail(code,
             "the region \"{}\" is in the persistent pool {}, whose agent is not running; start that again",
             name, absentees_.at(found->second).pool);
}

void Ledger::check_name(const std::string& tenant, const std::string& name) const {
  check_region_name(name);
  check_present(tenant, name, Errc::name_taken);
  if (const auto found = names_.find(key_of(tenant, name));
      found != names_.end() && found->second->state == Chunk::State::reserved)
    base::fail(Errc::name_taken,
               "the name \"{}\" is reserved for a manifest; delete that reservation, or choose another name",
               name);
  if (is_taken(tenant, name)) {
    base::fail(Errc::name_taken,
               "a region is already named \"{}\"; attach to it, release it, or choose another name", name);
  }
  if (const std::size_t names = charge_of(tenant).names; names >= limits_.max_names) {
    base::fail(Errc::names_full,
               "cannot add the name \"{}\": {} of {} names are in use; release one, or raise max_names under "
               "[daemon] in weft.toml",
               name, names, limits_.max_names);
  }
}

Pool Ledger::likely_pool(const Demand& demand) const {
  const auto named = pools_.find(demand.request.pool);
  if (named != pools_.end()) return named->second;
  return {.persistent = demand.request.persistent, .block = demand.request.block};
}

void Ledger::check_quota(const Demand& demand, const Pool& pool) const {
  Charge charge = charge_of(demand.tenant);
  const std::uint64_t size_bytes = demand.request.size_bytes;
  const std::uint64_t each = pool.footprint(size_bytes);
  const std::uint64_t all = demand.request.copies == 1 ? each : each + std::min(each, UINT64_MAX - each);
  if (fits(charge.quota.of(pool), charge.used_bytes.of(pool), all)) return;
  base::fail(Errc::quota_reached,
             "cannot lease {} more {}: the tenant holds {} of its quota of {}; release a lease, or raise the "
             "quota with `weft tenants set` or under [daemon] in weft.toml",
             format_size(size_bytes),
             pool.block                  ? "block storage"
             : pool.persistent           ? "persistent memory"
             : demand.request.copies > 1 ? "memory in two copies"
                                         : "memory",
             format_size(charge.used_bytes.of(pool)), format_size(charge.quota.of(pool).value_or(0)));
}

}  // namespace weft::control
