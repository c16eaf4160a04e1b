// The command line of weft-bench.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "base/error.hpp"
#include "base/units.hpp"
#include "bench/calibrate.hpp"
#include "bench/compare.hpp"
#include "bench/harness/patience.hpp"
#include "bench/leases.hpp"
#include "bench/schedule/report.hpp"
#include "bench/sweep/command.hpp"
#include "bench/table.hpp"

namespace weft::bench {
namespace {

constexpr std::size_t max_samples = 100'000'000;

struct Arguments {
  Format format = Format::text;
  CompareOptions compare;
  LeaseOptions leases;
  schedule::Options schedule;
  std::string target;
  std::size_t calibration_samples = 200;
};

CLI::App* add_report(CLI::App& app, Arguments& given, const std::string& name, const std::string& job,
                     const std::string& example) {
  CLI::App* command = app.add_subcommand(name, job)->footer("Example: weft-bench " + name + ' ' + example);
  auto* json = command->add_flag_callback(
      "--json", [&] { given.format = Format::json; }, "Print JSON, for scripts");
  command
      ->add_flag_callback(
          "--markdown", [&] { given.format = Format::markdown; }, "Print Markdown tables")
      ->excludes(json);
  return command;
}

void add_suite(CLI::App* command, Arguments& given, Suite (*suite)()) {
  command->add_flag("--quick", given.compare.quick, "Fewer and shorter rounds");
  command->add_flag("--brief", given.compare.brief, "Only the comparisons that have a target");
  command->add_option("--only", given.compare.only, "Only cases whose name holds this; * matches any text")
      ->type_name("PATTERN");
  command->callback([&given, suite] { print(render(compare(suite(), given.compare), given.format)); });
}

void add_leases(CLI::App* command, Arguments& given) {
  command->add_option("--leases", given.leases.leases, "Held at once")
      ->capture_default_str()
      ->check(CLI::Range(std::size_t{1}, LeaseOptions::max_leases));
  command->add_option("--clients", given.leases.clients, "That hold them")
      ->capture_default_str()
      ->check(CLI::Range(std::size_t{1}, LeaseOptions::max_clients));
  command->add_option("--samples", given.leases.samples, "For each time")
      ->capture_default_str()
      ->check(CLI::Range(std::size_t{1}, max_samples));
  command->add_option("--hold", given.leases.hold_seconds, "Seconds for which they are renewed")
      ->capture_default_str()
      ->check(CLI::Range(1U, 86400U));
  command->callback([&given] { print(render(measure_leases(given.leases), given.format)); });
}

void add_schedule(CLI::App* command, Arguments& given) {
  schedule::Options& options = given.schedule;
  schedule::Model& model = options.model;
  const auto add = [&]<class T>(const char* name, T& value, T least, T most, const char* help) {
    return command->add_option(name, value, help)->capture_default_str()->check(CLI::Range(least, most));
  };
  auto* trace = command
                    ->add_option("--trace", options.trace_file,
                                 "In the Standard Workload Format; by default jobs are generated")
                    ->type_name("FILE");
  add("--cores", options.cores_of_node, 1U, 65536U, "The trace's processors to a node")->needs(trace);
  add("--jobs", options.jobs, std::size_t{1}, schedule::max_jobs, "To generate")->excludes(trace);
  add("--load", options.load, 0.01, 4.0, "The share of the nodes' time that they ask for")->excludes(trace);
  command->add_option("--seed", options.seed, "Of jobs and faults")->capture_default_str();
  add("--runs", options.runs, 1U, 1000U, "To average, each with the next seed");
  add("--nodes", model.nodes, 1U, schedule::Model::max_nodes, "Of the cluster");
  command
      ->add_option_function<std::string>(
          "--memory",
          [&model](const std::string& size) {
            model.node_bytes = base::parse_size(size);
            if (model.node_bytes == 0 || model.node_bytes > 64 * 1024_GiB)
              throw CLI::ValidationError("--memory", "give up to 64T");
          },
          "For each node, in it or in pools; by default 256G")
      ->type_name("SIZE");
  add("--pooled", model.pooled, 0.0, 1.0, "The share of that which is in pools");
  const auto never_or_rarely = [](const std::string& years) {
    return std::stod(years) == 0 || std::stod(years) >= 0.1 ? "" : "give 0, or at least 0.1";
  };
  add("--fail-years", model.years_to_failure, 0.0, 1000.0,
      "Between two failures of a node or a device; 0 for none")
      ->check(never_or_rarely);
  add("--degrade-years", model.years_to_degrade, 0.0, 1000.0, "Between two times that a device is degraded")
      ->check(never_or_rarely);
  command->callback([&given] { print(schedule::report(given.schedule, given.format)); });
}

void serve(const std::string& target) {
  const Region region = Testbed::region_of_target();
  const std::span memory(region.data(), region.size());
  if (target == "socket") return serve_socket(memory);
  target.starts_with("ucx") ? serve_ucx(target, memory) : serve_libfabric(target, memory);
}

int run(int argc, char** argv) {
  Arguments given;
  CLI::App app("Measures weft beside its peers and the hardware's limits.", "weft-bench");
  app.footer("Example: weft-bench compare --quick")->require_subcommand(1);

  add_suite(add_report(app, given, "compare",
                       "weft beside libfabric, UCX, perftest, other allocators and the limits", "--only tcp"),
            given, headline_suite);
  add_suite(add_report(app, given, "packing", "Layouts beside packing by hand, by block size",
                       "--only 'mapped put*region'"),
            given, packing_suite);
  add_leases(
      add_report(app, given, "leases", "What a lease costs, alone and among very many", "--leases 10000"),
      given);
  add_schedule(add_report(app, given, "schedule",
                          "Simulates a cluster's jobs under each placement policy, and with fixed memory",
                          "--nodes 10000 --jobs 50000"),
               given);
  app.add_subcommand("calibrate",
                     "Fits the verbs path's cost model to this adapter, on WEFT_SERVICE if that is set")
      ->footer("Example: weft-bench calibrate >>weft.toml")
      ->callback([&] { print(calibrate(given.calibration_samples)); })
      ->add_option("--samples", given.calibration_samples, "For each figure")
      ->capture_default_str()
      ->check(CLI::Range(std::size_t{1}, max_samples));
  sweep::add_commands(app);
  app.add_subcommand("target", "The other end of a peer")
      ->group("")
      ->callback([&] { serve(given.target); })
      ->add_option("name", given.target)
      ->required();

  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  try {
    weft::bench::catch_interrupts();
    return weft::bench::run(argc, argv);
  } catch (const std::exception& error) {
    if (weft::bench::interruption() != 0) return 128 + weft::bench::interruption();
    std::fprintf(stderr, "weft-bench: %s\n", error.what());
    return 1;
  }
}
