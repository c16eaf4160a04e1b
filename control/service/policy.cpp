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

/// A tier that is asked for comes first, then a pool that is on, and then a policy's own aims.
Policy::Cost ranked(const Pool& pool, const Demand& demand,
                    const std::array<std::uint64_t, 3>& aims) noexcept {
  const Distance asked = demand.request.tier == Tier::any ? Distance{} : distance(pool, demand);
  return {asked.remote, asked.rank, pool.asleep ? 1U : 0U, aims[0], aims[1], aims[2]};
}

struct Nearest final : Policy {
  Cost cost(const Pool& pool, const Demand& demand) const noexcept override {
    const Distance far = distance(pool, demand);
    return ranked(pool, demand, {far.remote, far.rank, UINT64_MAX - pool.free_bytes()});
  }
};

struct Pack final : Policy {
  Cost cost(const Pool& pool, const Demand& demand) const noexcept override {
    const Distance far = distance(pool, demand);
    return ranked(pool, demand, {far.remote, far.rank, pool.free_bytes()});
  }
};

struct BestFit final : Policy {
  Cost cost(const Pool& pool, const Demand& demand) const noexcept override {
    return ranked(pool, demand, {pool.free_bytes(), distance(pool, demand).remote});
  }
};

struct Spread final : Policy {
  Cost cost(const Pool& pool, const Demand& demand) const noexcept override {
    const std::uint64_t left = pool.free_bytes() - pool.footprint(demand.request.size_bytes);
    const double fullness = 1 - static_cast<double>(left) / static_cast<double>(pool.size_bytes);
    return ranked(pool, demand,
                  {static_cast<std::uint64_t>(fullness * 0x1p52), distance(pool, demand).remote});
  }
};

}  // namespace

const Policy& Policy::of(base::PoolPolicy name) noexcept {
  static constexpr Nearest nearest;
  static constexpr Pack pack;
  static constexpr BestFit best_fit;
  static constexpr Spread spread;
  switch (name) {
    case base::PoolPolicy::pack: return pack;
    case base::PoolPolicy::best_fit: return best_fit;
    case base::PoolPolicy::spread: return spread;
    default: return nearest;
  }
}

}  // namespace weft::control
