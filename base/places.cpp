#include "base/places.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::base {
namespace {

std::optional<unsigned> number_in(std::string_view text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

Place parse_place(std::string_view text) {
  Place place;
  std::string_view name = text.substr(0, text.find(':'));
  if (name.size() != text.size()) {
    place.weight = number_in(trimmed(text.substr(name.size() + 1))).value_or(0);
    if (place.weight == 0 || place.weight > max_weight) {
      fail(Errc::invalid_argument, "{} has no valid weight; after the colon, write a number from 1 to {}",
           cited(trimmed(text)), max_weight);
    }
  }
  name = trimmed(name);
  if (folded(name.substr(0, 4)) == "pool" && trimmed(name.substr(4)).starts_with('=')) {
    place.pool = trimmed(name.substr(name.find('=') + 1));
    if (!place.pool.empty()) return place;
  }
  place.node = number_in(folded(name.substr(0, 4)) == "node" ? trimmed(name.substr(4)) : name);
  if (place.node) return place;
  try {
    place.tier = parse_tier(name);
  } catch (const Error& error) {
    fail(Errc::invalid_argument, "{}, or write a node like node0 or a pool like pool=NAME", error.what());
  }
  return place;
}

void check_count(std::size_t count) {
  if (count == 0) fail(Errc::invalid_argument, "the list of places is empty; name a tier, a node or a pool");
  if (count > WEFT_MAX_PLACES)
    fail(Errc::limit_exceeded, "there are {} places; name at most {}", count, WEFT_MAX_PLACES);
}

bool is_anywhere(const Place& place) { return place.tier == Tier::any && !place.node && place.pool.empty(); }

Policy policy_for(std::span<const Place> places, std::optional<Policy> given) {
  if (std::any_of(places.begin(), places.end(), [](const Place& place) { return place.weight != 0; })) {
    if (given.value_or(Policy::interleave) == Policy::interleave) return Policy::interleave;
    fail(Errc::invalid_argument, "weights mean nothing under the policy {}; leave them out, or interleave",
         name_of(*given));
  }
  const Place& last = places.back();
  const bool exact = last.node || !last.pool.empty() || last.tier == Tier::persistent;
  return given.value_or(exact ? Policy::bind : Policy::prefer);
}

/// A target whose weight, if 0, is still to be worked out from its bandwidth.
struct Candidate {
  Target target;
  std::optional<std::uint64_t> bandwidth_mib_per_s{};
};

/// A weight of 1. Up to eight nodes, or ten tenths, divide it evenly.
constexpr unsigned weight_unit = 840;

void add_place(std::vector<Candidate>& candidates, const Place& place, const Neighbourhood& from) {
  if (!place.pool.empty() && !place.node && place.tier == Tier::any) {
    candidates.push_back({{.pool = place.pool, .weight = place.weight * weight_unit}});
    return;
  }
  std::vector<Node> nodes = nodes_of(place, from);
  // Any node will do for `any`, and for a pool, which may be bound to one that is not its tier's best.
  if (!place.node && (place.tier == Tier::any || !place.pool.empty())) nodes = from.rank(place.tier);
  const auto share = static_cast<unsigned>((place.weight * weight_unit + nodes.size() - 1) / nodes.size());
  for (const Node& node : nodes)
    candidates.push_back({{node.index, place.pool, share}, node.bandwidth_mib_per_s});
}

/// The slowest of those without a weight gets 1. All of them do if any lacks a figure.
void weigh_by_bandwidth(std::vector<Candidate>& candidates) {
  std::uint64_t slowest = UINT64_MAX;
  for (const Candidate& each : candidates) {
    if (each.target.weight == 0) slowest = std::min(slowest, each.bandwidth_mib_per_s.value_or(0));
  }
  for (Candidate& each : candidates) {
    if (each.target.weight != 0) continue;
    const std::uint64_t tenths =
        slowest == 0 ? 10 : (each.bandwidth_mib_per_s.value_or(0) * 10 + slowest / 2) / slowest;
    each.target.weight =
        static_cast<unsigned>(std::min<std::uint64_t>(tenths, 10 * max_weight)) * (weight_unit / 10);
  }
}

std::vector<Target> targets_of(std::span<const Place> places, Policy policy, const Neighbourhood& from) {
  std::vector<Candidate> named;
  for (const Place& place : places) add_place(named, place, from);
  if (policy == Policy::prefer) {
    for (const Tier tier : {places.back().tier, Tier::any}) {
      for (const Node& node : from.rank(tier)) named.push_back({{.node = node.index}});
    }
  }

  std::vector<Candidate> candidates;
  for (Candidate& next : named) {
    const auto same = std::find_if(candidates.begin(), candidates.end(), [&](const Candidate& known) {
      return known.target.node == next.target.node && known.target.pool == next.target.pool;
    });
    if (same == candidates.end()) {
      candidates.push_back(std::move(next));
    } else {
      same->target.weight += next.target.weight;
    }
  }
  weigh_by_bandwidth(candidates);

  unsigned divisor = 0;
  for (const Candidate& each : candidates) divisor = std::gcd(divisor, each.target.weight);
  std::vector<Target> targets;
  for (Candidate& each : candidates) {
    each.target.weight = policy == Policy::interleave ? each.target.weight / divisor : 1;
    targets.push_back(std::move(each.target));
  }
  return targets;
}

/// "0-3,8".
std::string list_of(const std::vector<unsigned>& cpus) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", cpus[first]);
    if (last != first) text += fmt::format("-{}", cpus[last]);
  }
  return text;
}

}  // namespace

