#include "control/service/actions.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "control/service/access/job_scope.hpp"
#include "control/service/web/query.hpp"

namespace weft::control {
namespace {

using Effect = Router::Route::Effect;

/// One page of a map. `show` gives null for an entry that is left out.
template <class Map, class Show>
Response listing(const Map& entries, const Fields& body, const Show& show) {
  body.allow_only({"After"});
  Json page = {{"Members", Json::array()}};
  Json& members = page["Members"];
  auto at = entries.upper_bound(body.text_or("After", ""));
  for (; at != entries.end() && members.size() < page_size; ++at) {
    if (Json member = show(at->first, at->second); !member.is_null()) members.push_back(std::move(member));
  }
  if (at != entries.end()) page["Next"] = std::prev(at)->first;
  return json_response(page);
}

Demand demand_in(const Fields& body, const Principal& who) {
  Demand demand = whereabouts_in(body);
  demand.request = {.size_bytes = body.number("SizeBytes"),
                    .mappable = body.flag("Mappable"),
                    .tier = base::parse_tier(body.text_or("Tier", "any")),
                    .node = body.optional_index("Node"),
                    .pool = body.text_or("Pool", ""),
                    .name = body.text_or("Name", ""),
                    .keep = body.flag("Keep"),
                    .persistent = body.flag("Persistent"),
                    .block = body.flag("Block"),
                    .copies = body.optional_index("Copies").value_or(1)};
  if (body.has("Policy")) demand.request.policy = base::parse_pool_policy(body.text("Policy"));
  demand.tenant = who.tenant;
  demand.unmapped = body.flag("Unmapped");
  return demand;
}

Holding wanted_in(const Fields& body, const Principal& who) {
  return {.request = who.request_prefix() + body.identifier("RequestId"),
          .rights = rights_in(body),
          .holder = body.has("Holder") ? body.identifier("Holder") : "",
          .stays = body.flag("Stays")};
}

std::string in_partition(const std::string& text, std::optional<std::uint16_t> key) {
  if (!key) return text;
  base::Descriptor descriptor = base::parse_descriptor(text);
  descriptor.partition = *key;
  return base::to_text(descriptor);
}

}  // namespace

Actions::Actions(Journal& journal, Estate& estate, Broker& broker, const Tree& tree, const Tenants& tenants,
                 Router& router)
    : journal_(journal), estate_(estate), broker_(broker), tree_(tree), tenants_(tenants) {
  const auto add = [&](const char* name, auto action, Privilege privilege, Effect effect) {
    router.add(
        {.method = "POST",
         .pattern = uri::action(uri::composition, name),
         .need = {privilege},
         .handle = [this, action](const Visit& visit) { (this->*action)(visit, Fields(visit.body())); },
         .effect = effect});
  };
  const auto add_for_jobs = [&](auto... terms) {
    add(terms...);
    router.open_to_jobs();
  };
  add_for_jobs("Renew", &Actions::renew, configure_components, Effect::reads);
  add("Acquire", &Actions::acquire, configure_components, Effect::leases);
  add_for_jobs("Attach", &Actions::attach, configure_components, Effect::leases);
  add_for_jobs("Describe", &Actions::describe, configure_components, Effect::reads);
  add_for_jobs("ConfirmCleared", &Actions::confirm_cleared, configure_components, Effect::leases);
  add("Grant", &Actions::grant, configure_components, Effect::changes);
  add("Revoke", &Actions::revoke, configure_components, Effect::changes);
  add("Explain", &Actions::explain, login, Effect::reads);
  add("Find", &Actions::find, login, Effect::reads);
  add_for_jobs("FindStripes", &Actions::find_stripes, login, Effect::reads);
  add_for_jobs("ListPools", &Actions::list_pools, login, Effect::reads);
  add_for_jobs("ListChunks", &Actions::list_chunks, login, Effect::reads);
}

void Actions::acquire(const Visit& visit, const Fields& body) {
  body.allow_only({"RequestId", "Holder", "Name", "Keep", "SizeBytes", "Mappable", "Tier", "Node", "Pool",
                   "Persistent", "Block", "Policy", "Host", "HostNodes", "Unmapped", "Initiators", "Copies"});
  const Demand demand = demand_in(body, visit.who);
  broker_.acquire(wanted_in(body, visit.who), demand, answer(visit.reply, true));
}

void Actions::attach(const Visit& visit, const Fields& body) {
  body.allow_only({"RequestId", "Holder", "Name", "ReadOnly", "Keep", "Initiators", "Stays"});
  Holding wanted = wanted_in(body, visit.who);
  wanted.keep = body.flag("Keep");
  broker_.attach(wanted, region_name_for(visit.who, body.text("Name")), whereabouts_in(body).initiators,
                 answer(visit.reply, true));
}

void Actions::describe(const Visit& visit, const Fields& body) {
  body.allow_only({"Connection", "Stays"});
  Holding* const lease = own_lease(visit.who, body.identifier("Connection"));
  if (lease != nullptr && body.flag("Stays")) {
    if (estate_.chunk_of(*lease).copies > 1)
      base::fail(Errc::unsupported, "a mirror cannot stay on one server");
    estate_.mark_staying(*lease);
  }
  broker_.describe(lease != nullptr ? lease->id : "", answer(visit.reply, false));
}

void Actions::confirm_cleared(const Visit& visit, const Fields& body) {
  body.allow_only({"Connection"});
  const Holding* const lease = own_lease(visit.who, body.identifier("Connection"));
  if (lease == nullptr) base::fail(Errc::lease_ended, "the lease has ended; acquire or attach again");
  estate_.mark_cleared(estate_.chunk_of(*lease));
  journal_.commit();
  visit.reply({204});
}

/// Deadlines are not stored, since a restart gives every lease a full term. So this commits nothing.
void Actions::renew(const Visit& visit, const Fields& body) {
  body.allow_only({"Connections", "TrafficBytes"});
  const std::vector<std::string> ids = body.texts("Connections");
  if (ids.size() > max_renewals_per_request)
    base::fail(Errc::limit_exceeded, "one request renews at most {} leases", max_renewals_per_request);
  estate_.activity_of(visit.who.tenant).traffic_bytes += body.optional_number("TrafficBytes").value_or(0);
  std::vector<std::string> ended;
  std::vector<std::string> degraded;
  Json moved = Json::array();
  for (const std::string& id : ids) {
    if (Holding* const lease = own_lease(visit.who, id)) {
      estate_.renew(*lease);
      const Chunk& chunk = estate_.chunk_of(*lease);
      const Home& home = estate_.home_of(chunk);
      if (home.agent->failed() || !home.listed || estate_.pool_of(chunk).is_leaving()) degraded.push_back(id);
      if (chunk.epoch != 1) moved.emplace_back(tree_.history_of(chunk))["Id"] = id;
    } else {
      ended.push_back(id);
    }
  }
  visit.reply(json_response({{"TermMilliseconds", estate_.term().count()},
                             {"Ended", ended},
                             {"Degraded", degraded},
                             {"Moved", moved}}));
}

void Actions::explain(const Visit& visit, const Fields& body) {
  body.allow_only({"SizeBytes", "Mappable", "Tier", "Node", "Pool", "Persistent", "Block", "Policy", "Host",
                   "HostNodes", "Unmapped", "Initiators", "Copies"});
  Json verdicts = Json::array();
  for (const PoolVerdict& verdict : estate_.ledger().explain(demand_in(body, visit.who)))
    verdicts.push_back({{"Pool", verdict.pool},
                        {"Rank", verdict.rank ? Json(*verdict.rank) : Json()},
                        {"Reason", verdict.reason}});
  visit.reply(json_response({{"Verdicts", verdicts}}));
}

void Actions::find(const Visit& visit, const Fields& body) {
  body.allow_only({"Name", "Tenant"});
  const std::string tenant = body.text_or("Tenant", visit.who.tenant);
  if (!visit.who.sees(tenant)) refuse_privilege({configure_manager, true});
  visit.reply(json_response(tree_.show(own_region(tenant, body.text("Name")), visit.who)));
}

void Actions::find_stripes(const Visit& visit, const Fields& body) {
  body.allow_only({"Name"});
  const std::string name = region_name_for(visit.who, body.text("Name"));
  visit.reply(json_response({{"Stripes", estate_.ledger().striping_of(visit.who.tenant, name).count}}));
}

void Actions::list_pools(const Visit& visit, const Fields& body) {
  visit.reply(listing(estate_.homes(), body, [&](const std::string& name, const Home&) {
    return tree_.show_pool(name, visit.who);
  }));
}

void Actions::list_chunks(const Visit& visit, const Fields& body) {
  visit.reply(listing(estate_.ledger().chunks(), body, [&](const std::string&, const Chunk& chunk) {
    return Tree::is_for(chunk, visit.who) ? tree_.show(chunk, visit.who) : Json();
  }));
}

void Actions::grant(const Visit& visit, const Fields& body) {
  body.allow_only({"Name", "Tenant", "ReadOnly"});
  share(visit, body, rights_in(body));
}

void Actions::revoke(const Visit& visit, const Fields& body) {
  body.allow_only({"Name", "Tenant"});
  share(visit, body, std::nullopt);
}

/// Only for its own tenant, or an overseer could grant itself any tenant's data.
void Actions::share(const Visit& visit, const Fields& body, std::optional<base::Rights> rights) {
  Chunk& chunk = own_region(visit.who.tenant, body.text("Name"));
  const std::string tenant = body.identifier("Tenant");
  tenants_.require_grantee(chunk.tenant, tenant);
  Grants grants = chunk.grants;
  grants.erase(tenant);
  if (rights) grants.emplace(tenant, *rights);
  estate_.share(chunk, grants, [reply = visit.reply, agent = estate_.home_of(chunk).agent] {
    // Its holders are cut off when the agent is next reconciled.
    reply(json_response({{"Enforced", agent->up()}}));
  });
  journal_.commit();
}

Chunk& Actions::own_region(const std::string& tenant, const std::string& name) {
  Chunk& chunk = estate_.ledger().named(tenant, name);
  if (chunk.tenant != tenant)
    base::fail(Errc::denied, "the region is only granted to this tenant; {} releases and grants it",
               chunk.tenant);
  return chunk;
}

Holding* Actions::own_lease(const Principal& who, const std::string& id) {
  Holding* const lease = estate_.granted(id);
  return lease != nullptr && lease->request.starts_with(who.request_prefix()) ? lease : nullptr;
}

Broker::Done Actions::answer(const Reply& reply, bool creates) const {
  return [this, reply, creates](const Broker::Outcome& outcome) {
    if (outcome.error) return reply(response_to(outcome.error));
    Json connection = tree_.show(*outcome.lease);
    connection["Oem"]["Weft"]["Descriptor"] =
        in_partition(outcome.descriptor, tenants_.partition_of(outcome.lease->tenant()));
    if (estate_.chunk_of(*outcome.lease).uncleared) connection["Oem"]["Weft"]["Uncleared"] = true;
    reply(creates ? created_response(connection) : json_response(connection));
  };
}

}  // namespace weft::control
