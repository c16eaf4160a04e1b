#include "bench/schedule/simulation.hpp"

#include <deque>
#include <numeric>

#include "base/error.hpp"
#include "bench/harness/patience.hpp"

namespace weft::bench::schedule {
namespace {

constexpr double year_s = 365.25 * 86400;

class Simulation {
 public:
  Simulation(const Model& model, const Trace& trace, std::optional<base::PoolPolicy> policy,
             std::uint64_t seed)
      : model_(model),
        cluster_(model, policy),
        node_dice_(seed + 1),
        failure_dice_(seed + 2),
        wear_dice_(seed + 3),
        job_on_(model.nodes, none),
        first_s_(trace.jobs.front().submitted_s),
        last_s_(std::max(trace.jobs.back().submitted_s, first_s_ + trace.jobs.back().run_s)),
        now_s_(first_s_),
        outcome_{policy ? std::string(base::name_of(*policy)) : "fixed per node"} {
    for (const Job& job : trace.jobs) {
      const std::optional<Job> fitted = cluster_.as_it_can_run(job);
      fitted ? void(jobs_.push_back({*fitted, fitted->submitted_s})) : void(++outcome_.too_large);
    }
    for (std::size_t device = 0; device < cluster_.devices().size(); ++device) watch_idleness(device);
  }

  Outcome run() {
    recur(node_dice_, model_.nodes, model_.years_to_failure, &Simulation::fail_node);
    recur(failure_dice_, cluster_.devices().size(), model_.years_to_failure, &Simulation::fail_device);
    recur(wear_dice_, cluster_.devices().size(), model_.years_to_degrade, &Simulation::degrade_device);
    if (!jobs_.empty()) submit(0);
    while (outcome_.finished + outcome_.abandoned < jobs_.size()) {
      stop_if_interrupted();
      if (events_.empty()) base::fail(Errc::system, "the simulation has a job that can never start");
      const auto event = events_.extract(events_.begin());
      advance_to(event.key());
      event.mapped()();
      start_jobs();
    }
    return summary();
  }

 private:
  static constexpr std::size_t none = SIZE_MAX;

  struct Entry {
    Job job;
    double queued_s;
    double waited_s = 0;
    unsigned restarts = 0;
    std::optional<Cluster::Allocation> allocation{};
  };

  void after(double delay_s, std::function<void()> event) {
    events_.emplace(now_s_ + delay_s, std::move(event));
  }

  void recur(Dice& dice, std::size_t parts, double years, void (Simulation::*strike)(std::size_t)) {
    if (parts == 0 || years == 0) return;
    after(dice.exponential(years * year_s / static_cast<double>(parts)), [=, this, &dice] {
      (this->*strike)(dice.below(parts));
      recur(dice, parts, years, strike);
    });
  }

  void advance_to(double time_s) {
    const double share = (std::min(time_s, last_s_) - std::min(now_s_, last_s_)) / (last_s_ - first_s_);
    const double all_bytes = static_cast<double>(model_.node_bytes) * model_.nodes;
    outcome_.node_use += share * cluster_.busy_nodes() / model_.nodes;
    outcome_.memory_use += share * needed_bytes_ / all_bytes;
    outcome_.stranded += share *
                         (held_bytes_ - needed_bytes_ + static_cast<double>(cluster_.stranded_pool_bytes())) /
                         all_bytes;
    outcome_.energy_mwh += (time_s - now_s_) * cluster_.watts() / 3.6e9;
    now_s_ = time_s;
  }

  void submit(std::size_t index) {
    events_.emplace(jobs_[index].job.submitted_s, [this, index] {
      queue_.push_back(index);
      if (index + 1 < jobs_.size()) submit(index + 1);
    });
  }

  void start_jobs() {
    for (std::size_t place = 0; place < std::min(queue_.size(), backfill_depth);) {
      Entry& entry = jobs_[queue_[place]];
      if ((entry.allocation = cluster_.allocate(entry.job))) {
        start(queue_[place], *entry.allocation);
        queue_.erase(queue_.begin() + static_cast<std::ptrdiff_t>(place));
      } else if (cluster_.busy_nodes() == 0 && now_s_ - entry.queued_s > hopeless_s) {
        ++outcome_.abandoned;
        queue_.erase(queue_.begin() + static_cast<std::ptrdiff_t>(place));
      } else if (place++ == 0 && now_s_ - entry.queued_s > backfill_patience_s) {
        return;
      }
    }
  }

