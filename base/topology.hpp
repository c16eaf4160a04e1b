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
  std::uint64_t distance = 0;  ///< the firmware's relative one, or 0 if it has no table
  bool home = false;           ///< the one that the calling thread's CPU belongs to
  bool persistent = false;     ///< on non-volatile media
  bool expander = false;       ///< there to add room: no CPU belongs to it, and it is not HBM or a GPU's

  bool operator==(const Node&) const = default;
};

/// CPUs to which every node looks the same.
struct Neighbourhood {
  std::vector<unsigned> cpus;  ///< ascending, as the kernel numbers them
  std::vector<Node> nodes;

  /// Best first. `Tier::any` puts the nearest first, and `Tier::persistent` leaves the volatile ones out.
  std::vector<Node> rank(Tier tier) const;
  /// The first of those, and all that tie with it.
  std::vector<Node> best(Tier tier) const;
};

/// Thread-safe.
class Topology {
 public:
  /// Loaded on first use, and kept for the life of the process.
  static const Topology& host();

  /// Takes over a loaded topology, which may describe another machine.
  explicit Topology(hwloc_topology* loaded);

  /// Never empty. It has only the CPUs and nodes that the process's cpuset allowed when it was loaded.
  const std::vector<Neighbourhood>& neighbourhoods() const noexcept { return neighbourhoods_; }
  /// The calling thread's, or a CPU's. An unknown CPU gets the first.
  const Neighbourhood& here() const noexcept;
  const Neighbourhood& around(unsigned cpu) const noexcept;

  std::size_t node_count() const noexcept { return neighbourhoods_.front().nodes.size(); }

  std::vector<Node> rank(Tier tier) const { return here().rank(tier); }
  std::vector<Node> rank(Tier tier, unsigned cpu) const { return around(cpu).rank(tier); }

  /// Makes the pages of a range, none of them touched yet, come from one node. On a shared mapping of
  /// a memfd or tmpfs file this binds the file's pages, whoever touches them; on hugetlbfs, only those
  /// touched through this mapping. Where the kernel or a container allows no binding, it does nothing.
  /// Throws.
  void bind(void* address, std::size_t size_bytes, unsigned node) const;

  /// Throws Errc::out_of_memory unless the node has room for that many more bytes of ordinary pages. Touching
  /// more than that, bound to it, wakes the out-of-memory killer however much the other nodes have free.
  void check_room(unsigned node, std::uint64_t size_bytes) const;

 private:
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> handle_;
  std::vector<Neighbourhood> neighbourhoods_;
};

}  // namespace weft::base
