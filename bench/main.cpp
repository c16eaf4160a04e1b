// The command line of weft-bench.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "base/error.hpp"
#include "base/units.hpp"
#include "bench/calibrate.hpp"
#include "bench/compare.hpp"
#include "bench/harness/patience.hpp"
#include "bench/latency.hpp"
#include "bench/leases.hpp"

namespace weft::bench {
namespace {

struct Arguments {
  Format format = Format::text;
  CompareOptions compare;
  LatencyOptions latency;
  LeaseOptions leases;
  std::string path;
  std::vector<std::string> sizes;
  std::string target;
  std::size_t calibration_samples = 200;
};

void print(const std::string& report) {
  if (std::fputs(report.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    base::fail_system("write the report");
}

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

void add_latency(CLI::App* command, Arguments& given) {
  command->add_option("--path", given.path, "mapped, verbs or fabric; by default the best that is open");
  command->add_option("--ops", given.latency.operations, "By default all; atomic is an 8-byte fetch-and-add")
      ->delimiter(',')
      ->transform(CLI::IsMember(LatencyOptions().operations, CLI::ignore_case));
  command->add_option("--sizes", given.sizes, "By default from 8 bytes to 1M")->delimiter(',');
  command->add_option("--samples", given.latency.samples, "For each operation and size")
      ->capture_default_str()
      ->check(CLI::Range(std::size_t{1}, LatencyOptions::max_samples));
  command->callback([&given] {
    if (!given.path.empty()) given.latency.path = base::parse_path(given.path);
    if (!given.sizes.empty()) given.latency.sizes.clear();
    for (const std::string& size : given.sizes) given.latency.sizes.push_back(base::parse_size(size));
    print(render(measure_latencies(given.latency), given.format));
  });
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
      ->check(CLI::Range(std::size_t{1}, LatencyOptions::max_samples));
  command->add_option("--hold", given.leases.hold_seconds, "Seconds for which they are renewed")
      ->capture_default_str()
      ->check(CLI::Range(1U, 86400U));
  command->callback([&given] { print(render(measure_leases(given.leases), given.format)); });
}

void serve(const std::string& target) {
  const Region region = Testbed::region_of_target();
  const std::span memory(region.data(), region.size());
  target == "socket" ? serve_socket(memory) : serve_libfabric(target, memory);
}

int run(int argc, char** argv) {
  Arguments given;
  CLI::App app("Measures weft beside its peers and the hardware's limits.", "weft-bench");
  app.footer("Example: weft-bench compare --quick")->require_subcommand(1);

  add_suite(add_report(app, given, "compare",
                       "weft beside libfabric, perftest, other allocators and the limits", "--only tcp"),
            given, headline_suite);
  add_suite(add_report(app, given, "strides", "Layouts beside packing by hand, by block size",
                       "--only 'mapped put*region'"),
            given, stride_suite);
  add_latency(add_report(app, given, "latency",
                         "Percentiles by size, on WEFT_SERVICE if that is set, else on a private fabric",
                         "--path fabric --ops get --sizes 8,4K"),
              given);
  add_leases(
      add_report(app, given, "leases", "What a lease costs, alone and among very many", "--leases 10000"),
      given);
  app.add_subcommand("calibrate",
                     "Fits the verbs path's cost model to this adapter, on WEFT_SERVICE if that is set")
      ->footer("Example: weft-bench calibrate >>weft.toml")
      ->callback([&] { print(calibrate(given.calibration_samples)); })
      ->add_option("--samples", given.calibration_samples, "For each figure")
      ->capture_default_str()
      ->check(CLI::Range(std::size_t{1}, LatencyOptions::max_samples));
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