  void count(const Job& job, const Cluster::Allocation& allocation, double sign) {
    needed_bytes_ += sign * static_cast<double>(job.node_bytes) * job.nodes;
    held_bytes_ += sign * static_cast<double>(cluster_.local_bytes() * job.nodes +
                                              allocation.leases.size() * Model::lease_bytes);
  }

  void start(std::size_t index, const Cluster::Allocation& allocation) {
    Entry& entry = jobs_[index];
    const double waking_s = allocation.wakes ? Model::wake_s : 0;
    entry.waited_s += now_s_ - entry.queued_s + waking_s;
    count(entry.job, allocation, 1);
    leased_bytes_ += static_cast<double>(allocation.leases.size() * Model::lease_bytes);
    outcome_.far += static_cast<double>(allocation.far_bytes);
    for (const unsigned node : allocation.nodes) job_on_[node] = index;
    after(waking_s + entry.job.run_s * (1 + allocation.slowdown), [this, index, restarts = entry.restarts] {
      if (jobs_[index].restarts == restarts) finish(index);
    });
  }

  void stop(std::size_t index) {
    const Cluster::Allocation allocation = std::exchange(jobs_[index].allocation, {}).value();
    count(jobs_[index].job, allocation, -1);
    cluster_.release(allocation, now_s_);
    for (const unsigned node : allocation.nodes) job_on_[node] = none;
    for (const std::size_t device : std::set(allocation.leases.begin(), allocation.leases.end()))
      watch_idleness(device);
  }

  void finish(std::size_t index) {
    stop(index);
    ++outcome_.finished;
    waits_.push_back(jobs_[index].waited_s);
    outcome_.mean_turnaround_s += now_s_ - jobs_[index].job.submitted_s;
  }

  void restart(std::size_t index) {
    ++outcome_.restarts;
    stop(index);
    if (++jobs_[index].restarts > max_restarts) return void(++outcome_.abandoned);
    jobs_[index].queued_s = now_s_;
    queue_.push_front(index);
  }

  void watch_idleness(std::size_t index) {
    Cluster::Device& device = cluster_.devices()[index];
    if (device.pool->used_bytes != 0) return;
    after(Model::power_down_s, [&device, since_s = device.idle_since_s] {
      if (device.pool->used_bytes == 0 && device.idle_since_s == since_s) device.pool->asleep = true;
    });
  }

  void fail_node(std::size_t index) {
    const auto node = static_cast<unsigned>(index);
    if (!broken_nodes_.insert(node).second) return;
    if (job_on_[node] != none) restart(job_on_[node]);
    cluster_.set_working(node, false);
    after(Model::repair_s, [this, node] {
      broken_nodes_.erase(node);
      cluster_.set_working(node, true);
    });
  }

  void fail_device(std::size_t device) {
    control::Pool& pool = *cluster_.devices()[device].pool;
    if (!std::exchange(pool.available, false)) return;
    for (const std::size_t index : std::set(job_on_.begin(), job_on_.end())) {
      if (index != none && std::ranges::count(jobs_[index].allocation.value().leases, device) != 0)
        restart(index);
    }
    after(Model::repair_s, [&pool] { pool.available = true; });
  }

  void degrade_device(std::size_t device) {
    control::Pool& pool = *cluster_.devices()[device].pool;
    if (!std::exchange(pool.degraded, true)) after(Model::degraded_s, [&pool] { pool.degraded = false; });
  }

  Outcome summary() {
    if (waits_.empty()) return outcome_;
    std::sort(waits_.begin(), waits_.end());
    outcome_.mean_wait_s =
        std::accumulate(waits_.begin(), waits_.end(), 0.0) / static_cast<double>(waits_.size());
    outcome_.p95_wait_s = waits_[waits_.size() * 95 / 100];
    outcome_.mean_turnaround_s /= static_cast<double>(waits_.size());
    outcome_.far /= std::max(leased_bytes_, 1.0);
    return outcome_;
  }

  const Model& model_;
  Cluster cluster_;
  Dice node_dice_, failure_dice_, wear_dice_;
  std::vector<Entry> jobs_;
  std::vector<double> waits_;  // of those that have finished
  std::deque<std::size_t> queue_;
  std::vector<std::size_t> job_on_;  // by node
  std::set<unsigned> broken_nodes_;
  std::multimap<double, std::function<void()>> events_;
  const double first_s_, last_s_;
  double now_s_;
  double needed_bytes_ = 0, held_bytes_ = 0, leased_bytes_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(const Model& model, const Trace& trace, std::optional<base::PoolPolicy> policy,
                 std::uint64_t seed) {
  return Simulation(model, trace, policy, seed).run();
}

}  // namespace weft::bench::schedule