std::vector<Place> parse_places(std::string_view text) {
  check_count(trimmed(text).empty() ? 0 : std::count(text.begin(), text.end(), ',') + 1);
  std::vector<Place> places;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    places.push_back(parse_place(text.substr(start, end - start)));
    start = end + 1;
  }
  return places;
}

Policy parse_policy(std::string_view text) {
  for (const Policy policy : {Policy::prefer, Policy::bind, Policy::interleave}) {
    if (folded(text) == name_of(policy)) return policy;
  }
  fail(Errc::invalid_argument, "{} is not a policy; choose from prefer, bind, interleave", cited(text));
}

std::string_view name_of(Policy policy) noexcept {
  switch (policy) {
    case Policy::prefer: return "prefer";
    case Policy::bind: return "bind";
    case Policy::interleave: return "interleave";
  }
  return "unknown";
}

void fail_no_node(Tier tier, std::optional<unsigned> node) {
  if (node) {
    fail(Errc::not_found,
         "this host has no {}NUMA node {} that the process may use; `weft explain` lists them",
         tier == Tier::persistent ? "persistent " : "", *node);
  }
  fail(Errc::not_found,
       "this host has no persistent NUMA node that the process may use; make one with `daxctl "
       "reconfigure-device --mode=system-ram`, or ask for another tier");
}

std::vector<Node> nodes_of(const Place& place, const Neighbourhood& from) {
  std::vector<Node> nodes = place.node ? from.rank(place.tier) : from.best(place.tier);
  if (place.node) std::erase_if(nodes, [&](const Node& node) { return node.index != *place.node; });
  if (nodes.empty()) fail_no_node(place.tier, place.node);
  return nodes;
}

Resolution resolve(const Topology& topology, std::span<const Place> places, std::optional<Policy> policy) {
  check_count(places.size());
  Resolution resolution{policy_for(places, policy), {}};
  std::vector<Position>& positions = resolution.positions;
  for (const Neighbourhood& from : topology.neighbourhoods()) {
    std::vector<Target> targets = targets_of(places, resolution.policy, from);
    const auto same = std::find_if(positions.begin(), positions.end(), [&](const Position& known) {
      // Order means nothing when interleaving.
      return resolution.policy == Policy::interleave
                 ? std::is_permutation(targets.begin(), targets.end(), known.targets.begin(),
                                       known.targets.end())
                 : known.targets == targets;
    });
    if (same == positions.end()) {
      positions.push_back({from.cpus, std::move(targets)});
    } else {
      same->cpus.insert(same->cpus.end(), from.cpus.begin(), from.cpus.end());
      std::sort(same->cpus.begin(), same->cpus.end());
    }
  }
  return resolution;
}

std::string plan_for(const Topology& topology, std::span<const Place> places, std::optional<Policy> policy) {
  bool persistent = false;
  for (const Place& place : places) {
    persistent |= place.tier == Tier::persistent;
    if (place.pool.empty()) continue;
    fail(Errc::invalid_argument, "the pool {} gives leases, not private memory; name a tier or a node",
         cited(place.pool));
  }
  const Resolution resolution = resolve(topology, places, policy);
  if (topology.node_count() == 1) return {};
  if (resolution.policy != Policy::interleave && std::all_of(places.begin(), places.end(), is_anywhere))
    return {};

  const bool strict = persistent && resolution.policy != Policy::prefer;
  std::string plan = fmt::format("1;{}{}", name_of(resolution.policy), strict ? "!" : "");
  for (const Position& position : resolution.positions) {
    plan += ';' + list_of(position.cpus);
    char separator = '=';
    for (const Target& target : position.targets) {
      plan += fmt::format("{}{}", std::exchange(separator, ','), target.node.value_or(0));
      if (target.weight != 1) plan += fmt::format(":{}", target.weight);
    }
  }
  return plan;
}

}  // namespace weft::base
