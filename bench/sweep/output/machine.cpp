#include "bench/sweep/output/machine.hpp"

#include <hwloc.h>

#include "base/error.hpp"
#include "base/topology.hpp"
#include "base/units.hpp"
#include "bench/sweep/output/markup.hpp"
#include "bench/sweep/output/tables.hpp"

namespace weft::bench::sweep {
namespace {

std::string box(std::string_view kind, std::string_view label, std::string_view inside = "") {
  return fmt::format(R"(<div class="box {}"><span>{}</span>{}</div>)", kind, escaped(label), inside);
}

std::string label_of_node(hwloc_obj_t object) {
  std::string label =
      fmt::format("Node {}, {}", object->os_index, base::format_size(object->attr->numanode.local_memory));
  for (const base::Node& node : base::Topology::host().here().nodes) {
    if (node.index != object->os_index) continue;
    label += ' ' + node.kind;
    if (node.latency_ns) label += fmt::format(", {} ns", *node.latency_ns);
    if (node.bandwidth_mib_per_s)
      label += ", " + bandwidth_text(static_cast<double>(*node.bandwidth_mib_per_s << 20));
  }
  return label;
}

/// Without indices, so that like parts have like labels.
std::string label_of(hwloc_obj_t object) {
  if (object->type == HWLOC_OBJ_NUMANODE) return label_of_node(object);
  char type[64];
  hwloc_obj_type_snprintf(type, sizeof type, object, 0);
  if (hwloc_obj_type_is_cache(object->type) != 0)
    return fmt::format("{} {}", type, base::format_size(object->attr->cache.size));
  if (object->type == HWLOC_OBJ_OS_DEVICE)
    return fmt::format("{} {}", type, object->name != nullptr ? object->name : "");
  if (object->type == HWLOC_OBJ_CORE)
    return object->arity > 1 ? fmt::format("Core, {} threads", object->arity) : "Core";
  const char* model = hwloc_obj_get_info_by_name(object, "CPUModel");
  return model != nullptr ? fmt::format("{}: {}", type, model) : type;
}

std::string boxes_of(hwloc_obj_t object) {
  std::vector<std::pair<std::string, std::size_t>> runs;
  const auto add = [&](hwloc_obj_t child) {
    for (; child != nullptr && child->type != HWLOC_OBJ_PU; child = child->next_sibling) {
      std::string html = boxes_of(child);
      if (runs.empty() || runs.back().first != html) runs.emplace_back(std::move(html), 0);
      ++runs.back().second;
    }
  };
  add(object->memory_first_child);
  add(object->first_child);
  add(object->io_first_child);
  std::string inside;
  for (const auto& [html, count] : runs)
    inside += count == 1 ? html : box("several", fmt::format("{} ×", count), html);
  if (object->type == HWLOC_OBJ_BRIDGE || object->type == HWLOC_OBJ_PCI_DEVICE) return inside;
  const char* kind = object->type == HWLOC_OBJ_NUMANODE    ? "memory"
                     : object->type == HWLOC_OBJ_OS_DEVICE ? "device"
                                                           : "";
  return box(kind, label_of(object), inside);
}

hwloc_topology_t make_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) base::fail_system("read the machine's topology");
  return topology;
}

}  // namespace

Machine::Machine() : topology_(make_topology(), hwloc_topology_destroy) {
  hwloc_topology_set_io_types_filter(topology_.get(), HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (hwloc_topology_load(topology_.get()) != 0) base::fail_system("read the machine's topology");
}

std::vector<Cache> Machine::caches() const {
  std::vector<Cache> found;
  for (hwloc_obj_t at = hwloc_get_obj_by_type(topology_.get(), HWLOC_OBJ_PU, 0); at != nullptr;
       at = at->parent) {
    if (hwloc_obj_type_is_dcache(at->type) == 0) continue;
    const auto& cache = at->attr->cache;
    found.push_back({cache.type == HWLOC_OBJ_CACHE_DATA ? "Data" : "Unified", cache.depth, cache.size,
                     hwloc_bitmap_weight(at->cpuset)});
  }
  return found;
}

std::string Machine::to_html() const { return boxes_of(hwloc_get_root_obj(topology_.get())); }

}  // namespace weft::bench::sweep
