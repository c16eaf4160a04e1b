// The machine that a report was made on, from hwloc.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct hwloc_topology;

namespace weft::bench::sweep {

struct Cache {
  std::string type;  ///< "Data" or "Unified"
  unsigned level;
  std::uint64_t bytes;
  int cpus;  ///< that share it
};

class Machine {
 public:
  Machine();

  /// Those of the first CPU, from the smallest.
  std::vector<Cache> caches() const;
  /// Boxes within boxes, with the memory nodes and adapters where they are attached.
  std::string to_html() const;

 private:
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
};

}  // namespace weft::bench::sweep
