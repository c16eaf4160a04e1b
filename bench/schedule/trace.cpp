#include "bench/schedule/trace.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::bench::schedule {
namespace {

/// Most jobs use little memory, and a few a great deal.
std::uint64_t draw_need(Dice& dice) {
  const double kind = dice.uniform();
  const double gib = kind < 0.6    ? dice.log_uniform(8, 128)
                     : kind < 0.85 ? dice.log_uniform(128, 384)
                                   : dice.log_uniform(384, 768);
  return static_cast<std::uint64_t>(gib * 0x1p30);
}

/// The fields of a record that matter here. Memory is in KiB for each processor.
enum Field {
  submitted = 1,
  run = 3,
  processors = 4,
  used_memory = 6,
  asked_processors = 7,
  asked_memory = 9,
  fields = 18
};

}  // namespace

Trace generate(std::size_t jobs, unsigned nodes, double load, std::uint64_t seed) {
  Dice dice(seed);
  Trace trace{fmt::format(
      "{} generated jobs that ask for {:.0f}% of the nodes' time, each for 1 to {} nodes and 2 min to 12 h. "
      "On each node 60% need 8 to 128 GiB, 25% up to 384 and 15% up to 768. All ranges are log-uniform",
      jobs, 100 * load, std::max(nodes / 16, 1U))};
  double work_s = 0;
  for (std::size_t count = 0; count < jobs; ++count) {
    const Job& job = trace.jobs.emplace_back(
        Job{0, dice.log_uniform(120, 43'200),
            static_cast<unsigned>(dice.log_uniform(1, std::max(nodes / 16, 1U) + 0.999)), draw_need(dice)});
    work_s += job.run_s * job.nodes;
  }
  double now_s = 0;
  for (Job& job : trace.jobs)
    job.submitted_s = now_s += dice.exponential(work_s / (load * nodes * static_cast<double>(jobs)));
  return trace;
}

Trace read_swf(const std::string& file, unsigned cores_of_node, std::uint64_t seed) {
  constexpr double largest = 1e12;
  std::ifstream input(file);
  if (!input) base::fail_system("read " + file);
  Dice dice(seed);
  Trace trace;
  std::array<char, 4096> buffer{};
  std::size_t number = 1;
  for (; input.getline(buffer.data(), buffer.size()); ++number) {
    const std::string_view line = base::trimmed(buffer.data());
    if (line.empty() || line.starts_with(';')) continue;
    std::istringstream words{std::string(line)};
    std::array<double, fields> record{};
    if (!std::all_of(record.begin(), record.end(),
                     [&](double& field) { return words >> field && field <= largest; }))
      base::fail(Errc::malformed,
                 "{}:{}: a job of the Standard Workload Format is 18 numbers, none above 10^12", file,
                 number);
    const double cores = record[processors] > 0 ? record[processors] : record[asked_processors];
    if (record[submitted] < 0 || record[run] <= 0 || cores < 1) {
      ++trace.unusable;
      continue;
    }
    if (trace.jobs.size() == max_jobs)
      base::fail(Errc::limit_exceeded, "{} has more than {} jobs; cut it", file, max_jobs);
    const double nodes = std::min(std::ceil(cores / cores_of_node), 1e9);
    const double kib = record[used_memory] > 0 ? record[used_memory] : record[asked_memory];
    trace.without_memory += kib > 0 ? 0 : 1;
    trace.jobs.push_back({record[submitted], record[run], static_cast<unsigned>(nodes),
                          kib > 0 ? static_cast<std::uint64_t>(std::min(kib * 1024 * cores / nodes, 0x1p60))
                                  : draw_need(dice)});
  }
  if (!input.eof())
    base::fail(Errc::malformed, "{}:{}: this is no line of text; unpack the trace first", file, number);
  if (trace.jobs.empty()) base::fail(Errc::malformed, "{} has no job with a run time and processors", file);
  std::stable_sort(trace.jobs.begin(), trace.jobs.end(),
                   [](const Job& left, const Job& right) { return left.submitted_s < right.submitted_s; });
  trace.origin = fmt::format(
      "{} jobs of {}, at {} processors to a node; {} records with no run time or processors are left out, "
      "and "
      "{} jobs that state no memory have theirs drawn",
      trace.jobs.size(), base::printable(file), cores_of_node, trace.unusable, trace.without_memory);
  return trace;
}

}  // namespace weft::bench::schedule
