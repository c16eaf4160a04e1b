// The books of mirrors and moves. The Warden does what needs an agent.
#include <nlohmann/json.hpp>

#include "control/service/estate.hpp"

namespace weft::control {

void Estate::link_followers() {
  for (const auto& [id, stored] : ledger_.chunks()) {
    Chunk& chunk = *ledger_.find(id);
    if (!chunk.settled) tended_.insert(id);
    if (chunk.primary.empty()) continue;
    if (Chunk* const region = ledger_.find(chunk.primary);
        region != nullptr && region->state == Chunk::State::live) {
      region->followers.insert(id);
    } else {
      retire(chunk, ending::released);
    }
  }
}

Demand Estate::demand_for_copy(const Chunk& region) const {
  const Pool& own = pool_of(region);
  const bool mirror = region.copies > 1;
  // Whoever reaches the region now must reach its copy too.
  Demand demand{.request = {.size_bytes = region.size_bytes, .persistent = own.persistent, .copies = 2},
                .tenant = region.tenant,
                .host = own.host,
                .shunned_host = mirror ? own.host : ""};
  for (const auto& [name, pool] : ledger_.pools()) {
    if (mirror && homes_.at(name).agent == home_of(region).agent) {
      demand.barred[name] = "is on the server of the other copy";
    } else if (pool.degraded) {
      demand.barred[name] = "is degraded";
    } else if (pool.loopback && !own.loopback) {
      demand.barred[name] = "listens only on loopback";
    } else if (own.loopback && pool.host != own.host) {
      demand.barred[name] = "is on another host, and the region's own server listens only on loopback";
    }
  }
  return demand;
}

Chunk& Estate::add_follower(Chunk& region, const std::set<std::string>& tried) {
  Demand demand = demand_for_copy(region);
  demand.tried = tried;
  Chunk& follower = ledger_.reserve_follower(region, demand);
  tended_.insert(region.id);
  return follower;
}

Chunk* Estate::whole_follower(const Chunk& region, const std::function<bool(const Chunk&)>& fit) {
  for (const std::string& id : region.followers) {
    if (Chunk* const follower = ledger_.find(id); follower->whole && (!fit || fit(*follower)))
      return follower;
  }
  return nullptr;
}

void Estate::accept(Chunk& follower) {
  Chunk& region = *ledger_.find(follower.primary);
  const bool lacked = region.copies > 1 && whole_follower(region) == nullptr;
  follower.whole = true;
  save(follower);
  if (lacked) tell_holders(region, messages::copy_rebuilt, {follower.pool});
}

void Estate::unsettle(Chunk& region) {
  ++region.epoch;
  region.settled = false;
  tended_.insert(region.id);
  if (region.state == Chunk::State::live) save(region);
}

void Estate::settle(Chunk& region) {
  region.settled = true;
  if (region.ordered || region.copies > 1 || !region.followers.empty()) return;
  tended_.erase(region.id);
  save(region);
}

void Estate::promote(Chunk& region, Chunk& follower) {
  for (const std::string& id : std::set(region.followers)) {
    if (id != follower.id) end(*ledger_.find(id), ending::released);
  }
  chronicle_.post(messages::removed, {}, subject_of(region));
  ledger_.swap_roles(region, follower);
  Chunk &heir = follower, &former = region;
  former.broken = false;
  heir.ordered = heir.copies > 1;
  for (const std::string& id : heir.leases) {
    Holding& lease = *leases_.find(id);
    lease.chunk = heir.id;
    if (lease.deadline) save(lease);
  }
  tended_.erase(former.id);
  unsettle(heir);
  save(former);
  on_promotion(former.id, heir.id);
  chronicle_.post(messages::created, {}, subject_of(heir));
  tell_holders(heir, messages::region_moved, {heir.pool, former.pool});
}

void Estate::fail_over(Chunk& region) {
  if (region.state != Chunk::State::live) return;
  Chunk* const heir = whole_follower(region, [&](const Chunk& follower) {
    return home_of(region).agent->is_lost_beside(*home_of(follower).agent);
  });
  if (heir == nullptr) return;
  replace_lost(region, *heir);
  end(region, ending::lost);
}

void Estate::replace_lost(Chunk& region, Chunk& heir) {
  base::log(base::LogLevel::warning, "the copy of a region in {} takes over from that in {}", heir.pool,
            region.pool);
  promote(region, heir);
  region.whole = false;
  count_loss(heir, region.pool);
}

void Estate::give_up(Chunk& follower) {
  hand_on(follower);
  end(follower, ending::lost);
}

void Estate::hand_on(Chunk& chunk) {
  if (chunk.state != Chunk::State::live) return;
  if (!chunk.primary.empty()) {
    if (std::exchange(chunk.whole, false)) count_loss(*ledger_.find(chunk.primary), chunk.pool);
  } else if (Chunk* const heir = whole_follower(chunk, [&](const Chunk& follower) {
               return home_of(follower).agent != home_of(chunk).agent;
             })) {
    replace_lost(chunk, *heir);
  }
  if (!chunk.primary.empty()) retire(chunk, ending::lost);
}

void Estate::count_loss(Chunk& region, const std::string& pool) {
  if (region.copies == 1 || region.state != Chunk::State::live || whole_follower(region) != nullptr) return;
  ++region.copies_lost;
  save(region);
  tell_holders(region, messages::copy_lost, {pool});
}

void Estate::unlink(Chunk& chunk) {
  for (const std::string& id : std::set(chunk.followers)) end(*ledger_.find(id), ending::released);
  tended_.erase(chunk.id);
  chunk.whole = false;
  if (Chunk* const region = ledger_.find(std::exchange(chunk.primary, {}))) {
    region->followers.erase(chunk.id);
    region->settled = false;
  }
}

void Estate::tell_holders(const Chunk& region, const Message& message,
                          const std::vector<std::string>& arguments) {
  for (const std::string& id : region.leases) {
    if (const Holding* const lease = granted(id))
      chronicle_.post(message, arguments, {path_of(*lease), "Connection", lease->tenant(), lease->holder});
  }
}

void Estate::take_reports(const AgentLink& agent, const std::vector<Fields>& feeds) {
  for (const Fields& feed : feeds) {
    Chunk* const follower = ledger_.find(feed.identifier("Id"));
    const Chunk* const region = follower != nullptr ? ledger_.find(follower->primary) : nullptr;
    if (region == nullptr || home_of(*region).agent.get() != &agent) continue;
    follower->copied_bytes = std::min(feed.number("CopiedBytes"), follower->size_bytes);
    follower->broken = feed.text("State") == "Broken";
    if (feed.text("State") == "Whole" && !follower->whole) accept(*follower);
  }
}

void Estate::mark_staying(Holding& lease) {
  if (!std::exchange(lease.stays, true)) save(lease);
}

void Estate::set_draining(const std::string& pool, bool draining) {
  Pool& known = ledger_.pools().at(pool);
  if (known.draining == draining) return;
  draining ? journal_.put(Store::Kind::drain, pool, "{}") : journal_.erase(Store::Kind::drain, pool);
  set_health(known, known.degraded, draining);
}

}  // namespace weft::control
