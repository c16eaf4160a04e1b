#include "control/service/policy.hpp"

namespace weft::control {
namespace {

struct Distance {
  std::uint64_t remote = 0;
  std::uint64_t rank = 0;  ///< for the tier
};

/// A local pool that is bound to no node can give memory of the best one.
Distance distance(const Pool& pool, const Demand& demand) noexcept {
  if (pool.is_local_to(demand)) {
    if (pool.persistent) return {0, pool.on_device() ? 0U : 1U};
    if (pool.on_device()) return {0, demand.request.tier == Tier::capacity ? 0 : UINT64_MAX};
    return {0, 1 + (pool.node ? demand.place_of(*pool.node) : 0)};
  }
  switch (demand.request.tier) {
    case Tier::latency: return {1, pool.latency_ns.value_or(UINT64_MAX)};
    case Tier::bandwidth: return {1, UINT64_MAX - pool.bandwidth_mib_per_s.value_or(0)};
    default: return {1, 0};
  }
}

/// A tier that is asked for comes before any policy's own aim.
Policy::Cost after_tier(const Pool& pool, const Demand& demand, std::uint64_t aim) noexcept {
  const Distance far = distance(pool, demand);
  const Distance asked = demand.request.tier == Tier::any ? Distance{} : far;
  return {asked.remote, asked.rank, aim, far.remote};
}

struct Nearest final : Policy {
  Cost cost(const Pool& pool, const Demand& demand) const noexcept override {
    const Distance far = distance(pool, demand);
    return {far.remote, far.rank, UINT64_MAX - pool.free_bytes()};
  }
};

struct BestFit final : Policy {
  Cost cost(const Pool& pool, const Demand& demand) const noexcept override {
    return after_tier(pool, demand, pool.free_bytes());
  }
};

struct Spread final : Policy {
  Cost cost(const Pool& pool, const Demand& demand) const noexcept override {
    const std::uint64_t left = pool.free_bytes() - pool.footprint(demand.request.size_bytes);
    const double fullness = 1 - static_cast<double>(left) / static_cast<double>(pool.size_bytes);
    return after_tier(pool, demand, static_cast<std::uint64_t>(fullness * 0x1p52));
  }
};

}  // namespace

const Policy& Policy::of(base::PoolPolicy name) noexcept {
  static constexpr Nearest nearest;
  static constexpr BestFit best_fit;
  static constexpr Spread spread;
  switch (name) {
    case base::PoolPolicy::best_fit: return best_fit;
    case base::PoolPolicy::spread: return spread;
    default: return nearest;
  }
}

}  // namespace weft::control
