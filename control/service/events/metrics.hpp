// What the service measures.
#pragma once

#include "control/service/access/tenants.hpp"
#include "control/service/estate.hpp"
#include "control/service/events/subscriptions.hpp"
#include "control/service/events/telemetry.hpp"

namespace weft::control {

struct Measured {
  Estate& estate;
  const Tenants& tenants;
  const Journal& journal;
  const Subscriptions& subscriptions;
  const std::uint64_t& requests;
};

/// Any account of the site but an Agent reads them all. Another tenant's reads the pools' and its own.
std::vector<Metric> service_metrics(const Measured& parts);

}  // namespace weft::control
