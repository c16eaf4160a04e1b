#include "bench/schedule/report.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/units.hpp"
#include "bench/schedule/simulation.hpp"
#include "bench/table.hpp"

namespace weft::bench::schedule {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, policy, finished, too_large, abandoned, restarts, mean_wait_s,
                                   p95_wait_s, mean_turnaround_s, stranded, node_use, memory_use, far,
                                   energy_mwh)

namespace {

std::string years(double count) { return count == 0 ? "never" : fmt::format("once in {:g} years", count); }

std::vector<std::string> assumptions(const Options& options, const Trace& trace) {
  const Model& model = options.model;
  const std::uint64_t local_bytes = Cluster(model, base::PoolPolicy{}).local_bytes();
  return {
      fmt::format("The trace is {}. The figures are means, and the counts sums, over the seeds {} to {}.",
                  trace.origin, options.seed, options.seed + options.runs - 1),
      fmt::format("There are {} nodes, {} to a rack, and {} racks to a row. Each rack has {} pools. A node "
                  "can map its rack's, "
                  "and reach its row's over the fabric.",
                  model.nodes, Model::nodes_of_rack, Model::racks_of_row, Model::devices_of_rack),
      fmt::format("There is {} for each node: all in the node if memory is fixed, and else {} in the node "
                  "and the rest in "
                  "pools, which weft's composer leases {} at a time.",
                  base::format_size(model.node_bytes), base::format_size(local_bytes),
                  base::format_size(Model::lease_bytes)),
      fmt::format("A job has whole nodes: the first free ones whose row has the memory. One that cannot get "
                  "its memory takes "
                  "more nodes, and is no faster for it. Jobs start in order, but {} may overtake the first "
                  "for {:g} s.",
                  backfill_depth - 1, backfill_patience_s),
      fmt::format("A job runs as slowly as its slowest node. With all of its memory in its rack's pools that "
                  "would be {:.0f}% "
                  "longer, in its row's {:.0f}%, and on a degraded device a further {:.0f}%.",
                  100 * Model::rack_slowdown, 100 * Model::row_slowdown, 100 * Model::degraded_slowdown),
      fmt::format("A node or a device fails {} for {:g} h, and its jobs start over, at most {} times. A "
                  "device is degraded {} for "
                  "{:g} h. No region is moved or mirrored, and no device or link runs short of bandwidth.",
                  years(model.years_to_failure), Model::repair_s / 3600, max_restarts,
                  years(model.years_to_degrade), Model::degraded_s / 3600),
      fmt::format("A node draws {:g} W with a job and {:g} W without, a device {:g} W, and memory {:g} W for "
                  "each GiB. An empty "
                  "device goes off after {:g} s, and takes {:g} s to wake.",
                  Model::busy_node_watts, Model::idle_node_watts, Model::device_watts, Model::watts_of_gib,
                  Model::power_down_s, Model::wake_s),
      fmt::format("A job is not run, and is in no mean, if it is too large, fails too often, or has waited "
                  "{:g} days and finds the cluster idle.",
                  hopeless_s / 86400),
      std::string("Stranded memory is what no job needs and no other could get: in busy nodes, in leases, "
                  "and in the pools of rows with no free node. Shares are means up to the last submission, "
                  "and energy is counted to the last job's end.")};
}

/// Counts are summed, and the rest averaged.
void add(Outcome& all, const Outcome& one, unsigned runs) {
  all.policy = one.policy;
  for (const auto count : {&Outcome::finished, &Outcome::too_large, &Outcome::abandoned, &Outcome::restarts})
    all.*count += one.*count;
  for (const auto mean :
       {&Outcome::mean_wait_s, &Outcome::p95_wait_s, &Outcome::mean_turnaround_s, &Outcome::stranded,
        &Outcome::node_use, &Outcome::memory_use, &Outcome::far, &Outcome::energy_mwh})
    all.*mean += one.*mean / runs;
}

Cells cells_of(const Outcome& outcome) {
  const auto minutes = [](double seconds) { return fmt::format("{:.1f} min", seconds / 60); };
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  return {outcome.policy,
          minutes(outcome.mean_wait_s),
          minutes(outcome.p95_wait_s),
          minutes(outcome.mean_turnaround_s),
          percent(outcome.stranded),
          percent(outcome.node_use),
          percent(outcome.memory_use),
          percent(outcome.far),
          fmt::format("{:.1f} MWh", outcome.energy_mwh),
          std::to_string(outcome.restarts),
          std::to_string(outcome.too_large + outcome.abandoned)};
}

}  // namespace

std::string report(const Options& options, Format format) {
  using enum base::PoolPolicy;
  const std::array<std::optional<base::PoolPolicy>, 5> policies{std::nullopt, nearest, pack, best_fit,
                                                                spread};
  if (Cluster(options.model, pack).devices().empty()) {
    base::fail(
        Errc::invalid_argument,
        "pools are made in steps of {} for each node, and this leaves them none; raise --pooled or --memory",
        base::format_size(Model::lease_bytes * Model::devices_of_rack));
  }
  std::vector<Outcome> outcomes(policies.size());
  Trace trace;
  for (unsigned run = 0; run < options.runs; ++run) {
    const std::uint64_t seed = options.seed + run;
    trace = options.trace_file.empty() ? generate(options.jobs, options.model.nodes, options.load, seed)
                                       : read_swf(options.trace_file, options.cores_of_node, seed);
    for (std::size_t index = 0; index < policies.size(); ++index)
      add(outcomes[index], simulate(options.model, trace, policies.at(index), seed), options.runs);
  }
  const std::string_view chosen = base::name_of(base::DaemonConfig().policy);
  if (format == Format::json) {
    const nlohmann::json all{{"version", 1},
                             {"simulation", true},
                             {"default_policy", chosen},
                             {"outcomes", outcomes},
                             {"assumptions", assumptions(options, trace)}};
    return all.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  }

  std::vector<Cells> rows{{"Memory", "Mean wait", "p95 wait", "Turnaround", "Stranded", "Nodes used",
                           "Memory used", "Off rack", "Energy", "Restarts", "Not run"}};
  for (const Outcome& outcome : outcomes) rows.push_back(cells_of(outcome));
  return fmt::format(
      "This is a simulation, and no measurement of hardware. The default policy is {}.\n\n{}\nIt assumes:\n- "
      "{}\n",
      chosen, table(rows, "lrrrrrrrrrr", format), fmt::join(assumptions(options, trace), "\n- "));
}

}  // namespace weft::bench::schedule
