// weft explain

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "base/topology.hpp"
#include "base/units.hpp"
#include "tools/weft/commands.hpp"
#include "tools/weft/report.hpp"
#include "transports/fabric/survey.hpp"
#include "transports/verbs/port.hpp"

namespace weft::cli {
namespace {

Table settings(const base::Config& config) {
  const auto or_else = [](const std::string& text, const char* absent) {
    return text.empty() ? Cell{.shown = absent} : text_cell(text);
  };
  const std::string transport(config.transport ? base::name_of(*config.transport) : "auto");
  Table table{"settings", {{"SETTING", "name"}, {"VALUE", "value"}}};
  table.rows = {
      {text_cell("file"), or_else(config.file, "none")},
      {text_cell("service"), or_else(config.service, "none: programs use this host's own memory")},
      {text_cell("transport"), text_cell(transport)},
      {text_cell("timeout"), text_cell(base::format_duration(config.timeout))},
      {text_cell("fabric.address"), text_cell(config.fabric.address)},
  };
  return table;
}

Table nodes() {
  Table table{"nodes",
              {{"NODE", "node"},
               {"KIND", "kind"},
               {"SIZE", "size_bytes"},
               {"LOCAL", "local"},
               {"LATENCY", "latency_ns"},
               {"BANDWIDTH", "bandwidth_mib_per_s"}}};
  for (const base::Node& node : base::Topology::host().rank(Tier::any)) {
    table.rows.push_back({number_cell(node.index), text_cell(node.kind), size_cell(node.size_bytes),
                          flag_cell(node.local), number_cell(node.latency_ns, " ns"),
                          number_cell(node.bandwidth_mib_per_s, " MiB/s")});
  }
  return table;
}

Table tiers() {
  Table table{"tiers", {{"TIER", "tier"}, {"BEST NODE", "node"}, {"WHY", "reason"}}};
  for (const Tier tier : {Tier::latency, Tier::bandwidth, Tier::capacity, Tier::persistent}) {
    const std::vector<base::Node> ranked = base::Topology::host().rank(tier);
    if (ranked.empty()) {
      table.rows.push_back(
          {text_cell(base::name_of(tier)), {.shown = "none"}, text_cell("no node is persistent")});
      continue;
    }
    const base::Node& best = ranked.front();
    const bool measured = (tier == Tier::latency ? best.latency_ns : best.bandwidth_mib_per_s).has_value();
    const char* reason = tier == Tier::persistent ? "it is the nearest that is persistent"
                         : ranked.size() == 1     ? "it is the only node"
                         : tier == Tier::capacity
                             ? (best.expander ? "it is the largest that has no CPUs" : "it is the largest")
                         : measured ? "the firmware's figures say so"
                                    : "by distance and kind; the firmware gives no figures";
    table.rows.push_back({text_cell(base::name_of(tier)), number_cell(best.index), text_cell(reason)});
  }
  return table;
}

/// What a real lease of this host's own memory gets.
struct Trial {
  std::uint64_t page_bytes = 0;
  std::string failure{};
};

Trial try_mapping(const Context& context) {
  RuntimeOptions options = context.flags;
  options.service = "";
  try {
    return {Runtime::open(options).acquire({.size = 2_MiB, .mappable = true}).page_size()};
  } catch (const Error& error) {
    return {.failure = error.what()};
  }
}

void add_verdict(Table& table, std::string_view name, bool open, std::string_view reason) {
  table.rows.push_back({text_cell(name), flag_cell(open), text_cell(reason)});
}

Table huge_pages(const Trial& trial) {
  std::uint64_t reserved = 0;
  std::ifstream("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages") >> reserved;
  Table table{"huge_pages", {{"HUGE PAGES", "name"}, {"OPEN", "open"}, {"WHY", "reason"}}};
  add_verdict(table, "hugetlb", reserved > 0,
              reserved > 0 ? fmt::format("{} pages of 2 MiB are free", reserved)
                           : "no page of 2 MiB is free; reserve some with `sysctl vm.nr_hugepages=N`");

  const bool huge = trial.page_bytes >= 2_MiB;
  std::string reason = fmt::format("a trial lease got pages of {}", base::format_size(trial.page_bytes));
  if (!huge)
    reason += "; without hugetlb, huge pages need MADV_COLLAPSE (Linux 6.1) and a pool that allows them";
  add_verdict(table, "leases", huge, trial.failure.empty() ? reason : "the trial lease failed");
  return table;
}

void add_paths(std::vector<Table>& tables, const base::Config& config, const Trial& trial) {
  Table providers{"providers", {{"PROVIDER", "name"}, {"OPEN", "open"}, {"WHY", "reason"}}};
  std::string chosen;
  std::string closed = "libfabric offers no provider that weft may use; check FI_PROVIDER";
  try {
    for (const fabric::Verdict& verdict : fabric::survey(config.fabric)) {
      const bool open = verdict.objection.empty();
      const char* standing = chosen.empty() ? "it is the first choice" : "it can stand in";
      add_verdict(providers, verdict.provider, open, open ? standing : verdict.objection);
      if (open && chosen.empty()) chosen = verdict.provider;
    }
  } catch (const Error& error) {
    closed = error.what();
  }

  Table paths{"paths", {{"PATH", "name"}, {"OPEN", "open"}, {"WHY", "reason"}}};
  const bool passed_over = config.transport && config.transport != Path::mapped;
  const char* mapped = passed_over ? "only for mappable requests, since `transport` names another path"
                                   : "for pools on this host, in this network namespace";
  add_verdict(paths, "mapped", trial.failure.empty(), trial.failure.empty() ? mapped : trial.failure);
  add_verdict(paths, "fabric", !chosen.empty(), chosen.empty() ? closed : "over libfabric's " + chosen);
  try {
    add_verdict(paths, "verbs", true, "over " + verbs::find_port(config.fabric.address).name);
  } catch (const Error& error) {
    add_verdict(paths, "verbs", false, error.what());
  }
  add_verdict(paths, "nvme", true,
              verbs::has_adapters() ? "for block regions, over TCP or RDMA" : "for block regions, over TCP");
  tables.push_back(std::move(paths));
  tables.push_back(std::move(providers));
}

}  // namespace

void explain(const Context& context) {
  const base::Config config = context.config();
  const Trial trial = try_mapping(context);
  std::vector<Table> tables{settings(config), nodes(), tiers(), huge_pages(trial)};
  add_paths(tables, config, trial);
  print_tables(tables, context.json);
}

}  // namespace weft::cli
