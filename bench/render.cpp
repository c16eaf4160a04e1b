#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "base/units.hpp"
#include "bench/table.hpp"

namespace weft::bench {
namespace {

Cells operator+(Cells left, const Cells& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Cells cells_of(const Timing& timing) {
  return {time_text(timing.median_ns), fmt::format("{:.0f}%", 100 * timing.spread), time_text(timing.p99_ns)};
}

Cells cells_of(const std::optional<Verdict>& verdict) {
  return verdict && !verdict->target.empty() ? Cells{verdict->target, verdict->met ? "met" : "MISSED"}
                                             : Cells(2);
}

std::string full_cases(const std::vector<CaseResult>& cases, Format format) {
  std::vector<Cells> rows{{"Case", "By", "Median", "Spread", "p99", "Ratio", "Target", "Verdict", "Method"}};
  std::map<std::string, std::set<std::string>> users_of_carrier;
  for (const CaseResult& result : cases) {
    rows.push_back(Cells{result.name, "weft"} + cells_of(result.weft) +
                   Cells{"", "", "", result.weft.method});
    users_of_carrier[result.weft.carrier].insert("weft");
    for (const RivalResult& rival : result.rivals) {
      rows.push_back(Cells{"", rival.name} + cells_of(rival.timing) + Cells{three_digits(rival.ratio) + "x"} +
                     cells_of(rival.verdict) + Cells{rival.timing.method});
      users_of_carrier[rival.timing.carrier].insert(rival.name);
    }
  }
  std::vector<Cells> carriers{{"By", "Carried by"}};
  for (const auto& [carrier, users] : users_of_carrier) {
    carriers.push_back({fmt::format("{}", fmt::join(users, "; ")), carrier});
  }
  return table(rows, "llrrrrlll", format) + '\n' + table(carriers, "ll", format);
}

std::string brief_cases(const std::vector<CaseResult>& cases, Format format) {
  std::vector<Cells> rows{{"Case", "weft", "Against", "", "Ratio", "Target", ""}};
  for (const CaseResult& result : cases) {
    Cells lead{result.name, time_text(result.weft.median_ns)};
    if (result.rivals.empty()) rows.push_back(lead + Cells(5));
    for (const RivalResult& rival : result.rivals) {
      rows.push_back(std::exchange(lead, Cells(2)) +
                     Cells{rival.name, time_text(rival.timing.median_ns), three_digits(rival.ratio) + "x"} +
                     cells_of(rival.verdict));
    }
  }
  return table(rows, "lrlrrll", format);
}

/// Where `text` is in `texts`, after adding it if it was not.
std::size_t place_of(Cells& texts, const std::string& text) {
  const std::size_t place = std::find(texts.begin(), texts.end(), text) - texts.begin();
  if (place == texts.size()) texts.push_back(text);
  return place;
}

/// The ratios alone: a line for each series and rival, and a column for each step.
std::string brief_sweep(const std::vector<CaseResult>& cases, Format format) {
  std::vector<Cells> rows{{"Case", "Against", "Target"}};
  Cells lines;
  for (const CaseResult& result : cases) {
    if (!result.point) continue;
    const std::size_t column = place_of(rows.front(), result.point->step);
    for (const RivalResult& rival : result.rivals) {
      const std::size_t line = 1 + place_of(lines, result.point->series + rival.name);
      if (line == rows.size())
        rows.push_back({result.point->series, rival.name, cells_of(rival.verdict).front()});
      rows[line].resize(std::max(rows[line].size(), column + 1));
      rows[line][column] = (rival.verdict && !rival.verdict->met ? "!" : "") + three_digits(rival.ratio);
    }
  }
  return table(rows, "lll" + std::string(rows.front().size() - 3, 'r'), format) +
         "\n! marks a missed target.\n";
}

std::string gauges(const std::vector<GaugeResult>& results, Format format) {
  std::vector<Cells> rows{{"Count", "Measured", "Target", "Verdict", "Over"}};
  for (const GaugeResult& gauge : results) {
    const auto value = gauge.unit.empty() ? fmt::format("{}", gauge.value) : three_digits(gauge.value);
    rows.push_back(Cells{gauge.name, value + gauge.unit} + cells_of(gauge.verdict) + Cells{gauge.over});
  }
  return table(rows, "lrlll", format);
}

Cells bytes_cells(const Figure& figure) {
  const auto text = [](double bytes) { return three_digits(bytes / 1_MiB) + " MiB"; };
  return {text(figure.value), figure.baseline ? text(*figure.baseline) : ""};
}

Cells factor_cells(const Figure& figure) { return {three_digits(figure.value) + "x"}; }

/// `values` gives a cell for each of `heads`.
std::string figures(const std::vector<FigureResult>& results, const Cells& heads,
                    Cells (*values)(const Figure&), Format format) {
  if (results.empty()) return "";
  std::vector<Cells> rows{Cells{"Case", "Measure", "By"} + heads +
                          Cells{"Ratio", "Target", "Verdict", "Method"}};
  for (const FigureResult& result : results) {
    rows.push_back(Cells{result.name, result.measure, result.weft.by} + values(result.weft) +
                   Cells{"", "", "", result.weft.method});
    for (const auto& [figure, ratio, verdict] : result.rivals) {
      rows.push_back(Cells{"", "", figure.by} + values(figure) + Cells{three_digits(ratio) + "x"} +
                     cells_of(verdict) + Cells{figure.method});
    }
  }
  return '\n' + table(rows, "lll" + std::string(heads.size(), 'r') + "rlll", format);
}

}  // namespace

std::string describe_machine() {
  std::string processor = "Unknown processor";
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) processor = line.substr(std::min(line.find(':') + 2, line.size()));
  }
  utsname system{};
  uname(&system);
  const std::string_view release = system.release;
  double load = 0;
  getloadavg(&load, 1);
  return fmt::format("{}, Linux {}, load average {:.1f}", processor, release.substr(0, release.find('-')),
                     load);
}

std::string render(const Comparison& comparison, Format format) {
  if (format == Format::json) return to_json(comparison);
  std::string text = fmt::format(
      "{}. Client on core {}, servers on core {}, {} pages.\n"
      "Medians of {} interleaved rounds of {}, with the bytes checked. A ratio above 1 means that weft is "
      "faster.\n",
      describe_machine(), comparison.cores.client, comparison.cores.servers,
      base::format_size(comparison.page_size), comparison.schedule.rounds,
      base::format_duration(comparison.schedule.turn));
  if (comparison.contention > tolerable_contention) {
    text += fmt::format(
        "Other work had the client's core for {:.0f}% of the time, so ratios between processes may be far "
        "off.\n",
        100 * comparison.contention);
  }
  if (!comparison.cases.empty()) {
    const auto brief = comparison.cases.front().point ? brief_sweep : brief_cases;
    text += '\n' + (comparison.brief ? brief : full_cases)(comparison.cases, format);
  }
  if (!comparison.gauges.empty()) text += '\n' + gauges(comparison.gauges, format);
  text += figures(comparison.growth, {"Growth"}, factor_cells, format);
  text += figures(comparison.memory, {"Peak", "At start"}, bytes_cells, format);
  for (const std::string& line : comparison.left_out) text += fmt::format("\nLeft out: {}.\n", line);
  return text;
}

std::string render(const std::vector<GaugeResult>& results, Format format) {
  return format == Format::json ? to_json(results)
                                : fmt::format("{}.\n\n{}", describe_machine(), gauges(results, format));
}

}  // namespace weft::bench
