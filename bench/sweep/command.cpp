#include "bench/sweep/command.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "bench/sweep/sweep.hpp"
#include "bench/table.hpp"

namespace weft::bench::sweep {
namespace {

using namespace std::chrono_literals;

constexpr const char* group = "Sweeps";

struct Form {
  const char* flag;
  const char* extension;
  const char* help;
  std::string (*render)(const Report&);
};

constexpr Form forms[] = {
    {nullptr, ".txt", nullptr, to_text},
    {"--markdown", ".md", "Print Markdown tables", to_markdown},
    {"--json", ".json", "Print Google Benchmark's JSON", to_json},
    {"--csv", ".csv", "Print a line of CSV for each point", to_csv},
    {"--html", ".html", "Print a page with plots and the machine's topology", to_html},
};

struct Arguments {
  Options options;
  const Form* printed = forms;
  std::vector<std::string> files;
};

/// Throws now whatever would keep the file from being written after a long run.
const Form& form_of(const std::filesystem::path& file) {
  const auto folder = file.has_parent_path() ? file.parent_path() : ".";
  if (std::filesystem::is_directory(file)) base::fail_system("write " + file.string(), EISDIR);
  if (access((std::filesystem::exists(file) ? file : folder).c_str(), W_OK) != 0)
    base::fail_system("write " + file.string());
  for (const Form& form : forms) {
    if (base::folded(file.extension().string()) == form.extension) return form;
  }
  base::fail(Errc::invalid_argument,
             "cannot tell the format of {}: end it in .html, .json, .csv, .md or .txt",
             base::cited(file.string()));
}

void deliver(const Report& report, const Arguments& given) {
  print(given.printed->render(report));
  for (const std::string& file : given.files) {
    if (!(std::ofstream(file) << form_of(file).render(report) << std::flush))
      base::fail_system("write " + file);
  }
}

void run(const Arguments& given, const CLI::App& command) {
  for (const std::string& file : given.files) form_of(file);
  Report report{.command = "weft-bench " + command.get_name()};
  for (const CLI::Option* option :
       command.get_options([](const CLI::Option* one) { return !one->empty(); })) {
    if (option->get_group() != "Output")
      report.command += fmt::format(" {} {}", option->get_name(), CLI::detail::join(option->results()));
  }
  try {
    measure(given.options, report);
  } catch (const std::exception& error) {
    report.left_out.push_back(fmt::format("everything from {}", error.what()));
    if (!report.series.empty()) deliver(report, given);
    throw;
  }
  deliver(report, given);
}

void add_list(CLI::App* command, Options& options, const Range& range, const std::string& help) {
  const std::string name(range.option);
  command
      ->add_option_function<std::string>(
          name, [&options, &range](const std::string& list) { options.lists[range.option] = list; }, help)
      ->type_name("LIST");
}

void add_size(CLI::App* command, const char* name, std::optional<std::uint64_t>& size,
              const std::string& help) {
  command
      ->add_option_function<std::string>(
          name, [&size](const std::string& text) { size = base::parse_size(text); }, help)
      ->type_name("SIZE");
}

void add_paths(CLI::App* command, Options& options, const char* by_default) {
  const auto take = [&options](const std::string& list) {
    for (const std::string& word : base::words_of(list)) options.paths.push_back(base::parse_path(word));
  };
  command
      ->add_option_function<std::string>(
          "--path", take, fmt::format("mapped, verbs, fabric or nvme; by default {}", by_default))
      ->type_name("LIST");
}

void add_effort(CLI::App* command, Effort& effort) {
  const auto take_time = [&effort](const std::string& text) {
    effort.time = base::parse_duration(text);
    if (effort.time < 1ms || effort.time > 1h) throw CLI::ValidationError("--time", "give from 1ms to 1h");
  };
  command
      ->add_option_function<std::string>("--time", take_time,
                                         "For a point's means, and again for its samples; by default 100ms")
      ->type_name("TIME");
  command->add_option("--samples", effort.samples, "The most that a thread takes at a point")
      ->capture_default_str()
      ->check(CLI::Range(std::size_t{1}, Effort::max_samples));
}

void add_outputs(CLI::App* command, Arguments& given) {
  std::vector<CLI::Option*> flags;
  for (const Form& form : std::span(forms).subspan(1)) {
    auto* flag = command->add_flag_callback(
        form.flag, [&given, &form] { given.printed = &form; }, form.help);
    for (CLI::Option* other : flags) flag->excludes(other);
    flags.push_back(flag->group("Output"));
  }
  command->add_option("-o,--output", given.files, "Also write this .html, .json, .csv, .md or .txt file")
      ->type_name("FILE")
      ->group("Output");
}

/// What `add_own` adds stands between the options that all commands have.
template <class Own>
void add_command(CLI::App& app, std::string_view name, std::string_view job, std::string_view example,
                 Own add_own) {
  const auto given = std::make_shared<Arguments>();
  CLI::App* command = app.add_subcommand(std::string(name), std::string(job))->group(group);
  command->footer(fmt::format(
      "A LIST is like 8,4K or 8..1M, which doubles. With WEFT_SERVICE set, the memory is that service's,\n"
      "and may be another host's. Otherwise it is a private fabric's.\n"
      "Example: weft-bench {} {}",
      name, example));
  command
      ->add_option("--tier", given->options.places,
                   "Tiers, nodes or pools, each in turn: capacity,node2,pool=cxl0")
      ->type_name("LIST");
  add_own(command, given->options);
  add_effort(command, given->options.effort);
  add_outputs(command, *given);
  command->callback([given, command] { run(*given, *command); });
}

void add_test(CLI::App* command, Options& options, const Test& test) {
  options.tests = {&test};
  if (!test.only_path) add_paths(command, options, "the best that is open");
  if (test.operations.size() > 1) {
    const std::vector usual(test.operations.begin(), test.operations.begin() + test.usual_operations);
    command->add_option("--ops", options.operations, "By default " + CLI::detail::join(usual))
        ->delimiter(',')
        ->transform(
            CLI::IsMember(test.operations, [](const std::string& word) { return base::folded(word); }));
  }
  for (const Range& range : test.ranges)
    add_list(command, options, range, fmt::format("{}; by default {}", range.title, range.defaults));
  if (test.span) {
    add_size(command, "--span", options.span,
             "The memory that each thread works through; by default " +
                 (test.span == 0U ? "what its depth needs" : base::format_size(*test.span)));
  }
  if (test.cast == strided_transfers)
    add_size(command, "--gap", options.gap, "Between blocks; by default as long as they are");
}

void add_all(CLI::App* command, Options& options) {
  for (const Test& test : all_tests()) options.tests.push_back(&test);
  add_paths(command, options, "all that are open");
  for (const Range& range : all_tests().front().ranges) {
    if (range.axis == &Point::threads) add_list(command, options, range, "Threads; by default 1");
  }
}

}  // namespace

void add_commands(CLI::App& app) {
  for (const Test& test : all_tests()) {
    add_command(app, test.name, test.job, test.example,
                [&](CLI::App* command, Options& options) { add_test(command, options, test); });
  }
  add_command(app, "all", "Each of the above, with its defaults", "-o report.html -o report.csv", add_all);
}

}  // namespace weft::bench::sweep
