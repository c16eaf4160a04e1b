// This host's memory nodes, from hwloc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include <weft/types.hpp>

struct hwloc_topology;

namespace weft::base {

/// A NUMA node that this process may use, as seen from the calling thread.
struct Node {
  unsigned index = 0;  ///< as the kernel numbers it
  std::string kind;    ///< "DRAM", "HBM", "NVM", ... as hwloc calls it
  std::uint64_t size_bytes = 0;
  bool local = false;                         ///< whether the calling thread runs next to it
  std::optional<std::uint64_t> latency_ns{};  ///< where the firmware says
  std::optional<std::uint64_t> bandwidth_mib_per_s{};
};

/// Thread-safe.
class Topology {
 public:
  /// Loaded on first use, and kept for the life of the process.
  static const Topology& host();

  /// Takes over a loaded topology, which may describe another machine.
  explicit Topology(hwloc_topology* loaded);

  /// Best first for the tier. `Tier::any` puts the nearest first.
  std::vector<Node> rank(Tier tier) const;
  /// As seen from a CPU, as the kernel numbers it.
  std::vector<Node> rank(Tier tier, unsigned cpu) const;

  /// Makes the pages of a range, none of them touched yet, come from one node. On a shared mapping of
  /// a memfd or tmpfs file this binds the file's pages, whoever touches them; on hugetlbfs, only those
  /// touched through this mapping. Where the kernel or a container allows no binding, it does nothing.
  /// Throws.
  void bind(void* address, std::size_t size_bytes, unsigned node) const;

 private:
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> handle_;
};

}  // namespace weft::base
