// A report as one page: the machine, then plots and tables for each test.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/host.hpp"
#include "bench/sweep/output/machine.hpp"
#include "bench/sweep/output/markup.hpp"
#include "bench/sweep/output/plot.hpp"
#include "bench/sweep/output/tables.hpp"

namespace weft::bench::sweep {
namespace {

constexpr const char* style = R"(
:root { color-scheme: light dark; --rule: #8885; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h2 { border-bottom: 1px solid var(--rule); margin-top: 2.5rem; }
nav a { margin-right: 1em; display: inline-block; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)); gap: 1.5rem; }
figure { margin: 0; }
figcaption, caption { font-weight: 600; text-align: left; }
figure ul { list-style: none; margin: 0; padding: 0; font-size: 13px; display: flex; flex-wrap: wrap; gap: 0 1.2em; }
figure i { display: inline-block; width: 1.4em; margin-right: .4em; border-top: 3px solid; vertical-align: middle; }
figure i.dashed { border-top-style: dotted; }
svg text { font-size: 12px; fill: currentColor; }
.grid { stroke: var(--rule); }
polyline { fill: none; stroke: currentColor; stroke-width: 2; }
.dashed polyline { stroke-dasharray: 3 3; }
circle { fill: currentColor; }
.c0 { color: #2b7bd6; } .c1 { color: #e0701a; } .c2 { color: #199e73; } .c3 { color: #c9529d; }
.c4 { color: #8a63d2; } .c5 { color: #a68b00; } .c6 { color: #1aa7b8; } .c7 { color: #d6404a; }
details { margin-top: 1rem; overflow-x: auto; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: .1rem .8rem; text-align: right; border-bottom: 1px solid var(--rule); }
.box { display: flex; flex-wrap: wrap; align-items: flex-start; gap: .4rem; width: fit-content; padding: .3rem .5rem;
       border: 1px solid var(--rule); border-radius: 4px; background: #8881; font-size: 13px; }
.box > span { flex-basis: 100%; }
.memory { background: #e0701a33; } .device { background: #199e7333; } .several { border-style: dashed; background: none; }
)";

using Group = std::vector<const Series*>;
using Value = std::function<std::optional<double>(const Row&)>;

/// In the order of first appearance.
template <class Key>
std::vector<Group> grouped(const Group& all, Key key) {
  std::vector<Group> groups;
  for (const Series* series : all) {
    const auto home =
        std::ranges::find(groups, key(*series), [&](const Group& group) { return key(*group[0]); });
    (home == groups.end() ? groups.emplace_back() : *home).push_back(series);
  }
  return groups;
}

/// A label has only what tells its series from the others.
std::vector<Line> lines_of(const Group& group, const Value& x, const Value& y) {
  std::vector<Line> lines;
  for (const Series* series : group) {
    const Point& point = series->rows[0].point;
    Line& line = lines.emplace_back(Line{name_of(series->site), {}});
    for (const Range& range : series->test->ranges) {
      const auto differs = [&](const Series* other) {
        return other->rows[0].point.*range.axis != point.*range.axis;
      };
      if (&range != series->along && std::ranges::any_of(group, differs))
        line.label += fmt::format(", {} {}", range.name, range.text(point.*range.axis));
    }
    for (const Row& row : series->rows) {
      if (y(row)) line.dots.push_back({*x(row), *y(row)});
    }
  }
  return lines;
}

/// Of series with one operation: what the test is about, and the tail of the times.
std::string plots_of(const Group& group) {
  const Series& first = *group.front();
  const Range& along = *first.along;
  const Value bandwidth = [](const Row& row) { return row.found.bytes_per_s; };
  Scale x{std::string(along.title), [&](double value) { return along.text(std::llround(value)); }, true};
  Value at = [&](const Row& row) { return static_cast<double>(row.point.*along.axis); };
  if (first.test->cast == loaded_chase) {
    x = {"Load", bandwidth_text};
    at = bandwidth;
  }
  const auto draw = [&](const Scale& y, const Value& value) {
    return plot(fmt::format("{}: {}", first.operation(), y.title), x, y, lines_of(group, at, value));
  };

  std::string html;
  switch (first.test->metric) {
    case Metric::time:
      html = draw({"time per operation", time_text}, [](const Row& row) { return row.found.mean_ns; });
      break;
    case Metric::bandwidth: html = draw({"bandwidth", bandwidth_text}, bandwidth); break;
    case Metric::rate:
      html = draw({"rate", rate_text}, [](const Row& row) { return row.found.operations_per_s; });
      break;
  }
  // The highest percentile that nearly all points have samples for.
  for (std::size_t i = percentiles.size() - 2; i > 0; --i) {
    const Value tail = [i](const Row& row) { return row.found.percentiles_ns[i]; };
    const auto mostly_has = [&](const Series* series) {
      return 3 * static_cast<std::size_t>(std::ranges::count_if(
                     series->rows, [&](const Row& row) { return tail(row).has_value(); })) >=
             2 * series->rows.size();
    };
    if (std::ranges::all_of(group, mostly_has))
      return html + draw({fmt::format("{} latency", percentiles[i].name), time_text}, tail);
  }
  return html;
}

std::string table_of(const Series& series) {
  std::string html = fmt::format(
      "<table><caption>{}</caption>",
      escaped(fmt::format("{}: {}; {}", series.operation(), name_of(series.site), series.constants())));
  const char* cell = "th";
  for (const Cells& row : cells_of(series)) {
    html += "<tr>";
    for (const std::string& text : row) html += fmt::format("<{0}>{1}</{0}>", cell, escaped(text));
    html += "</tr>\n";
    cell = "td";
  }
  return html + "</table>\n";
}

std::string section_of(const Group& of_test) {
  const Test& test = *of_test.front()->test;
  // The loads of two paths are too far apart for one axis.
  const auto plot_key = [&](const Series& series) {
    return series.operation() + (test.cast == loaded_chase ? name_of(series.site) : "");
  };
  std::string html =
      fmt::format("<h2 id=\"{0}\">{0}</h2>\n<p>{1}.</p>\n<div class=\"plots\">\n", test.name, test.job);
  for (const Group& group : grouped(of_test, plot_key)) html += plots_of(group);
  html += "</div>\n<details><summary>Tables</summary>\n";
  for (const Series* series : of_test) html += table_of(*series);
  return html + "</details>\n";
}

}  // namespace

std::string to_html(const Report& report) {
  Group all;
  for (const Series& series : report.series) all.push_back(&series);
  std::string links = R"(<a href="#machine">machine</a>)";
  std::string sections;
  for (const Group& group : grouped(all, [](const Series& series) { return series.test; })) {
    links += fmt::format(R"(<a href="#{0}">{0}</a>)", group.front()->test->name);
    sections += section_of(group);
  }
  std::string notes;
  for (const std::string& line : report.preamble()) notes += fmt::format("<li>{}</li>\n", escaped(line));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>weft-bench on {host}</title>
<style>{style}</style>
<h1>weft-bench on {host}</h1>
<p><code>{command}</code>, {date:%F %R} UTC</p>
<nav>{links}</nav>
<ul>
{notes}</ul>
<h2 id="machine">machine</h2>
{machine}
{sections}</html>
)",
                     fmt::arg("host", escaped(base::host_name())), fmt::arg("style", style),
                     fmt::arg("command", escaped(report.command)),
                     fmt::arg("date", fmt::gmtime(std::time(nullptr))), fmt::arg("links", links),
                     fmt::arg("notes", notes), fmt::arg("machine", Machine().to_html()),
                     fmt::arg("sections", sections));
}

}  // namespace weft::bench::sweep
