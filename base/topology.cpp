#include "base/topology.hpp"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/units.hpp"

namespace weft::base {
namespace {

hwloc_topology* load_host() {
  hwloc_topology* topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) fail_system("start hwloc");
  // The x86 component moves the calling thread to every CPU in turn, to learn of caches that do not matter.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  if (hwloc_topology_load(topology) != 0) {
    const int number = errno;
    hwloc_topology_destroy(topology);
    fail_system("read this host's topology", number);
  }
  return topology;
}

std::optional<std::uint64_t> attribute(hwloc_topology* topology, hwloc_memattr_id_t id, hwloc_obj_t node,
                                       hwloc_obj_t cpu) {
  hwloc_location from{.type = HWLOC_LOCATION_TYPE_CPUSET, .location = {.cpuset = cpu->cpuset}};
  hwloc_uint64_t value = 0;
  if (hwloc_memattr_get_value(topology, id, node, &from, 0, &value) != 0 || value == 0) return std::nullopt;
  return value;
}

/// The firmware's relative distance from the CPU's own node, or 0 if there is no table.
std::uint64_t distance(hwloc_topology* topology, hwloc_obj_t node, hwloc_obj_t cpu) {
  hwloc_obj_t home = cpu;
  while (home != nullptr && home->type != HWLOC_OBJ_NUMANODE) {
    home = home->memory_first_child != nullptr ? home->memory_first_child : home->parent;
  }
  unsigned count = 1;
  hwloc_distances_s* table = nullptr;
  hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &count, &table,
                              HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  if (table == nullptr) return 0;
  hwloc_uint64_t there = 0;
  hwloc_uint64_t back = 0;
  hwloc_distances_obj_pair_values(table, home, node, &there, &back);
  hwloc_distances_release(topology, table);
  return there;
}

struct Candidate {
  Node node;
  std::uint64_t distance;
};

/// Smaller is better. Firmware often gives figures only for nearby nodes, so a node without them comes after
/// those with; among such nodes, locality, the kind of memory and the table of distances decide.
auto merit(const Candidate& candidate, Tier tier) {
  const Node& node = candidate.node;
  const bool fast = node.kind == "HBM" || node.kind == "MCDRAM";
  const std::uint64_t latency = node.latency_ns.value_or(UINT64_MAX);
  std::uint64_t figure = 0;
  if (tier == Tier::latency) figure = latency;
  if (tier == Tier::bandwidth) figure = UINT64_MAX - node.bandwidth_mib_per_s.value_or(0);
  // To the nearest 4 GiB, or what the kernel keeps for itself would decide between equal sockets.
  if (tier == Tier::capacity) figure = UINT64_MAX - (node.size_bytes + 2_GiB) / 4_GiB;
  const int kind = tier == Tier::bandwidth && fast ? 0 : node.kind == "DRAM" ? 1 : 2;
  return std::tuple(figure, !node.local, kind, latency, candidate.distance, node.index);
}

}  // namespace

const Topology& Topology::host() {
  // Never destroyed, since threads may still lease memory while the process exits.
  static const auto* const topology = new Topology(load_host());
  return *topology;
}

Topology::Topology(hwloc_topology* loaded) : handle_(loaded, hwloc_topology_destroy) {
  // Fills the caches that hwloc would otherwise write to on a first query, from any thread.
  hwloc_topology_refresh(loaded);
}

std::vector<Node> Topology::rank(Tier tier) const {
  return rank(tier, static_cast<unsigned>(std::max(::sched_getcpu(), 0)));
}

std::vector<Node> Topology::rank(Tier tier, unsigned cpu) const {
  hwloc_topology* topology = handle_.get();
  hwloc_obj_t from = hwloc_get_pu_obj_by_os_index(topology, cpu);
  if (from == nullptr) from = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0);

  std::vector<Candidate> candidates;
  for (hwloc_obj_t node = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0); node != nullptr;
       node = node->next_cousin) {
    candidates.push_back(
        {{.index = node->os_index,
          .kind = node->subtype != nullptr ? node->subtype : "DRAM",
          .size_bytes = node->attr->numanode.local_memory,
          .local = hwloc_bitmap_intersects(node->cpuset, from->cpuset) != 0,
          .latency_ns = attribute(topology, HWLOC_MEMATTR_ID_LATENCY, node, from),
          .bandwidth_mib_per_s = attribute(topology, HWLOC_MEMATTR_ID_BANDWIDTH, node, from)},
         distance(topology, node, from)});
  }
  // A socket with no memory is a node too.
  const auto empty = [](const Candidate& candidate) { return candidate.node.size_bytes == 0; };
  if (!std::all_of(candidates.begin(), candidates.end(), empty)) std::erase_if(candidates, empty);
  std::sort(candidates.begin(), candidates.end(),
            [&](const Candidate& a, const Candidate& b) { return merit(a, tier) < merit(b, tier); });

  std::vector<Node> nodes;
  nodes.reserve(candidates.size());
  for (Candidate& candidate : candidates) nodes.push_back(std::move(candidate.node));
  return nodes;
}

void Topology::bind(void* address, std::size_t size_bytes, unsigned node) const {
  hwloc_topology* topology = handle_.get();
  hwloc_obj_t target = hwloc_get_numanode_obj_by_os_index(topology, node);
  if (target == nullptr) {
    fail(Errc::invalid_argument, "this process may use no NUMA node {}; `weft explain` lists the nodes",
         node);
  }
  if (hwloc_set_area_membind(topology, address, size_bytes, target->nodeset, HWLOC_MEMBIND_BIND,
                             HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT) == 0) {
    return;
  }
  const int number = errno;
  if (number != ENOSYS && number != EPERM) {
    fail_system(fmt::format("bind {} to NUMA node {}", format_size(size_bytes), node), number);
  }
  static std::atomic_flag warned;
  if (hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE) > 1 && !warned.test_and_set()) {
    log(LogLevel::warning, "memory is not bound to NUMA nodes: mbind: {}; a container needs CAP_SYS_NICE",
        system_reason(number));
  }
}

}  // namespace weft::base
