#include "bench/schedule/cluster.hpp"

#include <numeric>

#include "base/error.hpp"

namespace weft::bench::schedule {
namespace {

constexpr unsigned nodes_of_row = Model::nodes_of_rack * Model::racks_of_row;

std::uint64_t leases_for(std::uint64_t bytes) {
  return (bytes + Model::lease_bytes - 1) / Model::lease_bytes;
}

/// What a device, which is one pool, has for each node of its rack.
std::uint64_t device_share(const Model& model) {
  return static_cast<std::uint64_t>(model.pooled * static_cast<double>(model.node_bytes)) /
         Model::devices_of_rack / Model::lease_bytes * Model::lease_bytes;
}

}  // namespace

Cluster::Cluster(const Model& model, std::optional<base::PoolPolicy> policy)
    : model_(model),
      policy_(policy),
      local_bytes_(model.node_bytes - (policy ? device_share(model) * Model::devices_of_rack : 0)),
      states_(model.nodes),
      rows_((model.nodes + nodes_of_row - 1) / nodes_of_row),
      free_in_row_(rows_.size()),
      free_nodes_(model.nodes) {
  for (unsigned node = 0; node < model.nodes; ++node) ++free_in_row_[node / nodes_of_row];
  for (unsigned rack = 0; policy && device_share(model) != 0 && rack * Model::nodes_of_rack < model.nodes;
       ++rack) {
    const unsigned nodes = std::min(Model::nodes_of_rack, model.nodes - rack * Model::nodes_of_rack);
    for (unsigned index = 0; index < Model::devices_of_rack; ++index) {
      // To the composer, a rack is one host: all that its nodes can map.
      const std::string name = fmt::format("{}.{}", rack, index);
      control::Pool& pool =
          rows_[rack / Model::racks_of_row][name] = {.name = name,
                                                     .host = std::to_string(rack),
                                                     .size_bytes = nodes * device_share(model),
                                                     .available = true};
      by_name_[name] = devices_.size();
      devices_.push_back({&pool, rack});
    }
  }
}

std::optional<Job> Cluster::as_it_can_run(Job job) const {
  if (job.nodes > model_.nodes) return std::nullopt;
  const double all_bytes = static_cast<double>(job.node_bytes) * job.nodes;
  std::uint64_t room = 0;
  for (const control::Pools& row : rows_) {
    std::uint64_t bytes = 0;
    for (const auto& [name, pool] : row) bytes += pool.size_bytes;
    if (job.node_bytes > local_bytes_)
      room += std::min<std::uint64_t>(free_in_row_[&row - rows_.data()],
                                      bytes / Model::lease_bytes / leases_for(job.node_bytes - local_bytes_));
  }
  if (job.node_bytes <= local_bytes_ || room >= job.nodes) return job;
  const double nodes = std::ceil(all_bytes / static_cast<double>(model_.node_bytes));
  if (nodes > model_.nodes) return std::nullopt;
  job.nodes = static_cast<unsigned>(nodes);
  job.node_bytes = std::min(static_cast<std::uint64_t>(all_bytes / nodes), model_.node_bytes);
  return job;
}

std::optional<Cluster::Allocation> Cluster::allocate(const Job& job) {
  if (job.nodes > free_nodes_) return std::nullopt;
  const std::uint64_t pooled_bytes =
      leases_for(job.node_bytes - std::min(job.node_bytes, local_bytes_)) * Model::lease_bytes;
  std::vector<unsigned> shares(rows_.size());
  unsigned lacking = job.nodes;
  for (std::size_t row = 0; row < rows_.size() && lacking != 0; ++row) {
    std::uint64_t bytes = 0;
    for (const auto& [name, pool] : rows_[row]) bytes += pool.available ? pool.free_bytes() : 0;
    lacking -= shares[row] = static_cast<unsigned>(std::min<std::uint64_t>(
        {lacking, free_in_row_[row], pooled_bytes == 0 ? lacking : bytes / pooled_bytes}));
  }
  if (lacking != 0) return std::nullopt;

  Allocation allocation;
  for (unsigned node = 0; allocation.nodes.size() < job.nodes; ++node) {
    if (states_[node] != State::free || shares[node / nodes_of_row] == 0) continue;
    --shares[node / nodes_of_row];
    set_state(node, State::busy);
    allocation.nodes.push_back(node);
    provide(node, job, allocation);
  }
  return allocation;
}

void Cluster::provide(unsigned node, const Job& job, Allocation& allocation) {
  const unsigned rack = node / Model::nodes_of_rack;
  const control::Demand demand{.request = {.size_bytes = Model::lease_bytes}, .host = std::to_string(rack)};
  double slowdown = 0;
  for (std::uint64_t had = local_bytes_; had < job.node_bytes; had += Model::lease_bytes) {
    const std::size_t index =
        by_name_.at(control::compose(rows_[node / nodes_of_row], demand, policy_.value()).pool);
    const Device& device = devices_[index];
    device.pool->used_bytes += Model::lease_bytes;
    allocation.wakes |= std::exchange(device.pool->asleep, false);
    allocation.leases.push_back(index);
    allocation.far_bytes += device.rack == rack ? 0 : Model::lease_bytes;
    slowdown += static_cast<double>(std::min(job.node_bytes - had, Model::lease_bytes)) /
                static_cast<double>(job.node_bytes) *
                ((device.rack == rack ? Model::rack_slowdown : Model::row_slowdown) +
                 (device.pool->degraded ? Model::degraded_slowdown : 0));
  }
  allocation.slowdown = std::max(allocation.slowdown, slowdown);
}

void Cluster::release(const Allocation& allocation, double now_s) {
  for (const unsigned node : allocation.nodes) set_state(node, State::free);
  for (const std::size_t index : allocation.leases) {
    devices_[index].pool->used_bytes -= Model::lease_bytes;
    devices_[index].idle_since_s = now_s;
  }
}

void Cluster::set_working(unsigned node, bool working) {
  set_state(node, working ? State::free : State::broken);
}

void Cluster::set_state(unsigned node, State state) {
  const State before = std::exchange(states_[node], state);
  const int freed = (state == State::free ? 1 : 0) - (before == State::free ? 1 : 0);
  free_nodes_ += freed;
  free_in_row_[node / nodes_of_row] += freed;
  busy_nodes_ += (state == State::busy ? 1 : 0) - (before == State::busy ? 1 : 0);
}

std::uint64_t Cluster::stranded_pool_bytes() const noexcept {
  return std::accumulate(
      devices_.begin(), devices_.end(), std::uint64_t{0}, [&](std::uint64_t sum, const Device& device) {
        return sum + (free_in_row_[device.rack / Model::racks_of_row] == 0 ? device.pool->free_bytes() : 0);
      });
}

double Cluster::watts() const noexcept {
  const auto of_memory = [](std::uint64_t bytes) {
    return Model::watts_of_gib * static_cast<double>(bytes) * 0x1p-30;
  };
  double sum = busy_nodes_ * Model::busy_node_watts + free_nodes_ * Model::idle_node_watts +
               (busy_nodes_ + free_nodes_) * of_memory(local_bytes_);
  for (const Device& device : devices_)
    sum += device.pool->asleep || !device.pool->available
               ? 0
               : Model::device_watts + of_memory(device.pool->size_bytes);
  return sum;
}

}  // namespace weft::bench::schedule
