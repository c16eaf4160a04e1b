#include "control/service/events/telemetry.hpp"

#include <fmt/format.h>

#include <set>

#include "control/service/web/router.hpp"

namespace weft::control {
namespace {

using Metrics = std::vector<Metric>;

constexpr const char* service = "/redfish/v1/TelemetryService";
constexpr const char* definitions = "/redfish/v1/TelemetryService/MetricDefinitions";
constexpr const char* report_definitions = "/redfish/v1/TelemetryService/MetricReportDefinitions";

bool is_counter(const Metric& metric) { return std::string_view(metric.name).ends_with("_total"); }

View list(const Look& look, const char* type, const Metrics& metrics, const char* Metric::*id) {
  std::set<std::string> paths;
  for (const Metric& metric : metrics) paths.insert(uri::child(look.path, metric.*id));
  return {look.path, type, {paths.begin(), paths.end()}};
}

Json definition(const Look& look, const Metrics& metrics) {
  for (const Metric& metric : metrics) {
    if (look.id != metric.name) continue;
    Json body = resource(look.path, "MetricDefinition.v1_3_5", metric.help);
    const bool seconds = look.id.find("_seconds") != std::string::npos;
    body.update({{"MetricType", is_counter(metric) ? "Counter" : "Numeric"},
                 {"MetricDataType", seconds ? "Decimal" : "Integer"}});
    if (seconds || look.id.find("_bytes") != std::string::npos) body["Units"] = seconds ? "s" : "By";
    return body;
  }
  return {};
}

Json report_definition(const Look& look, const Metrics& metrics) {
  Json body = resource(look.path, "MetricReportDefinition.v1_4_7", look.id);
  body.update({{"MetricReportDefinitionType", "OnRequest"},
               {"MetricReport", link_to(uri::child(uri::reports, look.id))}});
  for (const Metric& metric : metrics) {
    if (look.id == metric.report) body["Metrics"].push_back(Json::object({{"MetricId", metric.name}}));
  }
  return body.contains("Metrics") ? body : Json();
}

Json report(const Look& look, const Metrics& metrics) {
  if (report_definition(look, metrics).is_null()) return {};
  Json body = resource(look.path, "MetricReport.v1_5_2", look.id);
  body.update({{"Timestamp", date_time()},
               {"MetricReportDefinition", link_to(uri::child(report_definitions, look.id))},
               {"MetricValues", Json::array()}});
  for (const Metric& metric : metrics) {
    if (look.id != metric.report) continue;
    for (const Metric::Sample& sample : metric.read(look.who))
      body["MetricValues"].push_back({{"MetricId", metric.name},
                                      {"MetricProperty", sample.resource},
                                      {"MetricValue", fmt::format("{}", sample.value)}});
  }
  return body;
}

/// A label is an identifier, and so needs no escaping.
std::string exposition(const Metrics& metrics, const Principal& who) {
  std::string text;
  for (const Metric& metric : metrics) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric.name, metric.help,
                        is_counter(metric) ? "counter" : "gauge");
    for (const Metric::Sample& sample : metric.read(who)) {
      const char* const key = std::string_view(metric.report) == "Pools" ? "pool" : "tenant";
      text += fmt::format("{}{} {}\n", metric.name,
                          sample.label.empty() ? "" : fmt::format("{{{}=\"{}\"}}", key, sample.label),
                          sample.value);
    }
  }
  return text;
}

}  // namespace

void add_telemetry_routes(Router& router, Metrics given) {
  const auto metrics = std::make_shared<const Metrics>(std::move(given));
  router.show(service, [](const Look& look) {
    Json body = resource(look.path, "TelemetryService.v1_4_1", "Telemetry");
    body.update({{"ServiceEnabled", true},
                 {"MetricDefinitions", link_to(definitions)},
                 {"MetricReportDefinitions", link_to(report_definitions)},
                 {"MetricReports", link_to(uri::reports)}});
    return body;
  });
  router.show(definitions, [metrics](const Look& look) {
    return list(look, "MetricDefinitionCollection", *metrics, &Metric::name);
  });
  router.show(report_definitions, [metrics](const Look& look) {
    return list(look, "MetricReportDefinitionCollection", *metrics, &Metric::report);
  });
  router.show(uri::reports, [metrics](const Look& look) {
    return list(look, "MetricReportCollection", *metrics, &Metric::report);
  });
  router.show(uri::child(definitions, "*"),
              [metrics](const Look& look) { return definition(look, *metrics); });
  router.show(uri::child(report_definitions, "*"),
              [metrics](const Look& look) { return report_definition(look, *metrics); });
  router.show(uri::child(uri::reports, "*"), [metrics](const Look& look) { return report(look, *metrics); });
  router.add({.method = "GET",
              .pattern = "/metrics",
              .handle =
                  [metrics](const Visit& visit) {
                    visit.reply({200,
                                 exposition(*metrics, visit.who),
                                 {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"},
                                  {"Allow", "GET, HEAD"}}});
                  },
              .served_type = "text/plain"});
}

}  // namespace weft::control
