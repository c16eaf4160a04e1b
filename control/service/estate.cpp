#include "control/service/estate.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/countdown.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/resources.hpp"

namespace weft::control {

using namespace std::chrono_literals;
using Kind = Store::Kind;

Json json_of(const Grants& grants) {
  Json entries = Json::array();
  for (const auto& [tenant, rights] : grants)
    entries.push_back({{"Tenant", tenant}, {"ReadOnly", rights == base::Rights::read}});
  return entries;
}

base::Rights rights_in(const Fields& body) {
  return body.flag("ReadOnly") ? base::Rights::read : base::Rights::read_write;
}

Grants grants_in(const Fields& body) {
  Grants grants;
  for (const Fields& grant : body.objects("Grants")) {
    grant.allow_only({"Tenant", "ReadOnly"});
    grants[grant.identifier("Tenant")] = rights_in(grant);
  }
  return grants;
}

Demand whereabouts_in(const Fields& body) {
  constexpr std::size_t max_host_nodes = 1024;
  constexpr std::size_t max_initiators = 16;
  Demand demand{.host = body.text_or("Host", ""),
                .nodes = body.indices("HostNodes"),
                .initiators = body.texts("Initiators")};
  if (demand.nodes.size() > max_host_nodes)
    base::fail(Errc::limit_exceeded, "HostNodes exceeds the limit of {} nodes", max_host_nodes);
  if (demand.initiators.size() > max_initiators)
    refuse_value("Initiators", fmt::format("at most {} names", max_initiators));
  for (std::string& name : demand.initiators) name = lower_case(name);
  return demand;
}

Estate::Estate(Journal& journal, Chronicle& chronicle, const base::DaemonConfig& config)
    : journal_(journal),
      chronicle_(chronicle),
      term_(std::chrono::ceil<std::chrono::milliseconds>(config.lease_term)),
      clock_(2 * tick_period()),
      ledger_(config) {}

void Estate::load(Store& store) {
  for (const auto& [id, document] : store.load(Kind::chunk)) {
    const Json json = parse_object(document);
    const Fields chunk(json);
    ledger_.adopt({.id = id,
                   .pool = chunk.text("Pool"),
                   .tenant = chunk.text("Tenant"),
                   .name = chunk.text("Name"),
                   .size_bytes = chunk.number("SizeBytes"),
                   .keep = chunk.flag("Keep"),
                   .state = chunk.flag("Ended") ? Chunk::State::ended : Chunk::State::live,
                   .request = chunk.text_or("Request", ""),
                   .grants = grants_in(chunk),
                   .uncleared = chunk.flag("Uncleared"),
                   .mappable = chunk.flag("Mappable"),
                   .copies = chunk.optional_index("Copies").value_or(1),
                   .epoch = chunk.optional_number("Epoch").value_or(1),
                   .copies_lost = chunk.optional_number("CopiesLost").value_or(0),
                   .ordered = chunk.flag("Ordered"),
                   .settled = !chunk.flag("Tended"),
                   .primary = chunk.text_or("Primary", ""),
                   .whole = chunk.has("Primary")});
  }
  link_followers();
  for (const auto& [pool, document] : store.load(Kind::drain)) {
    if (homes_.contains(pool)) ledger_.pools().at(pool).draining = true;
  }
  for (const auto& [id, document] : store.load(Kind::absentee)) {
    const Json json = parse_object(document);
    const Fields absentee(json);
    ledger_.add_absentee(
        id, {absentee.text("Pool"), absentee.text("Name"), absentee.text("Tenant"), grants_in(absentee)});
  }
  for (const auto& [key, document] : store.load(Kind::copy)) proven_copies_.insert(key);
  for (const auto& [id, document] : store.load(Kind::lease)) {
    const Json json = parse_object(document);
    const Fields lease(json);
    Chunk* chunk = ledger_.find(lease.text("Chunk"));
    if (chunk == nullptr) base::fail(Errc::malformed, "the store holds a lease, {}, without its memory", id);
    chunk->leases.insert(id);
    Holding& held = leases_.add({id, chunk->id, lease.text("Request"), rights_in(lease), lease.flag("Keep"),
                                 lease.text("Holder"), lease.flag("Stays")});
    ++activity_[held.tenant()].leases;
    renew(held);
  }
  // Such a chunk was held only by a lease that had not been granted yet.
  for (const auto& [id, chunk] : ledger_.chunks()) {
    if (chunk.state == Chunk::State::live && chunk.leases.empty() && !chunk.keep && chunk.primary.empty())
      retire(*ledger_.find(id), ending::released);
  }
}

void Estate::offer(Pool pool, const Home& home) {
  const auto [known, fresh] = ledger_.pools().try_emplace(pool.name);
  pool.used_bytes = known->second.used_bytes;
  pool.set_aside_bytes = known->second.set_aside_bytes;
  pool.available = fresh ? home.agent->up() && home.listed : known->second.available;
  const bool degraded = pool.degraded;
  if (!fresh) pool.degraded = known->second.degraded;
  pool.draining = known->second.draining;
  pool.asleep = known->second.asleep;
  pool.failed_to_wake = known->second.failed_to_wake;
  known->second = std::move(pool);
  homes_[known->first] = home;
  set_health(known->second, degraded, known->second.draining);

  home.agent->on_change = [this, agent = home.agent.get()] {
    for (const auto& [name, other] : homes_) {
      if (other.agent.get() != agent) continue;
      Pool& known_pool = ledger_.pools().at(name);
      set_health(known_pool, known_pool.degraded, known_pool.draining);
      while (!agent->up() && copies_.contains(name)) {
        const auto heir = homes_.find(copies_.extract(name).mapped());
        // The next check then reconciles with it.
        if (heir != homes_.end() && heir->second.agent->up()) heir->second.agent->close();
      }
    }
    for (const std::string& id : std::set(tended_)) {
      if (tended_.contains(id)) fail_over(*ledger_.find(id));
    }
  };
}

void Estate::set_health(Pool& pool, bool degraded, bool draining) {
  const Home& home = homes_.at(pool.name);
  const auto state = [&] {
    return !pool.available     ? &messages::unavailable
           : pool.is_leaving() ? &messages::degraded
                               : &messages::healthy;
  };
  const Message* const before = state();
  pool.available = home.agent->up() && home.listed;
  pool.degraded = degraded;
  pool.draining = draining;
  if (state() == before) return;
  const char* const type = !home.block ? "MemoryDomain" : pool.foreign ? "Storage" : "StoragePool";
  chronicle_.post(*state(), {pool.name, std::string(state()->severity)}, {home.domain, type});
}

bool Estate::withdraw_pool(const std::string& name) {
  if (homes_.contains(name) && ledger_.pools().at(name).used_bytes != 0) return false;
  ledger_.pools().erase(name);
  homes_.erase(name);
  return true;
}

void Estate::bequeath(const AgentLink& dead, const Pool& pool, const Home& home) {
  const auto found = homes_.find(pool.name);
  if (found == homes_.end() || found->second.agent.get() != &dead) return;
  Pool& known = ledger_.pools().at(pool.name);
  // A holder knows its lease by the URI of its Connection.
  if (!known.block || !known.persistent || !pool.block || !pool.persistent ||
      home.connections() != found->second.connections() || pool.granule_bytes != known.granule_bytes) {
    return;
  }
  const Pool before = std::exchange(known, pool);
  known.used_bytes = before.used_bytes;
  known.set_aside_bytes = before.set_aside_bytes;
  found->second = home;
}

void Estate::remove_agent(AgentLink& agent) {
  base::log(base::LogLevel::info, "the agent at {} is removed", agent.origin().url);
  agent.close();
  for (const std::string& id : chunks_of(agent)) abandon(id);
  for (const auto& [name, home] : homes_) {
    if (home.agent.get() == &agent && ledger_.pools().at(name).draining) journal_.erase(Kind::drain, name);
  }
  std::erase_if(ledger_.pools(),
                [&](const auto& pool) { return homes_.at(pool.first).agent.get() == &agent; });
  std::erase_if(homes_, [&](const auto& home) { return home.second.agent.get() == &agent; });
}

Holding& Estate::add_lease(Chunk& chunk, Holding wanted) {
  wanted.id = pool_of(chunk).id_prefix + base::random_hex(16);
  wanted.chunk = chunk.id;
  chunk.leases.insert(wanted.id);
  return leases_.add(wanted);
}

Call Estate::chunk_call(const Chunk& chunk, const std::string& request, bool unmapped) const {
  const Home& home = home_of(chunk);
  Json oem = {
      {"Generation", home.agent->generation()}, {"SizeBytes", chunk.size_bytes}, {"Unmapped", unmapped}};
  if (chunk.node) oem["Node"] = *chunk.node;
  const bool persistent = pool_of(chunk).persistent;
  if (persistent && chunk.keep)
    oem.update({{"Name", chunk.name}, {"Tenant", chunk.tenant}, {"Request", request}});
  Json body = chunk_resource(path_of(chunk), chunk.size_bytes, persistent, home.block);
  body["Oem"] = weft_oem(Vocabulary::of(home.block).chunk, std::move(oem));
  return {"POST", home.chunks, to_text(body), time_to_commit(chunk.size_bytes)};
}

Call Estate::connection_call(const Holding& lease, const std::vector<std::string>& initiators) {
  const Chunk& chunk = chunk_of(lease);
  const Home& home = home_of(chunk);
  Json body = connection_resource(path_of(lease), path_of(chunk), lease.rights, home.block);
  body["Oem"] = weft_oem("Connection", {{"Generation", home.agent->generation()},
                                        {"Initiators", initiators},
                                        {"ThroughServer", !pool_of(chunk).may_map(lease.tenant())}});
  return {"POST", home.connections(), to_text(body)};
}

void Estate::order(const Chunk& chunk, const Call& call, const AgentLink::Done& done) {
  const std::shared_ptr<AgentLink>& agent = home_of(chunk).agent;
  if (!pool_of(chunk).asleep || !agent->up()) return agent->order(call, done);
  wake(chunk.pool, [=, this, id = chunk.id, generation = agent->generation()](const std::string& failure) {
    const Chunk* const same = ledger_.find(id);
    if (same == nullptr || same->state == Chunk::State::ended || !agent->up() ||
        agent->generation() != generation)
      return done({Answer::Failure::unreachable, 0, "its link has been down"});
    if (failure.empty()) return agent->order(call, done);
    // As when a pool cannot commit the memory, so that the next one is tried.
    const Response response = response_to(std::make_exception_ptr(Error(Errc::out_of_memory, failure)));
    done({Answer::Failure::none, response.status, response.body});
  });
}

void Estate::venture(Chunk& chunk) {
  chunk.state = Chunk::State::pending;
  chunk.tentative = true;
  save(chunk);
}

void Estate::establish(Chunk& chunk) {
  chunk.state = Chunk::State::live;
  chunk.tentative = false;
  save(chunk);
  chronicle_.post(messages::created, {}, subject_of(chunk));
}

void Estate::mark_cleared(Chunk& chunk) {
  if (std::exchange(chunk.uncleared, false)) save(chunk);
}

void Estate::grant(Holding& lease) {
  Chunk& chunk = chunk_of(lease);
  if (chunk.state == Chunk::State::pending) establish(chunk);
  renew(lease);
  save(lease);
  Activity& activity = activity_[lease.tenant()];
  ++activity.leases;
  ++activity.leases_granted;
  // Its holder knows of it already, and so is not named.
  chronicle_.post(messages::lease_granted, {chunk.pool}, {path_of(lease), "Connection", lease.tenant()});
}

void Estate::share(Chunk& chunk, const Grants& grants, const Loop::Task& done) {
  if (grants == chunk.grants) return done();
  for (const auto& [tenant, rights] : grants) {
    if (const auto before = chunk.grants.find(tenant);
        before != chunk.grants.end() && before->second == rights)
      continue;
    tell_both(chunk, tenant, messages::region_granted,
              {chunk.name, tenant, rights == base::Rights::read ? "reading" : "writing"});
  }
  for (const auto& [tenant, rights] : chunk.grants) {
    if (!grants.contains(tenant)) tell_both(chunk, tenant, messages::region_revoked, {chunk.name, tenant});
  }
  chunk.grants = grants;
  save(chunk);

  const Countdown countdown(done);
  for (const std::string& id : std::set(chunk.leases)) {
    Holding& lease = *leases_.find(id);
    if (!chunk.allows(lease.tenant(), lease.rights)) end(lease, ending::revoked, countdown.hold());
  }
  countdown.await();
}

void Estate::tell_both(const Chunk& chunk, const std::string& grantee, const Message& message,
                       const std::vector<std::string>& arguments) {
  Record::Subject subject = subject_of(chunk);
  chronicle_.post(message, arguments, subject);
  subject.tenant = grantee;
  chronicle_.post(message, arguments, subject);
}

void Estate::forget_tenant(const std::string& tenant) {
  activity_.erase(tenant);
  for (const auto& [id, chunk] : ledger_.chunks()) {
    if (ledger_.find(id)->grants.erase(tenant) != 0) save(chunk);
  }
  for (auto [id, absentee] : std::map(ledger_.absentees())) {
    if (absentee.grants.erase(tenant) != 0) save(id, absentee);
  }
}

Holding* Estate::granted(const std::string& id) {
  Holding* lease = leases_.find(id);
  return lease != nullptr && lease->deadline ? lease : nullptr;
}

std::chrono::milliseconds Estate::time_left(const Holding& lease) const {
  return std::max(0ms,
                  std::chrono::floor<std::chrono::milliseconds>(lease.deadline.value_or(0s) - clock_.now()));
}

void Estate::end(Holding& lease, const char* reason, const Loop::Task& done) {
  Chunk& chunk = chunk_of(lease);
  if (chunk.leases.size() == 1 && (!chunk.keep || chunk.state == Chunk::State::pending))
    return end(chunk, reason, done);
  disconnect(home_of(chunk).agent, path_of(lease), done);
  const std::string id = lease.id;
  chunk.leases.erase(id);
  drop(id, reason);
}

void Estate::end(Chunk& chunk, const char* reason, const Loop::Task& done) {
  retire(chunk, reason);
  AgentLink* agent = home_of(chunk).agent.get();
  agent->order({"DELETE", path_of(chunk), "", time_to_commit(chunk.size_bytes)},
               [this, agent, id = chunk.id, done](const Answer& answer) {
                 if (answer.status == 202) {
                   agent->set_aside.insert(id);
                 } else if (answer.ok() || answer.status == 404) {
                   forget(id);
                 } else if (answer.failure == Answer::Failure::none) {
                   agent->take_down(error_of(answer, "it").what());
                 }
                 done();
               });
}

void Estate::disconnect(const std::shared_ptr<AgentLink>& agent, const std::string& path,
                        const Loop::Task& done) {
  agent->order({"DELETE", path}, [agent = agent.get(), done](const Answer& answer) {
    if (answer.failure == Answer::Failure::none && !answer.ok() && answer.status != 404) {
      agent->take_down(error_of(answer, "it").what());
    }
    done();
  });
}

std::chrono::nanoseconds Estate::tick_period() const noexcept { return std::clamp(term_ / 8, 10ms, 250ms); }

void Estate::expire() {
  clock_.tick();
  while (Holding* lease = leases_.first_expired(clock_.now())) {
    if (lease->keep) {
      renew(*lease);
      continue;
    }
    base::log(base::LogLevel::info, "the lease {} has expired", lease->id);
    end(*lease, ending::expired);
  }
}

std::vector<std::string> Estate::chunks_of(const AgentLink& agent) const {
  std::vector<std::string> ids;
  for (const auto& [id, chunk] : ledger_.chunks()) {
    if (home_of(chunk).agent.get() == &agent) ids.push_back(id);
  }
  return ids;
}

Record::Subject Estate::subject_of(const Chunk& chunk) const {
  return {path_of(chunk), Vocabulary::of(home_of(chunk).block).chunk, chunk.tenant};
}

void Estate::save(const Holding& lease) {
  journal_.put(Kind::lease, lease.id,
               to_text({{"Chunk", lease.chunk},
                        {"Request", lease.request},
                        {"ReadOnly", lease.rights == base::Rights::read},
                        {"Keep", lease.keep},
                        {"Holder", lease.holder},
                        {"Stays", lease.stays}}));
}

// A follower that is not whole is stored as ended, since it would be of no use after a crash.
void Estate::save(const Chunk& chunk) {
  const bool ended =
      chunk.state != Chunk::State::live || chunk.tentative || (!chunk.primary.empty() && !chunk.whole);
  Json stored = {{"Pool", chunk.pool},
                 {"Tenant", chunk.tenant},
                 {"Name", ended ? "" : chunk.name},
                 {"SizeBytes", chunk.size_bytes},
                 {"Keep", chunk.keep},
                 {"Request", chunk.request},
                 {"Grants", json_of(chunk.grants)},
                 {"Uncleared", chunk.uncleared},
                 {"Mappable", chunk.mappable},
                 {"Ended", ended}};
  if (!ended && !chunk.primary.empty()) stored["Primary"] = chunk.primary;
  if (!ended && chunk.epoch != 1) {
    stored.update({{"Copies", chunk.copies},
                   {"Epoch", chunk.epoch},
                   {"CopiesLost", chunk.copies_lost},
                   {"Ordered", chunk.ordered},
                   {"Tended", tended_.contains(chunk.id)}});
  }
  journal_.put(Kind::chunk, chunk.id, to_text(stored));
}

void Estate::retire(Chunk& chunk, const char* reason) {
  if (chunk.state == Chunk::State::ended) return;
  for (const std::string& lease : chunk.leases) drop(lease, reason);
  if (chunk.state == Chunk::State::live && chunk.primary.empty())
    chronicle_.post(messages::removed, {}, subject_of(chunk));
  unlink(chunk);
  ledger_.end(chunk);
  save(chunk);
}

void Estate::forget(const std::string& chunk) {
  Chunk* found = ledger_.find(chunk);
  if (found == nullptr) return;
  hand_on(*found);
  retire(*found, ending::lost);
  journal_.erase(Kind::chunk, chunk);
  ledger_.forget(chunk);
}

void Estate::drop(const std::string& id, const char* reason) {
  if (const Holding* const lease = granted(id)) {
    --activity_[lease->tenant()].leases;
    chronicle_.post(messages::lease_ended, {chunk_of(*lease).pool, reason},
                    {path_of(*lease), "Connection", lease->tenant(), lease->holder});
  }
  journal_.erase(Kind::lease, id);
  leases_.erase(id);
}

}  // namespace weft::control
