#include "base/topology.hpp"

#include <hwloc.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <tuple>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/node_binding.hpp"
#include "base/node_room.hpp"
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

/// The firmware's table of relative distances between nodes, if it has one.
class Distances {
 public:
  explicit Distances(hwloc_topology* topology) : topology_(topology) {
    unsigned count = 1;
    hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &count, &table_,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  }
  Distances(const Distances&) = delete;
  Distances& operator=(const Distances&) = delete;
  ~Distances() {
    if (table_ != nullptr) hwloc_distances_release(topology_, table_);
  }

  std::uint64_t between(hwloc_obj_t from, hwloc_obj_t to) const {
    hwloc_uint64_t there = 0;
    hwloc_uint64_t back = 0;
    if (table_ != nullptr) hwloc_distances_obj_pair_values(table_, from, to, &there, &back);
    return there;
  }

 private:
  hwloc_topology* topology_;
  hwloc_distances_s* table_ = nullptr;
};

/// hwloc hangs a node without CPUs beside or above the node that has them, and after it.
hwloc_obj_t home_of(hwloc_obj_t cpu) {
  hwloc_obj_t home = cpu;
  while (home != nullptr && home->type != HWLOC_OBJ_NUMANODE) {
    home = home->memory_first_child != nullptr ? home->memory_first_child : home->parent;
  }
  return home;
}

/// hwloc gives a node without CPUs those of the nodes that it is near. The complete sets include the CPUs
/// that the cpuset forbids, so another socket's node does not pass for one.
bool has_cpus(hwloc_topology* topology, hwloc_obj_t node) {
  bool before = true;
  for (hwloc_obj_t other = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0); other != nullptr;
       other = other->next_cousin) {
    before = before && other != node;
    if (hwloc_bitmap_iszero(other->complete_cpuset) == 0 &&
        hwloc_bitmap_isincluded(other->complete_cpuset, node->complete_cpuset) != 0 &&
        (before || hwloc_bitmap_isequal(other->complete_cpuset, node->complete_cpuset) == 0)) {
      return false;
    }
  }
  return hwloc_bitmap_iszero(node->complete_cpuset) == 0;
}

bool is_fast(std::string_view kind) { return kind.ends_with("HBM") || kind == "MCDRAM"; }

std::vector<Node> nodes_seen_from(hwloc_topology* topology, hwloc_obj_t cpu, const Distances& distances) {
  hwloc_obj_t home = home_of(cpu);
  std::vector<Node> nodes;
  for (hwloc_obj_t node = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0); node != nullptr;
       node = node->next_cousin) {
    if (hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), node->os_index) == 0) continue;
    const char* const dax = hwloc_obj_get_info_by_name(node, "DAXType");
    const std::string kind = node->subtype != nullptr ? node->subtype : dax != nullptr ? dax : "DRAM";
    nodes.push_back(
        {.index = node->os_index,
         .kind = kind,
         .size_bytes = node->attr->numanode.local_memory,
         .local = hwloc_bitmap_intersects(node->cpuset, cpu->cpuset) != 0,
         .latency_ns = attribute(topology, HWLOC_MEMATTR_ID_LATENCY, node, cpu),
         .bandwidth_mib_per_s = attribute(topology, HWLOC_MEMATTR_ID_BANDWIDTH, node, cpu),
         .distance = distances.between(home, node),
         .home = node == home,
         .persistent = kind.ends_with("NVM") || (dax != nullptr && std::string_view(dax) == "NVM"),
         .expander = !has_cpus(topology, node) && !is_fast(kind) && kind != "GPUMemory"});
  }
  // A socket with no memory is a node too.
  const auto empty = [](const Node& node) { return node.size_bytes == 0; };
  if (!std::all_of(nodes.begin(), nodes.end(), empty)) std::erase_if(nodes, empty);
  return nodes;
}

/// Sizes within an eighth count as equal, or what the kernel keeps for itself would decide between sockets.
std::uint64_t nominal_size(const Node& node, const std::vector<Node>& nodes) {
  std::uint64_t size_bytes = node.size_bytes;
  for (const Node& other : nodes) {
    if (other.size_bytes - other.size_bytes / 8 <= node.size_bytes)
      size_bytes = std::max(size_bytes, other.size_bytes);
  }
  return size_bytes;
}

/// A figure counts only if the home node has one too: a CXL device states its own where the firmware states
/// none for DRAM, and would win for want of a rival. Linux shows only the figures of a socket's own nodes, so
/// another's are estimated from the distance; that says nothing of the bandwidth of anything but DRAM.
std::optional<std::uint64_t> figure(const Node& node, const std::vector<Node>& nodes,
                                    std::optional<std::uint64_t> Node::*which) {
  const auto home = std::find_if(nodes.begin(), nodes.end(), [](const Node& other) { return other.home; });
  if (home == nodes.end()) return node.*which;
  const std::optional<std::uint64_t> at_home = (*home).*which;
  if (!at_home) return std::nullopt;
  if (node.*which || home->distance == 0 || node.distance == 0) return node.*which;
  if (which == &Node::latency_ns) return *at_home * node.distance / home->distance;
  return node.kind == "DRAM" ? std::optional(*at_home * home->distance / node.distance) : std::nullopt;
}

/// HBM is often not labelled so, and then only its bandwidth tells it from an expander.
void unmask_fast_nodes(std::vector<Node>& nodes) {
  const auto home = std::find_if(nodes.begin(), nodes.end(), [](const Node& node) { return node.home; });
  if (home == nodes.end() || !home->bandwidth_mib_per_s) return;
  for (Node& node : nodes) node.expander &= node.bandwidth_mib_per_s <= home->bandwidth_mib_per_s;
}

