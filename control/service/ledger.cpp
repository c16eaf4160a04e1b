#include "control/service/ledger.hpp"

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/redfish/names.hpp"

namespace weft::control {

using base::format_size;
using base::MemorySource;

Chunk& Ledger::reserve(const Demand& demand) {
  const LeaseRequest& request = demand.request;
  if (request.size_bytes == 0)
    base::fail(Errc::invalid_argument, "the size is zero; ask for at least 1 byte");
  if (request.keep && request.name.empty()) {
    base::fail(Errc::invalid_argument, "kept memory needs a name, or nobody could reach or release it");
  }
  if (!request.name.empty()) check_name(request.name);
  const auto check_quota = [&](std::uint64_t rounding_bytes) {
    const Charge charge = charge_of(demand.account);
    if (within_quota(charge.used_bytes + rounding_bytes, demand)) return;
    base::fail(Errc::quota_reached,
               "cannot lease {} more: the account holds {} of its quota of {}; release a lease, or raise the "
               "quota under [daemon] in weft.toml",
               format_size(request.size_bytes), format_size(charge.used_bytes),
               format_size(limits_.quota_bytes.value_or(0)));
  };
  check_quota(0);
  Placement placement = compose(pools_, demand);
  check_quota(pools_.at(placement.pool).footprint(request.size_bytes) -
              MemorySource::footprint(request.size_bytes));
  // A request that names a persistent pool gets persistent memory without saying so.
  const bool keep = request.kept() ||
                    (pools_.at(placement.pool).persistent && !request.pool.empty() && !request.name.empty());
  return adopt({.id = base::random_hex(16),
                .pool = std::move(placement.pool),
                .account = demand.account,
                .name = request.name,
                .size_bytes = request.size_bytes,
                .node = placement.node,
                .keep = keep});
}

bool Ledger::worth_waiting(const Demand& demand, Errc refusal) const {
  if (refusal != Errc::pool_full && refusal != Errc::quota_reached && refusal != Errc::service_unavailable) {
    return false;
  }
  const Charge charge = charge_of(demand.account);
  return within_quota(charge.used_bytes - charge.set_aside_bytes, demand) &&
         could_compose_soon(pools_, demand);
}

Chunk& Ledger::adopt(Chunk chunk) {
  const std::uint64_t bytes = pools_.at(chunk.pool).footprint(chunk.size_bytes);
  const bool ended = chunk.state == Chunk::State::ended;
  if (ended) chunk.state = Chunk::State::live;
  pools_.at(chunk.pool).used_bytes += bytes;
  charges_[chunk.account].used_bytes += bytes;
  const std::string id = chunk.id;
  Chunk& entry = chunks_.emplace(id, std::move(chunk)).first->second;
  if (!entry.name.empty()) names_.emplace(entry.name, &entry);
  if (ended) end(entry);
  return entry;
}

Chunk* Ledger::find(const std::string& id) noexcept {
  const auto found = chunks_.find(id);
  return found == chunks_.end() ? nullptr : &found->second;
}

Chunk* Ledger::find_name(const std::string& name) noexcept {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second;
}

Chunk& Ledger::named(const std::string& name) {
  check_region_name(name);
  check_present(name, Errc::service_unavailable);
  Chunk* const found = find_name(name);
  if (found == nullptr || found->state != Chunk::State::live) {
    base::fail(Errc::not_found, "no region is named \"{}\"; `weft leases` lists the names", name);
  }
  return *found;
}

void Ledger::end(Chunk& chunk) {
  if (chunk.state == Chunk::State::ended) return;
  const std::uint64_t bytes = pools_.at(chunk.pool).footprint(chunk.size_bytes);
  pools_.at(chunk.pool).set_aside_bytes += bytes;
  charges_[chunk.account].set_aside_bytes += bytes;
  names_.erase(chunk.name);
  chunk.name.clear();
  chunk.leases.clear();
  chunk.keep = false;
  chunk.state = Chunk::State::ended;
}

void Ledger::forget(const std::string& id) {
  const auto found = chunks_.find(id);
  if (found == chunks_.end()) return;
  Chunk& chunk = found->second;
  end(chunk);
  const std::uint64_t bytes = pools_.at(chunk.pool).footprint(chunk.size_bytes);
  Pool& pool = pools_.at(chunk.pool);
  Charge& charge = charges_[chunk.account];
  pool.used_bytes -= bytes;
  pool.set_aside_bytes -= bytes;
  charge.used_bytes -= bytes;
  charge.set_aside_bytes -= bytes;
  chunks_.erase(found);
}

void Ledger::add_absentee(const std::string& id, Absentee absentee) {
  if (!absentee.name.empty()) absent_names_[absentee.name] = absentee.pool;
  absentees_[id] = std::move(absentee);
}

void Ledger::drop_absentee(const std::string& id) {
  if (const auto dropped = absentees_.extract(id)) absent_names_.erase(dropped.mapped().name);
}

void Ledger::check_present(const std::string& name, Errc code) const {
  const auto found = absent_names_.find(name);
  if (found == absent_names_.end()) return;
  base::fail(code,
             "the region \"{}\" is in the persistent pool {}, whose agent is not running; start that again",
             name, found->second);
}

void Ledger::check_name(const std::string& name) const {
  check_region_name(name);
  check_present(name, Errc::name_taken);
  if (names_.contains(name)) {
    base::fail(Errc::name_taken,
               "a region is already named \"{}\"; attach to it, release it, or choose another name", name);
  }
  if (names_.size() >= limits_.max_names) {
    base::fail(Errc::names_full,
               "cannot add the name \"{}\": {} of {} names are in use; release one, or raise max_names under "
               "[daemon] in weft.toml",
               name, names_.size(), limits_.max_names);
  }
}

Ledger::Charge Ledger::charge_of(const std::string& account) const {
  const auto found = charges_.find(account);
  return found == charges_.end() ? Charge{} : found->second;
}

bool Ledger::within_quota(std::uint64_t used_bytes, const Demand& demand) const {
  if (!limits_.quota_bytes) return true;
  return used_bytes <= *limits_.quota_bytes &&
         MemorySource::footprint(demand.request.size_bytes) <= *limits_.quota_bytes - used_bytes;
}

}  // namespace weft::control
