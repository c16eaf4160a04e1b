#include "bench/sweep/output/tables.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::bench::sweep {
namespace {

struct Column {
  enum class Unit { time, bandwidth, rate };

  std::string title;
  Unit unit;
  std::function<std::optional<double>(const Finding&)> value;
};

/// What the test is about comes first.
std::vector<Column> columns_of(const Series& series) {
  const Test& test = *series.test;
  const bool loaded = test.cast == loaded_chase;
  const Column time{"Per op", Column::Unit::time, &Finding::mean_ns};
  const Column bandwidth{loaded ? "Load" : "Bandwidth", Column::Unit::bandwidth, &Finding::bytes_per_s};
  const Column rate{"Rate", Column::Unit::rate, &Finding::operations_per_s};
  std::vector<Column> columns;
  switch (test.metric) {
    case Metric::time: columns = loaded ? std::vector{bandwidth, time} : std::vector{time}; break;
    case Metric::bandwidth: columns = {bandwidth, rate}; break;
    case Metric::rate: columns = {rate, time}; break;
  }
  for (std::size_t i = 0; i < percentiles.size(); ++i) {
    columns.push_back({percentiles[i].name, Column::Unit::time,
                       [i](const Finding& found) { return found.percentiles_ns[i]; }});
  }
  return columns;
}

std::string with_prefix(double value, std::string_view unit) {
  const char* prefixes[] = {"", "k", "M", "G", "T"};
  std::size_t step = 0;
  for (; value >= 999.5 && step + 1 < std::size(prefixes); ++step) value /= 1000;
  return fmt::format("{} {}{}", three_digits(value), prefixes[step], unit);
}

/// How the OSU tables give a unit.
struct PlainUnit {
  const char* name;
  double divisor;
  int decimals;
};

constexpr PlainUnit plain_units[] = {{"us", 1e3, 4}, {"MB/s", 1e6, 2}, {"ops/s", 1, 2}};
constexpr std::string (*unit_texts[])(double) = {time_text, bandwidth_text, rate_text};

std::string plain_table(const Series& series) {
  const std::vector<Column> columns = columns_of(series);
  std::vector<Cells> rows{{fmt::format("# {}", series.along->title)}};
  for (const Row& row : series.rows) rows.push_back({std::to_string(row.point.*series.along->axis)});
  for (const Column& column : columns) {
    const PlainUnit& unit = plain_units[static_cast<int>(column.unit)];
    rows[0].push_back(fmt::format("{} ({})", column.title, unit.name));
    for (std::size_t i = 0; i < series.rows.size(); ++i) {
      const auto value = column.value(series.rows[i].found);
      rows[i + 1].push_back(value ? fmt::format("{:.{}f}", *value / unit.divisor, unit.decimals) : "-");
    }
  }
  return table(rows, 'l' + std::string(columns.size(), 'r'), Format::text);
}

std::string heading_of(const Series& series) {
  return base::printable(
      fmt::format("{}: {}; {}", title_of(series), name_of(series.site), series.constants()));
}

}  // namespace

std::string Series::constants() const {
  const Point& point = rows.front().point;
  std::vector<std::string> parts;
  for (const Range& range : test->ranges) {
    if (&range != along) parts.push_back(fmt::format("{} {}", range.name, range.text(point.*range.axis)));
  }
  if (point.span != 0) parts.push_back("span " + base::format_size(point.span));
  if (point.gap) parts.push_back("gap " + base::format_size(*point.gap));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<std::string> Report::preamble() const {
  std::vector<std::string> lines{
      describe_machine() + '.',
      fmt::format("The memory is from {}, and its bytes are checked at each point.", service),
      fmt::format("Percentiles include {} for the clock, and need enough samples. Means and rates do not.",
                  time_text(clock_ns))};
  std::size_t crowded = 0;
  for (const Series& one : series) {
    for (const Row& row : one.rows) crowded += row.found.contention > tolerable_contention ? 1 : 0;
    const std::string line = fmt::format("The {}: {}.", name_of(one.site), one.site.description);
    if (std::find(lines.begin(), lines.end(), line) == lines.end()) lines.push_back(line);
  }
  if (crowded > 0) {
    lines.push_back(
        fmt::format("At {} of the points a thread waited for its core for over {:.0f}% of the time.", crowded,
                    100 * tolerable_contention));
  }
  for (const std::string& sentence : left_out) lines.push_back(fmt::format("Left out: {}.", sentence));
  for (std::string& line : lines) line = base::printable(line);
  return lines;
}

std::string title_of(const Series& series) {
  return fmt::format("{}, {}", series.test->name, series.operation());
}

std::string name_of(const Site& site) {
  const std::string path = fmt::format("{} path to pool {}", base::name_of(site.path), site.pool);
  return site.place == "any" || site.place == "pool=" + site.pool ? path
                                                                  : fmt::format("{} ({})", path, site.place);
}

std::string bandwidth_text(double bytes_per_s) { return with_prefix(bytes_per_s, "B/s"); }
std::string rate_text(double per_s) { return with_prefix(per_s, "op/s"); }

std::vector<Cells> cells_of(const Series& series) {
  const std::vector<Column> columns = columns_of(series);
  std::vector<Cells> rows{{std::string(series.along->title)}};
  for (const Column& column : columns) rows[0].push_back(column.title);
  for (const Row& row : series.rows) {
    rows.push_back({series.along->text(row.point.*series.along->axis)});
    for (const Column& column : columns) {
      const auto value = column.value(row.found);
      rows.back().push_back(value ? unit_texts[static_cast<int>(column.unit)](*value) : "");
    }
  }
  return rows;
}

std::string to_text(const Report& report) {
  std::string text =
      fmt::format("# {}\n# {}\n", base::printable(report.command), fmt::join(report.preamble(), "\n# "));
  for (const Series& series : report.series)
    text += fmt::format("\n# {}\n{}", heading_of(series), plain_table(series));
  return text;
}

std::string to_markdown(const Report& report) {
  std::string text = fmt::format("{}\n", fmt::join(report.preamble(), "\n"));
  for (const Series& series : report.series) {
    const std::vector<Cells> rows = cells_of(series);
    text += fmt::format("\n**{}**\n\n{}", heading_of(series),
                        table(rows, std::string(rows[0].size(), 'r'), Format::markdown));
  }
  return text;
}

}  // namespace weft::bench::sweep
