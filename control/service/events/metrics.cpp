#include "control/service/events/metrics.hpp"

#include "control/service/web/root.hpp"

namespace weft::control {

namespace {

/// An agent's token is on every host that has memory.
bool watches_site(const Principal& who) {
  return who.oversees() || (who.tenant == site_tenant && !who.meets({enrol}));
}

}  // namespace

std::vector<Metric> service_metrics(const Measured& parts) {
  using Samples = std::vector<Metric::Sample>;
  Estate& estate = parts.estate;

  const auto of_pools = [&estate](const char* name, const char* help, auto figure) {
    return Metric{"Pools", name, help, [&estate, figure](const Principal&) {
                    Samples samples;
                    for (const auto& [label, pool] : estate.ledger().pools())
                      samples.push_back({label, estate.homes().at(label).domain,
                                         static_cast<double>(std::invoke(figure, pool))});
                    return samples;
                  }};
  };
  const auto of_tenants = [&tenants = parts.tenants](const char* name, const char* help, auto figure) {
    return Metric{"Tenants", name, help, [&tenants, figure](const Principal& who) {
                    Samples samples;
                    for (const auto& [tenant, quota] : tenants.all()) {
                      if (who.tenant == tenant || watches_site(who))
                        samples.push_back(
                            {tenant, uri::child(uri::tenants, tenant), static_cast<double>(figure(tenant))});
                    }
                    return samples;
                  }};
  };
  const auto used = [&estate](std::uint64_t ByKind<std::uint64_t>::*kind) {
    return [&estate, kind](const std::string& tenant) {
      return estate.ledger().charge_of(tenant).used_bytes.*kind;
    };
  };
  const auto activity = [&estate](std::uint64_t Activity::*count) {
    return [&estate, count](const std::string& tenant) { return estate.activity_of(tenant).*count; };
  };
  const auto of_service = [](const char* name, const char* help, auto figure) {
    return Metric{
        "Service", name, help, [figure](const Principal& who) {
          return watches_site(who) ? Samples{{"", manager_path, static_cast<double>(figure())}} : Samples();
        }};
  };

  return {
      of_pools("weft_pool_size_bytes", "A pool's capacity.", &Pool::size_bytes),
      of_pools("weft_pool_free_bytes", "What can still be leased.", &Pool::free_bytes),
      of_pools("weft_pool_set_aside_bytes", "What ended leases still hold.", &Pool::set_aside_bytes),
      of_pools("weft_pool_available", "1 while its agent answers.", &Pool::available),
      of_tenants("weft_tenant_memory_bytes", "Volatile memory held.", used(&ByKind<std::uint64_t>::memory)),
      of_tenants("weft_tenant_persistent_bytes", "Persistent memory held.",
                 used(&ByKind<std::uint64_t>::persistent)),
      of_tenants("weft_tenant_block_bytes", "Block storage held.", used(&ByKind<std::uint64_t>::block)),
      of_tenants("weft_tenant_leases", "Leases held.", activity(&Activity::leases)),
      of_tenants("weft_tenant_leases_granted_total", "Leases granted.", activity(&Activity::leases_granted)),
      of_tenants("weft_tenant_traffic_bytes_total", "Bytes that holders say they have moved over a network.",
                 activity(&Activity::traffic_bytes)),
      of_service("weft_requests_total", "HTTP requests.", [parts] { return parts.requests; }),
      of_service("weft_commits_total", "Commits to the store.", [parts] { return parts.journal.commits(); }),
      of_service("weft_commit_seconds_total", "Time spent in commits.",
                 [parts] { return std::chrono::duration<double>(parts.journal.time_committing()).count(); }),
      of_service("weft_event_streams", "Open streams of events.",
                 [parts] { return parts.subscriptions.streams(); }),
  };
}

}  // namespace weft::control
