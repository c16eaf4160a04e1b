#include "control/service/composer.hpp"

#include <fstream>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/places.hpp"
#include "base/text.hpp"
#include "base/topology.hpp"
#include "base/units.hpp"
#include "control/redfish/http.hpp"
#include "control/service/policy.hpp"

namespace weft::control {
namespace {

using base::format_size;

/// From the nearest miss to the farthest.
enum class Verdict {
  fits,
  full,
  unavailable,
  draining,
  barred,
  untrusted,
  loopback,
  unwired,
  remote,
  other_node,
  not_persistent,
  volatile_only,
  other_kind,
  foreign,
  other_tenant,
  tried
};

constexpr std::size_t max_reasons = 8;

/// A caller that names no host takes no lease yet, or knows what it does if it names the pool.
bool reaches(const Pool& pool, const Demand& demand) {
  if (demand.initiators.empty()) return !demand.request.pool.empty();
  return std::any_of(demand.initiators.begin(), demand.initiators.end(),
                     [&](const std::string& name) { return pool.initiators.contains(name); });
}

/// Persistent memory is slow, and its contents linger, so nobody gets it without asking. Any block
/// pool may be persistent.
bool is_asked(const Pool& pool, const Demand& demand) {
  const LeaseRequest& request = demand.request;
  if (!request.pool.empty()) return request.pool == pool.name;
  return pool.block == request.block && (pool.block || pool.persistent == request.persistent);
}

Verdict judge(const Pool& pool, const Demand& demand) {
  const LeaseRequest& request = demand.request;
  if (demand.tried.contains(pool.name)) return Verdict::tried;
  if (!pool.tenant.empty() && pool.tenant != demand.tenant) return Verdict::other_tenant;
  if (request.block != pool.block) return Verdict::other_kind;
  if (request.copies > 1 && pool.foreign) return Verdict::foreign;
  if (request.persistent && !pool.persistent) return Verdict::volatile_only;
  if (pool.foreign && !reaches(pool, demand)) return Verdict::unwired;
  if ((request.mappable || request.node) && !pool.is_local_to(demand)) return Verdict::remote;
  // A caller that names no host may well be on the pool's.
  if (pool.loopback && !demand.host.empty() && pool.host != demand.host) return Verdict::loopback;
  if (request.mappable && !pool.may_map(demand.tenant)) return Verdict::untrusted;
  if (request.node && (pool.stored() || (pool.node && pool.node != request.node))) return Verdict::other_node;
  // The demand then lists only the persistent nodes. What another host's nodes are made of is not known.
  if (request.tier == Tier::persistent && !pool.persistent &&
      (pool.host != demand.host || pool.on_device() ||
       (pool.node && demand.place_of(*pool.node) == demand.nodes.size()))) {
    return Verdict::not_persistent;
  }
  if (demand.barred.contains(pool.name)) return Verdict::barred;
  if (pool.draining) return Verdict::draining;
  if (!pool.available) return Verdict::unavailable;
  return pool.footprint(request.size_bytes) > pool.free_bytes() ? Verdict::full : Verdict::fits;
}

using Cost = std::tuple<bool, bool, Policy::Cost>;

Cost cost(const Pool& pool, const Demand& demand, base::PoolPolicy policy) {
  return {pool.degraded || pool.failed_to_wake, !pool.host.empty() && pool.host == demand.shunned_host,
          Policy::of(demand.request.policy.value_or(policy)).cost(pool, demand)};
}

std::optional<unsigned> node_in(const Pool& pool, const Demand& demand) {
  if (pool.node || pool.stored()) return pool.node;
  if (demand.request.node) return demand.request.node;
  if (pool.host != demand.host || demand.request.tier == Tier::any || demand.nodes.empty()) return {};
  return demand.nodes.front();
}

std::string reason(const Pool& pool, Verdict verdict, const Demand& demand) {
  switch (verdict) {
    case Verdict::draining: return pool.name + " is being drained";
    case Verdict::barred: return pool.name + ' ' + demand.barred.at(pool.name);
    case Verdict::unavailable: return pool.name + " is unavailable because its agent does not answer";
    case Verdict::loopback: return pool.name + " listens on a loopback address of another host";
    case Verdict::unwired: return pool.name + " is on a fabric that has no initiator for this host";
    case Verdict::remote: return pool.name + " is reachable only over the fabric";
    case Verdict::untrusted: return pool.name + " is a DAX device that this tenant may not map";
    case Verdict::volatile_only: return pool.name + " is not persistent";
    case Verdict::other_kind: return pool.name + (pool.block ? " is a block pool" : " is a memory pool");
    case Verdict::foreign: return pool.name + " is another vendor's, and cannot keep a copy up to date";
    case Verdict::other_tenant: return pool.name + " is another tenant's";
    case Verdict::other_node:
      return pool.node ? fmt::format("{} is on node {}", pool.name, *pool.node)
                       : pool.name + " is on no node";
    case Verdict::not_persistent: return pool.name + " is not on a persistent node of this host";
    case Verdict::tried: return pool.name + " could not commit the memory";
    default: break;
  }
  std::string text = fmt::format("{} has {} free of {}", pool.name, format_size(pool.free_bytes()),
                                 format_size(pool.size_bytes));
  if (pool.degraded) text += " and is degraded";
  if (pool.asleep) text += " and is powered down";
  if (pool.set_aside_bytes == 0) return text;
  return fmt::format("{} ({} of ended leases is still held)", text, format_size(pool.set_aside_bytes));
}

std::pair<Errc, const char*> code_and_cure(Verdict nearest) {
  switch (nearest) {
    case Verdict::full: return {Errc::pool_full, "release a lease, ask for less, or add a pool"};
    case Verdict::unavailable: return {Errc::service_unavailable, "start the agent again"};
    case Verdict::draining: return {Errc::pool_full, "add a pool, or run `weft drain --cancel`"};
    case Verdict::barred: return {Errc::pool_full, "add a pool with `weftd --join`"};
    case Verdict::loopback:
      return {Errc::no_path, "start its agent with an --address that this host can reach"};
    case Verdict::unwired:
      return {Errc::no_path, "set `system` under [foreign] to what `weft tree` calls this host"};
    case Verdict::remote: return {Errc::no_path, "add a pool on this host with `weftd --join`"};
    case Verdict::untrusted:
      return {Errc::no_path, "do without a pointer, or make the tenant that pool's `tenant` or `trusted`"};
    case Verdict::volatile_only:
      return {Errc::not_found, "name a pool that `weft pools` lists as persistent"};
    case Verdict::other_kind: return {Errc::not_found, "ask for that kind of region, or for another pool"};
    case Verdict::foreign: return {Errc::not_found, "add a pool with `weftd --join`"};
    case Verdict::other_tenant: return {Errc::denied, "ask for another pool"};
    case Verdict::other_node: return {Errc::not_found, "ask for another node, or add a pool on this one"};
    case Verdict::not_persistent: return {Errc::not_found, "add a pool on one, or ask for another tier"};
    default: return {Errc::out_of_memory, "ask for less"};
  }
}

[[noreturn]] void refuse(const Pools& pools, const Demand& demand) {
  const LeaseRequest& request = demand.request;
  std::multimap<Verdict, const Pool*> misses;
  for (const auto& [name, pool] : pools) {
    if (is_asked(pool, demand)) misses.emplace(judge(pool, demand), &pool);
  }
  if (misses.empty() && !request.pool.empty()) {
    base::fail(Errc::not_found, "there is no pool named {}; `weft pools` lists them",
               base::cited(request.pool));
  }
  if (misses.empty() && request.block) {
    base::fail(
        Errc::not_found,
        "there is no block pool; add one with `weft up --block SIZE` or `weftd --join URL --block SIZE`");
  }
  if (misses.empty() && request.persistent) {
    base::fail(
        Errc::not_found,
        "no pool is persistent; add one with `weftd --join URL --persistent SIZE --persistent-dir DIR`");
  }
  if (misses.empty() && !pools.empty()) {
    base::fail(
        Errc::not_found,
        "every pool is persistent or a block pool; ask for such a region, or add a pool with `weftd --join`");
  }
  if (misses.empty()) base::fail(Errc::pool_full, "there is no pool yet; add one with `weftd --join`");

  std::string reasons;
  std::size_t told = 0;
  for (const auto& [verdict, pool] : misses) {
    if (told == max_reasons) {
      reasons += fmt::format(", and {} more do no better", misses.size() - told);
      break;
    }
    if (told > 0) reasons += told + 1 == misses.size() ? ", and " : ", ";
    reasons += reason(*pool, verdict, demand);
    ++told;
  }
  const auto [code, cure] = code_and_cure(misses.begin()->first);
  base::fail(code, "no pool can give {} of {}{}{}{}: {}; {}", format_size(request.size_bytes),
             request.mappable ? "mappable " : "", request.persistent ? "persistent " : "",
             request.block ? "block storage" : "memory",
             request.node ? fmt::format(" on node {}", *request.node) : "", reasons, cure);
}

}  // namespace

bool Pool::may_map(const std::string& holder) const noexcept {
  return !on_device() || foreign || (!tenant.empty() && holder == tenant) ||
         std::find(trusted.begin(), trusted.end(), holder) != trusted.end();
}

bool Pool::is_local_to(const Demand& demand) const noexcept {
  return foreign ? !block && reaches(*this, demand) : host == demand.host;
}

std::vector<std::string> initiator_names(const base::ForeignConfig& config) {
  if (!config.system.empty()) return {lower_case(config.system)};
  std::vector<std::string> names{lower_case(base::host_name())};
  for (const char* file : {"/sys/class/dmi/id/product_uuid", "/etc/nvme/hostnqn"}) {
    if (std::string name; std::ifstream(file) >> name) names.push_back(lower_case(name));
  }
  return names;
}

Demand demand_from_here(const LeaseRequest& request) {
  Demand demand{.request = request, .host = base::host_identity()};
  for (const base::Node& node : base::Topology::host().rank(request.tier)) demand.nodes.push_back(node.index);
  return demand;
}

Placement compose(const Pools& pools, const Demand& demand, base::PoolPolicy policy) {
  const std::optional<unsigned> node = demand.request.node;
  if (demand.request.block && (demand.request.mappable || node || demand.request.tier != Tier::any))
    base::fail(Errc::invalid_argument,
               "a block region is never mappable, and has no tier or node; leave those out");
  if (node ? demand.place_of(*node) == demand.nodes.size()
           : demand.request.tier == Tier::persistent && !demand.request.persistent && demand.nodes.empty()) {
    base::fail_no_node(demand.request.tier, node);
  }
  const Pool* best = nullptr;
  for (const auto& [name, pool] : pools) {
    if (!is_asked(pool, demand) || judge(pool, demand) != Verdict::fits) continue;
    if (best == nullptr || cost(pool, demand, policy) < cost(*best, demand, policy)) best = &pool;
  }
  if (best == nullptr) refuse(pools, demand);
  return {best->name, node_in(*best, demand)};
}

std::vector<PoolVerdict> explain(const Pools& pools, const Demand& demand, base::PoolPolicy policy) {
  std::multimap<Cost, const Pool*> fitting;
  std::multimap<Verdict, PoolVerdict> misses;
  for (const auto& [name, pool] : pools) {
    const Verdict verdict = judge(pool, demand);
    if (verdict != Verdict::fits) {
      misses.emplace(verdict, PoolVerdict{name, {}, reason(pool, verdict, demand)});
    } else if (!is_asked(pool, demand)) {
      const char* why =
          demand.request.pool.empty() ? " is persistent, which was not asked for" : " was not asked for";
      misses.emplace(Verdict::tried, PoolVerdict{name, {}, name + why});
    } else {
      fitting.emplace(cost(pool, demand, policy), &pool);
    }
  }
  std::vector<PoolVerdict> verdicts;
  verdicts.reserve(pools.size());
  for (const auto& [order, pool] : fitting) {
    verdicts.push_back({pool->name, static_cast<unsigned>(verdicts.size() + 1),
                        reason(*pool, Verdict::fits, demand) +
                            (pool->is_local_to(demand) ? ", on this host" : ", over the fabric")});
  }
  for (const auto& [verdict, miss] : misses) verdicts.push_back(miss);
  return verdicts;
}

bool could_compose_soon(const Pools& pools, const Demand& demand) {
  return std::any_of(pools.begin(), pools.end(), [&](const auto& entry) {
    Pool pool = entry.second;
    pool.available = true;
    pool.used_bytes -= pool.set_aside_bytes;
    return is_asked(pool, demand) && judge(pool, demand) == Verdict::fits;
  });
}

}  // namespace weft::control
