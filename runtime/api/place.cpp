// <weft/c/place.h>
#include "runtime/api/place.hpp"

#include "base/migration.hpp"
#include "base/places.hpp"
#include "runtime/api/boundary.hpp"

namespace weft::runtime::api {

Place read_place(const weft_place& place) {
  if (const std::uint32_t unknown = place.flags & ~std::uint32_t{WEFT_ON_NODE})
    base::fail(Errc::invalid_argument, "a place does not take the flags {:#x}", unknown);
  if (const std::uint32_t tier = place.tier; tier > WEFT_TIER_PERSISTENT)
    base::fail(Errc::invalid_argument, "`tier` is {}, which is none of the WEFT_TIER_* values", tier);
  if (place.weight > base::max_weight)
    base::fail(Errc::invalid_argument, "a weight is {}; give at most {}", place.weight, base::max_weight);
  if (place.flags == 0 && place.node != 0)
    base::fail(Errc::invalid_argument, "`node` is {}, but counts only with the flag WEFT_ON_NODE",
               place.node);
  return {.tier = static_cast<Tier>(place.tier),
          .node = place.flags != 0 ? std::optional(place.node) : std::nullopt,
          .pool = place.pool == nullptr ? "" : place.pool,
          .weight = place.weight};
}

std::vector<Place> read_places(const weft_place* places, std::size_t count) {
  if (count == 0) return {};
  if (count > WEFT_MAX_PLACES)
    base::fail(Errc::limit_exceeded, "there are {} places; name at most {}", count, WEFT_MAX_PLACES);
  const std::size_t stride = required(places, "places").struct_size;
  std::vector<Place> result;
  for (std::size_t i = 0; i < count; ++i) {
    const std::byte* const given = reinterpret_cast<const std::byte*>(places) + i * stride;
    check_struct(given, stride, sizeof(weft_place));
    weft_place copy{};
    std::memcpy(&copy, given, std::min(stride, sizeof copy));
    result.push_back(read_place(copy));
  }
  return result;
}

std::optional<Policy> read_policy(weft_policy policy) {
  if (const std::uint32_t number = policy; number > WEFT_POLICY_INTERLEAVE)
    base::fail(Errc::invalid_argument, "`policy` is {}, which is none of the WEFT_POLICY_* values", number);
  return policy == WEFT_POLICY_DEFAULT ? std::nullopt : std::optional(static_cast<Policy>(policy));
}

}  // namespace weft::runtime::api

using namespace weft;
using namespace weft::runtime::api;

weft_status weft_locate(const void* address, uint32_t* node) {
  return guard([&] {
    std::uint32_t& result = required(node, "node");
    result = base::node_at(address);
  });
}

weft_status weft_move(const void* address, size_t size, const weft_place* place) {
  return guard([&] {
    const Place goal = read_place(read_struct(&required(place, "place")));
    if (!goal.pool.empty()) {
      base::fail(Errc::invalid_argument,
                 "pages cannot move into a pool; name a tier or a node, or allocate from the pool and copy");
    }
    std::vector<unsigned> nodes;
    for (const base::Node& node : base::nodes_of(goal, base::Topology::host().here()))
      nodes.push_back(node.index);
    base::move_to_nodes(address, size, nodes);
  });
}
