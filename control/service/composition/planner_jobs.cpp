// The stanza that composes a job: a system of its memory and its scratch.
#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/redfish/names.hpp"
#include "control/service/composition/planner.hpp"

namespace weft::control {
namespace {

using base::Striping;

constexpr std::size_t max_job_hosts = 16384;

JobTerms terms_in(const Fields& job, const std::string& account) {
  JobTerms terms{account, base::Token::from_hex(job.text("TokenDigest")).hex()};
  for (const std::string& host : job.texts("Hosts")) {
    if (!is_identifier(host) || terms.hosts.size() == max_job_hosts)
      refuse_value("Hosts", fmt::format("at most {} host names of up to 64 characters", max_job_hosts));
    terms.hosts.insert(lower_case(host));
  }
  return terms;
}

}  // namespace

Plan::Step Planner::compose_job(const std::string& id, Assembly system, const Fields& request) {
  request.allow_only({"Name", "Description", "Oem"});
  request.oem().allow_only({"Job"});
  const Fields job = request.oem().object("Job");
  job.allow_only({"TokenDigest", "MemoryBytes", "ScratchBytes", "Hosts", "Host", "HostNodes", "Initiators"});
  system.job = terms_in(job, account_);
  // The reply to an earlier try may have been lost.
  if (blocks_.job_with(system.job.token_digest) == id) return {id};
  const auto has_its_token = [&](const auto& other) {
    return other.second && other.second->job.token_digest == system.job.token_digest;
  };
  if (blocks_.assemblies().contains(id) || !blocks_.job_with(system.job.token_digest).empty() ||
      std::any_of(plan_.systems.begin(), plan_.systems.end(), has_its_token))
    base::fail(Errc::name_taken, "another system has the name {} or the job's token; choose new ones",
               system.name);

  // Its token goes by these names, whichever of the regions it asks for.
  const Ledger& ledger = shop_.estate.ledger();
  for (const std::string& name : {memory_of_job(system.name), scratch_of_job(system.name)}) {
    if (ledger.is_taken(plan_.tenant, name) || ledger.striping_of(plan_.tenant, name).count != 1)
      base::fail(Errc::name_taken, "a region is named {}; release it, or give the job another name", name);
  }

  Demand demand = whereabouts_in(job);
  demand.tenant = plan_.tenant;
  const auto add = [&](LeaseRequest wanted) {
    demand.request = std::move(wanted);
    system.regions.insert(provide(demand).id);
  };
  if (job.has("MemoryBytes"))
    add({.size_bytes = job.number("MemoryBytes"), .name = memory_of_job(system.name)});
  if (job.has("ScratchBytes")) {
    const LeaseRequest whole{
        .size_bytes = job.number("ScratchBytes"), .name = scratch_of_job(system.name), .block = true};
    demand.request = whole;
    const std::vector<std::string> pools = stripe_pools(demand);
    if (pools.empty()) add(whole);
    const Striping striping{static_cast<unsigned>(pools.size())};
    for (unsigned index = 0; index < striping.count; ++index) {
      add({.size_bytes = striping.bytes_before(whole.size_bytes, index),
           .pool = pools[index],
           .name = striping.name_of(whole.name, index),
           .block = true});
    }
  }
  system.own_regions = system.regions;
  return settle(id, std::move(system));
}

/// As many targets as have room for an equal share. No pool is woken only to make them more.
std::vector<std::string> Planner::stripe_pools(Demand demand) const {
  const Ledger& ledger = shop_.estate.ledger();
  const std::uint64_t size_bytes = demand.request.size_bytes;
  const auto most =
      static_cast<unsigned>(std::min<std::uint64_t>(size_bytes / Striping::unit_bytes, Striping::max_count));
  for (const bool waking : {false, true}) {
    for (unsigned tried = 0; tried < most; ++tried) {
      const Striping striping{waking ? tried + 1 : most - tried};
      demand.request.size_bytes = striping.bytes_before(size_bytes, 0);
      std::vector<std::string> pools;
      std::set<const AgentLink*> targets;
      for (const PoolVerdict& verdict : ledger.explain(demand)) {
        const Pool& pool = ledger.pools().at(verdict.pool);
        if (!verdict.rank || pool.foreign || pool.degraded || pool.failed_to_wake || (pool.asleep && !waking))
          continue;
        if (targets.insert(shop_.estate.homes().at(pool.name).agent.get()).second) pools.push_back(pool.name);
        if (pools.size() == striping.count) return pools;
      }
    }
  }
  return {};
}

}  // namespace weft::control