using Merit = std::array<std::uint64_t, 6>;

/// Smaller is better. A node without a figure comes after those with one; among such nodes, locality, the
/// kind of memory and the table of distances decide.
Merit merit(const Node& node, const std::vector<Node>& nodes, Tier tier) {
  const bool fast = is_fast(node.kind);
  const std::uint64_t far = node.local ? 0 : 1;
  const std::uint64_t kind = node.kind == "DRAM" ? 1 : node.persistent ? 3 : 2;
  const std::uint64_t latency = figure(node, nodes, &Node::latency_ns).value_or(UINT64_MAX);
  switch (tier) {
    case Tier::latency: return {latency, node.distance, far, kind};
    case Tier::bandwidth:
      return {~figure(node, nodes, &Node::bandwidth_mib_per_s).value_or(0), far, fast ? 0 : kind, latency,
              node.distance};
    // An expander comes first however small, since it leaves alone the nodes that the other tiers want.
    case Tier::capacity:
      return {node.expander ? 0U : 1U,
              ~nominal_size(node, nodes),
              far,
              fast        ? 2U
              : node.home ? 1U
                          : 0U,
              latency,
              node.distance};
    default: return {node.distance, far, kind, latency};
  }
}

}  // namespace

std::vector<Node> Neighbourhood::rank(Tier tier) const {
  std::vector<std::tuple<Merit, unsigned, const Node*>> order;
  for (const Node& node : nodes) {
    if (tier != Tier::persistent || node.persistent)
      order.emplace_back(merit(node, nodes, tier), node.index, &node);
  }
  std::sort(order.begin(), order.end());
  std::vector<Node> ranked;
  ranked.reserve(order.size());
  for (const auto& entry : order) ranked.push_back(*std::get<const Node*>(entry));
  return ranked;
}

std::vector<Node> Neighbourhood::best(Tier tier) const {
  std::vector<Node> ranked = rank(tier);
  if (ranked.empty()) return ranked;
  const Merit top = merit(ranked.front(), nodes, tier);
  std::erase_if(ranked, [&](const Node& node) { return merit(node, nodes, tier) != top; });
  return ranked;
}

const Topology& Topology::host() {
  // Never destroyed, since threads may still lease memory while the process exits.
  static const auto* const topology = new Topology(load_host());
  return *topology;
}

Topology::Topology(hwloc_topology* loaded) : handle_(loaded, hwloc_topology_destroy) {
  // Fills the caches that hwloc would otherwise write to on a first query, from any thread.
  hwloc_topology_refresh(loaded);

  const Distances distances(loaded);
  for (hwloc_obj_t cpu = hwloc_get_obj_by_type(loaded, HWLOC_OBJ_PU, 0); cpu != nullptr;
       cpu = cpu->next_cousin) {
    if (hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(loaded), cpu->os_index) == 0) continue;
    std::vector<Node> nodes = nodes_seen_from(loaded, cpu, distances);
    unmask_fast_nodes(nodes);
    const auto same = std::find_if(neighbourhoods_.begin(), neighbourhoods_.end(),
                                   [&](const Neighbourhood& known) { return known.nodes == nodes; });
    if (same == neighbourhoods_.end()) {
      neighbourhoods_.push_back({{cpu->os_index}, std::move(nodes)});
    } else {
      same->cpus.insert(std::upper_bound(same->cpus.begin(), same->cpus.end(), cpu->os_index), cpu->os_index);
    }
  }
}

const Neighbourhood& Topology::here() const noexcept {
  return around(static_cast<unsigned>(::sched_getcpu()));
}

const Neighbourhood& Topology::around(unsigned cpu) const noexcept {
  for (const Neighbourhood& known : neighbourhoods_) {
    if (std::binary_search(known.cpus.begin(), known.cpus.end(), cpu)) return known;
  }
  return neighbourhoods_.front();
}

void Topology::check_room(unsigned node, std::uint64_t size_bytes) const {
  const std::uint64_t room_bytes = node_count() == 1 ? UINT64_MAX : room_on_node(node).available_bytes;
  if (size_bytes <= room_bytes) return;
  fail(Errc::out_of_memory,
       "NUMA node {} cannot give {}: it has room for {}; free some, or name another place", node,
       format_size(size_bytes), format_size(room_bytes));
}

void Topology::bind(void* address, std::size_t size_bytes, unsigned node) const {
  hwloc_topology* topology = handle_.get();
  if (node >= max_nodes || hwloc_get_numanode_obj_by_os_index(topology, node) == nullptr) {
    fail(Errc::invalid_argument, "this process may use no NUMA node {}; `weft explain` lists the nodes",
         node);
  }
  // Not through hwloc, which takes a topology from HWLOC_XMLFILE for another host's, and then says that it
  // has bound what it has not.
  NodeSet nodes;
  nodes.add(node);
  const int number = bind_to_nodes({static_cast<std::byte*>(address), size_bytes}, MPOL_BIND, nodes);
  if (number == 0) return;
  // The topology is read once. As a shortage, this sends a request on to the next best pool.
  if (number == EINVAL) {
    fail(Errc::out_of_memory,
         "NUMA node {} cannot give {}: it has gone offline or left the process's cpuset; name another place",
         node, format_size(size_bytes));
  }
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
