#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "bench/results.hpp"

namespace weft::bench {
namespace {

using Json = nlohmann::ordered_json;

/// Rises when a key goes or changes its meaning.
constexpr int format_version = 1;

Json json_of(const Timing& timing) {
  return {{"carrier", timing.carrier},     {"method", timing.method}, {"median_ns", timing.median_ns},
          {"rounds_ns", timing.rounds_ns}, {"spread", timing.spread}, {"p99_ns", timing.p99_ns},
          {"samples", timing.samples},     {"batch", timing.batch},   {"byte_checks", timing.checks}};
}

Json json_of(const std::string& rival, double ratio, const std::optional<Verdict>& verdict) {
  Json json{{"name", rival}, {"ratio", ratio}, {"target", nullptr}, {"met", nullptr}};
  if (verdict) json.update({{"target", verdict->target}, {"met", verdict->met}});
  return json;
}

Json json_of(const Figure& figure) {
  Json json{{"value", figure.value}, {"method", figure.method}};
  if (figure.baseline) json["baseline"] = *figure.baseline;
  return json;
}

Json json_of(const RivalFigure& rival) {
  Json json = json_of(rival.figure.by, rival.ratio, rival.verdict);
  json.update(json_of(rival.figure));
  return json;
}

Json json_of(const RivalResult& rival) {
  Json json = json_of(rival.name, rival.ratio, rival.verdict);
  json.update(json_of(rival.timing));
  return json;
}

template <class T>
Json array_of(const std::vector<T>& results);

Json json_of(const CaseResult& result) {
  return {{"name", result.name}, {"weft", json_of(result.weft)}, {"rivals", array_of(result.rivals)}};
}

Json json_of(const FigureResult& result) {
  return {{"name", result.name},
          {"measure", result.measure},
          {"weft", json_of(result.weft)},
          {"rivals", array_of(result.rivals)}};
}

Json json_of(const GaugeResult& gauge) {
  return {{"name", gauge.name}, {"value", gauge.value},           {"unit", gauge.unit},
          {"over", gauge.over}, {"target", gauge.verdict.target}, {"met", gauge.verdict.met}};
}

template <class T>
Json array_of(const std::vector<T>& results) {
  Json array = Json::array();
  for (const T& result : results) array.push_back(json_of(result));
  return array;
}

std::string document(const Json& body) {
  Json json{{"version", format_version}, {"machine", describe_machine()}};
  json.update(body);
  return json.dump(2) + '\n';
}

}  // namespace

std::string to_json(const Comparison& comparison) {
  return document({{"client_core", comparison.cores.client},
                   {"server_core", comparison.cores.servers},
                   {"contention", comparison.contention},
                   {"page_size", comparison.page_size},
                   {"rounds", comparison.schedule.rounds},
                   {"turn_ns", comparison.schedule.turn.count()},
                   {"cases", array_of(comparison.cases)},
                   {"gauges", array_of(comparison.gauges)},
                   {"memory", array_of(comparison.memory)},
                   {"growth", array_of(comparison.growth)},
                   {"left_out", comparison.left_out}});
}

std::string to_json(const std::vector<GaugeResult>& gauges) {
  return document({{"gauges", array_of(gauges)}});
}

}  // namespace weft::bench
