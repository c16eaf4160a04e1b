// The service's figures, as the TelemetryService's reports and as Prometheus's /metrics.
#pragma once

#include <functional>
#include <vector>

#include "control/service/access/principal.hpp"

namespace weft::control {

class Router;

struct Metric {
  struct Sample {
    std::string label;  ///< the pool or the tenant, if it is of one
    std::string resource;
    double value;
  };

  const char* report;  ///< "Pools", "Tenants" or "Service"
  const char* name;    ///< that of a counter ends in _total
  const char* help;
  std::function<std::vector<Sample>(const Principal&)> read;
};

void add_telemetry_routes(Router& router, std::vector<Metric> given);

}  // namespace weft::control
