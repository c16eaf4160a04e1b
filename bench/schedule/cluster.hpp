// Nodes in racks, racks in rows, and the pools of each rack. The real composer chooses among those.
#pragma once

#include "bench/schedule/trace.hpp"
#include "control/service/composer.hpp"

namespace weft::bench::schedule {

/// What the simulation assumes.
struct Model {
  static constexpr unsigned max_nodes = 10'000;
  static constexpr unsigned nodes_of_rack = 16;
  static constexpr unsigned racks_of_row = 4;
  static constexpr unsigned devices_of_rack = 4;
  static constexpr std::uint64_t lease_bytes = std::uint64_t{16} << 30;
  /// For a job that has all of its memory there.
  static constexpr double rack_slowdown = 0.10, row_slowdown = 0.30, degraded_slowdown = 0.50;
  static constexpr double busy_node_watts = 500, idle_node_watts = 150, device_watts = 40, watts_of_gib = 0.3;
  static constexpr double repair_s = 4 * 3600, degraded_s = 24 * 3600, power_down_s = 600, wake_s = 30;

  unsigned nodes = 1024;
  std::uint64_t node_bytes = std::uint64_t{256} << 30;  ///< each node's share of all memory
  double pooled = 0.5;                                  ///< the part of that which is in pools
  double years_to_failure = 5;                          ///< of a node or a device; zero: never
  double years_to_degrade = 2;
};

class Cluster {
 public:
  struct Allocation {
    std::vector<unsigned> nodes{};
    std::vector<std::size_t> leases{};  ///< the device of each
    double slowdown = 0;                ///< of its slowest node
    std::uint64_t far_bytes = 0;        ///< outside its nodes' racks
    bool wakes = false;
  };
  struct Device {
    control::Pool* pool;
    unsigned rack;
    double idle_since_s = 0;
  };

  /// With no policy, all memory is in the nodes.
  Cluster(const Model& model, std::optional<base::PoolPolicy> policy);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  /// Call it while the cluster is empty. A job that is too large for a node is spread over more.
  std::optional<Job> as_it_can_run(Job job) const;
  std::optional<Allocation> allocate(const Job& job);
  void release(const Allocation& allocation, double now_s);

  /// Of a node that has no job.
  void set_working(unsigned node, bool working);
  std::vector<Device>& devices() noexcept { return devices_; }

  unsigned busy_nodes() const noexcept { return busy_nodes_; }
  std::uint64_t local_bytes() const noexcept { return local_bytes_; }
  /// What pools have free in rows where no node is free to use it.
  std::uint64_t stranded_pool_bytes() const noexcept;
  double watts() const noexcept;

 private:
  enum class State : std::uint8_t { free, busy, broken };

  void provide(unsigned node, const Job& job, Allocation& allocation);
  void set_state(unsigned node, State state);

  const Model model_;
  const std::optional<base::PoolPolicy> policy_;
  const std::uint64_t local_bytes_;
  std::vector<State> states_;
  std::vector<control::Pools> rows_;
  std::vector<unsigned> free_in_row_;
  std::vector<Device> devices_;
  std::map<std::string, std::size_t> by_name_;
  unsigned free_nodes_;
  unsigned busy_nodes_ = 0;
};

}  // namespace weft::bench::schedule
