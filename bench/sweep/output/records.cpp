// A report for programs: Google Benchmark's JSON, and CSV.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "base/host.hpp"
#include "base/units.hpp"
#include "bench/sweep/output/machine.hpp"
#include "bench/sweep/report.hpp"

namespace weft::bench::sweep {
namespace {

using Json = nlohmann::ordered_json;

/// Rises when a key or a column goes, or changes its meaning.
constexpr int format_version = 1;

Json context_of(const Report& report) {
  Json caches = Json::array();
  for (const Cache& cache : Machine().caches()) {
    caches.push_back(
        {{"type", cache.type}, {"level", cache.level}, {"size", cache.bytes}, {"num_sharing", cache.cpus}});
  }
  std::vector<double> load(3);
  getloadavg(load.data(), 3);
  return {{"date", fmt::format("{:%FT%T}+00:00", fmt::gmtime(std::time(nullptr)))},
          {"host_name", base::host_name()},
          {"executable", "weft-bench"},
          {"num_cpus", std::thread::hardware_concurrency()},
          {"caches", caches},
          {"load_avg", load},
          {"weft_format_version", format_version},
          {"command", report.command},
          {"machine", describe_machine()},
          {"service", report.service},
          {"clock_ns", report.clock_ns},
          {"left_out", report.left_out}};
}

std::string name_of(const Series& series, const Point& point) {
  std::string name = fmt::format("{}/{}/{}/{}", series.test->name, point.operation,
                                 base::name_of(series.site.path), series.site.place);
  for (const Range& range : series.test->ranges) name += fmt::format("/{}:{}", range.name, point.*range.axis);
  return name;
}

Json json_of(const Series& series, std::size_t family, std::size_t index) {
  const auto& [point, found] = series.rows[index];
  const std::string name = name_of(series, point);
  Json json{{"name", name},
            {"family_index", family},
            {"per_family_instance_index", index},
            {"run_name", name},
            {"run_type", "iteration"},
            {"repetitions", 1},
            {"repetition_index", 0},
            {"threads", point.threads},
            {"iterations", found.operations},
            {"real_time", found.mean_ns},
            {"cpu_time", found.cpu_ns},
            {"time_unit", "ns"},
            {"bytes_per_second", found.bytes_per_s},
            {"items_per_second", found.operations_per_s},
            {"contention", found.contention},
            {"samples", found.samples}};
  for (const Range& range : series.test->ranges) json[std::string(range.name)] = point.*range.axis;
  for (std::size_t i = 0; i < percentiles.size(); ++i) {
    if (found.percentiles_ns[i]) json[fmt::format("{}_ns", percentiles[i].name)] = *found.percentiles_ns[i];
  }
  json["label"] = fmt::format("pool {}: {}", series.site.pool, series.site.description);
  return json;
}

/// Quoted as RFC 4180 says. An apostrophe keeps a spreadsheet from running it as a formula.
std::string field_of(std::string_view text) {
  std::string field = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

}  // namespace

std::string to_json(const Report& report) {
  Json benchmarks = Json::array();
  for (std::size_t family = 0; family < report.series.size(); ++family) {
    for (std::size_t index = 0; index < report.series[family].rows.size(); ++index)
      benchmarks.push_back(json_of(report.series[family], family, index));
  }
  const Json document{{"context", context_of(report)}, {"benchmarks", benchmarks}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_csv(const Report& report) {
  constexpr std::string_view axes[] = {"size", "depth", "threads", "load", "blocks", "steps"};
  std::string text = fmt::format(
      "test,operation,path,place,pool,{},span,operations,mean_ns,operations_per_s,bytes_per_s,samples",
      fmt::join(axes, ","));
  for (const Percentile& percentile : percentiles) text += fmt::format(",{}_ns", percentile.name);
  text += '\n';
  for (const Series& series : report.series) {
    for (const auto& [point, found] : series.rows) {
      text +=
          fmt::format("{},{},{},{},{}", series.test->name, point.operation, base::name_of(series.site.path),
                      field_of(series.site.place), field_of(series.site.pool));
      for (const std::string_view axis : axes) {
        const auto range = std::ranges::find(series.test->ranges, axis, &Range::name);
        text += range == series.test->ranges.end() ? "," : fmt::format(",{}", point.*range->axis);
      }
      text += fmt::format(",{},{},{:.2f},{:.2f},{:.0f},{}", point.span, found.operations, found.mean_ns,
                          found.operations_per_s, found.bytes_per_s, found.samples);
      for (const auto& time : found.percentiles_ns) text += time ? fmt::format(",{:.0f}", *time) : ",";
      text += '\n';
    }
  }
  return text;
}

}  // namespace weft::bench::sweep
