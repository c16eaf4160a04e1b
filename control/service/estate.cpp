#include "control/service/estate.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/resources.hpp"

namespace weft::control {

using namespace std::chrono_literals;
using Kind = Store::Kind;

namespace {

constexpr std::size_t max_inventory_bytes = 256U << 20;

}  // namespace

Estate::Estate(Journal& journal, const base::DaemonConfig& config)
    : journal_(journal),
      term_(std::chrono::ceil<std::chrono::milliseconds>(config.lease_term)),
      clock_(2 * tick_period()),
      ledger_(config) {}

void Estate::load(Store& store) {
  for (const auto& [id, document] : store.load(Kind::chunk)) {
    const Json json = parse_object(document);
    const Fields chunk(json);
    ledger_.adopt({.id = id,
                   .pool = chunk.text("Pool"),
                   .account = chunk.text("Account"),
                   .name = chunk.text("Name"),
                   .size_bytes = chunk.number("SizeBytes"),
                   .keep = chunk.flag("Keep"),
                   .state = chunk.flag("Ended") ? Chunk::State::ended : Chunk::State::live,
                   .request = chunk.text_or("Request", "")});
  }
  for (const auto& [id, document] : store.load(Kind::absentee)) {
    const Json json = parse_object(document);
    ledger_.add_absentee(id, {Fields(json).text("Pool"), Fields(json).text("Name")});
  }
  for (const auto& [key, document] : store.load(Kind::copy)) proven_copies_.insert(key);
  for (const auto& [id, document] : store.load(Kind::lease)) {
    const Json json = parse_object(document);
    const Fields lease(json);
    Chunk* chunk = ledger_.find(lease.text("Chunk"));
    if (chunk == nullptr) base::fail(Errc::malformed, "the store holds a lease, {}, without its memory", id);
    chunk->leases.insert(id);
    renew(leases_.add({id, chunk->id, lease.text("Request"),
                       lease.flag("ReadOnly") ? base::Rights::read : base::Rights::read_write,
                       lease.flag("Keep")}));
  }
  // Such a chunk was held only by a lease that had not been granted yet.
  for (const auto& [id, chunk] : ledger_.chunks()) {
    if (chunk.state == Chunk::State::live && chunk.leases.empty() && !chunk.keep) retire(*ledger_.find(id));
  }
}

void Estate::add_pool(const Pool& pool, const Home& home) {
  ledger_.pools().emplace(pool.name, pool).first->second.available = home.agent->up();
  homes_.emplace(pool.name, home);
  home.agent->on_change = [this, agent = home.agent.get()] {
    for (const auto& [name, other] : homes_) {
      if (other.agent.get() != agent) continue;
      ledger_.pools().at(name).available = agent->up();
      while (!agent->up() && copies_.contains(name)) {
        const auto heir = homes_.find(copies_.extract(name).mapped());
        // The next check then reconciles with it.
        if (heir != homes_.end() && heir->second.agent->up())
          heir->second.agent->take_down("it has regions to take over");
      }
    }
  };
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
  std::erase_if(ledger_.pools(),
                [&](const auto& pool) { return homes_.at(pool.first).agent.get() == &agent; });
  std::erase_if(homes_, [&](const auto& home) { return home.second.agent.get() == &agent; });
}

Holding& Estate::add_lease(Chunk& chunk, const std::string& request, base::Rights rights) {
  Holding& lease = leases_.add({base::random_hex(16), chunk.id, request, rights});
  chunk.leases.insert(lease.id);
  return lease;
}

Call Estate::connection_call(const Holding& lease, const std::string& account) {
  const Chunk& chunk = chunk_of(lease);
  const Home& home = home_of(chunk);
  Json body = connection_resource(path_of(lease), path_of(chunk), lease.rights, home.block);
  body["Oem"] = weft_oem("Connection", {{"Generation", home.agent->generation()},
                                        {"ThroughServer", !ledger_.pools().at(chunk.pool).may_map(account)}});
  return {"POST", home.connections(), to_text(body)};
}

void Estate::grant(Holding& lease) {
  Chunk& chunk = chunk_of(lease);
  if (std::exchange(chunk.state, Chunk::State::live) == Chunk::State::pending) save(chunk);
  renew(lease);
  journal_.put(Kind::lease, lease.id,
               to_text({{"Chunk", chunk.id},
                        {"Request", lease.request},
                        {"ReadOnly", lease.rights == base::Rights::read},
                        {"Keep", lease.keep}}));
}

Holding* Estate::granted(const std::string& id) {
  Holding* lease = leases_.find(id);
  return lease != nullptr && lease->deadline ? lease : nullptr;
}

std::chrono::milliseconds Estate::time_left(const Holding& lease) const {
  return std::max(0ms,
                  std::chrono::floor<std::chrono::milliseconds>(lease.deadline.value_or(0s) - clock_.now()));
}

void Estate::end(Holding& lease, const Loop::Task& done) {
  Chunk& chunk = chunk_of(lease);
  if (chunk.leases.size() == 1 && (!chunk.keep || chunk.state == Chunk::State::pending))
    return end(chunk, done);
  disconnect(home_of(chunk).agent, path_of(lease), done);
  const std::string id = lease.id;
  chunk.leases.erase(id);
  drop(id);
}

void Estate::end(Chunk& chunk, const Loop::Task& done) {
  retire(chunk);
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
    end(*lease);
  }
}

void Estate::check(const std::shared_ptr<AgentLink>& agent, const Loop::Task& done) {
  agent->checkers.push_back(done);
  if (agent->checkers.size() > 1) return;
  const bool fence = !agent->up();
  agent->ask({"POST", uri::action(agent->method(), fence ? "Fence" : "Poll"), "{}", {}, max_inventory_bytes},
             [this, agent, fence, asked = agent->set_aside](const Answer& answer) {
               try {
                 if (answer.failure != Answer::Failure::none) throw Error(Errc::peer_lost, answer.body);
                 if (!answer.ok()) throw error_of(answer, "it");
                 fence ? reconcile(agent, answer.body) : take_back(*agent, asked, answer.body);
               } catch (const Error& error) {
                 agent->take_down(error.what());
               }
               for (const Loop::Task& checker : std::exchange(agent->checkers, {})) checker();
             });
}

/// Only what was set aside before the question can be missing from the answer because it is free.
void Estate::take_back(AgentLink& agent, std::set<std::string> asked, const std::string& answer) {
  for (const std::string& id : Fields(parse_object(answer)).texts("SetAside")) asked.erase(id);
  for (const std::string& id : asked) {
    agent.set_aside.erase(id);
    forget(id);
  }
}

/// The fence makes the agent refuse every create that was sent before it, so the inventory is final.
void Estate::reconcile(const std::shared_ptr<AgentLink>& agent, const std::string& inventory) {
  const Json json = parse_object(inventory);
  const Fields fields(json);
  const std::uint64_t generation = fields.number("Generation");
  const std::set<std::string> present = take_stock(*agent, fields.objects("Chunks"));
  std::map<std::string, std::string> connections;
  for (const Fields& connection : fields.objects("Connections")) {
    connections.emplace(connection.identifier("Id"), connection.text("Chunk"));
  }

  agent->bring_up(generation);
  for (const auto& [id, chunk_id] : connections) {
    const Chunk* chunk = present.contains(chunk_id) ? ledger_.find(chunk_id) : nullptr;
    if (chunk == nullptr || chunk->state != Chunk::State::live || chunk->leases.contains(id)) continue;
    disconnect(agent, home_of(*chunk).connections() + "/" + id, [] {});
  }
  for (const std::string& id : chunks_of(*agent)) {
    Chunk& chunk = *ledger_.find(id);
    if (chunk.state == Chunk::State::ended) {
      end(chunk);
    } else {
      for (const std::string& lease : std::set(chunk.leases)) {
        if (connections.contains(lease)) continue;
        home_of(chunk).block&& granted(lease) != nullptr ? restore(*granted(lease))
                                                         : end(*leases_.find(lease));
      }
    }
  }
}

/// A volume's holders reconnect by themselves, once the agent that has taken it over knows their leases.
void Estate::restore(Holding& lease) {
  home_of(chunk_of(lease))
      .agent->order(connection_call(lease, {}), [this, id = lease.id](const Answer& answer) {
        if (answer.failure == Answer::Failure::none && !answer.ok() && granted(id) != nullptr)
          end(*granted(id));
      });
}

std::set<std::string> Estate::take_stock(const AgentLink& agent, const std::vector<Fields>& chunks) {
  const auto serves = [&](const std::string& pool) {
    return homes_.contains(pool) && homes_.at(pool).agent.get() == &agent;
  };
  std::set<std::string> present;
  for (const Fields& chunk : chunks) {
    const std::string id = chunk.identifier("Id");
    const std::string pool = chunk.text("Pool");
    if (!serves(pool)) continue;
    const Chunk* known = ledger_.find(id);
    if (known == nullptr || !serves(known->pool)) {
      if (is_copy(id, pool)) continue;
      // Its directory or device has moved to a pool of another name.
      if (known != nullptr) abandon(id);
    }
    present.insert(id);
  }
  // What is gone goes first, since what has come may bear its name.
  for (const std::string& id : chunks_of(agent)) {
    if (!present.contains(id)) forget(id);
  }
  for (const auto& [id, absentee] : std::map(ledger_.absentees())) {
    // The record of a release stays, since the pool may be back without its volume.
    if (!serves(absentee.pool) || present.contains(id) || absentee.name.empty()) continue;
    base::log(base::LogLevel::warning, "the pool {} is back without the region {}", absentee.pool,
              base::cited(absentee.name));
    drop_absentee(id);
  }
  for (const Fields& chunk : chunks) {
    const std::string id = chunk.text("Id");
    if (present.contains(id) && ledger_.find(id) == nullptr) admit(id, chunk);
  }
  return present;
}

bool Estate::is_copy(const std::string& id, const std::string& pool) {
  const std::string key = id + '/' + pool;
  const Chunk* original = ledger_.find(id);
  if (proven_copies_.contains(key)) {
    if (original != nullptr || ledger_.absentees().contains(id)) return true;
    proven_copies_.erase(key);
    journal_.erase(Kind::copy, key);
  }
  if (original == nullptr || home_of(*original).agent->failed()) return false;

  base::log(base::LogLevel::warning, "the pool {} has a copy of a region of {}, which is left alone", pool,
            original->pool);
  copies_.emplace(original->pool, pool);
  // One agent has a store at a time, so any answer shows that there are two.
  const Home& home = home_of(*original);
  home.agent->ask({"GET", home.chunks() + "/" + id}, [this, key](const Answer& answer) {
    if (answer.failure != Answer::Failure::none || !proven_copies_.insert(key).second) return;
    journal_.put(Kind::copy, key, "{}");
    base::log(base::LogLevel::warning, "the copy {} will not stand in for its original", key);
  });
  return true;
}

void Estate::abandon(const std::string& id) {
  const Chunk& chunk = *ledger_.find(id);
  const bool returns =
      ledger_.pools().at(chunk.pool).persistent &&
      (chunk.state == Chunk::State::ended || (chunk.state == Chunk::State::live && chunk.keep));
  const Absentee absentee{chunk.pool, chunk.name};
  forget(id);
  if (!returns) return;
  ledger_.add_absentee(id, absentee);
  journal_.put(Kind::absentee, id, to_text({{"Pool", absentee.pool}, {"Name", absentee.name}}));
}

/// What has a label is erased only on record of its release: this store may be new, or an old backup.
void Estate::admit(const std::string& id, const Fields& chunk) {
  const auto absentee = ledger_.absentees().find(id);
  const std::string name =
      absentee != ledger_.absentees().end() ? absentee->second.name : chunk.text_or("Name", "");
  const std::string pool = chunk.text("Pool");
  drop_absentee(id);
  Chunk entry{.id = id, .pool = pool, .size_bytes = chunk.number("SizeBytes"), .state = Chunk::State::ended};
  if (chunk.has("Name") && !name.empty()) {
    entry.account = chunk.text("Account");
    entry.name = name;
    entry.request = chunk.text("Request");
    entry.keep = true;
    entry.state = Chunk::State::live;
    if (ledger_.is_taken(entry.name)) {
      entry.name = base::stand_in_name(id);
      base::log(base::LogLevel::warning,
                "another region is named {}, so the one in the pool {} is served as {}", base::cited(name),
                pool, entry.name);
    }
  }
  save(ledger_.adopt(std::move(entry)));
}

void Estate::drop_absentee(const std::string& id) {
  if (!ledger_.absentees().contains(id)) return;
  journal_.erase(Kind::absentee, id);
  ledger_.drop_absentee(id);
}

std::vector<std::string> Estate::chunks_of(const AgentLink& agent) const {
  std::vector<std::string> ids;
  for (const auto& [id, chunk] : ledger_.chunks()) {
    if (home_of(chunk).agent.get() == &agent) ids.push_back(id);
  }
  return ids;
}

void Estate::save(const Chunk& chunk) {
  journal_.put(Kind::chunk, chunk.id,
               to_text({{"Pool", chunk.pool},
                        {"Account", chunk.account},
                        {"Name", chunk.name},
                        {"SizeBytes", chunk.size_bytes},
                        {"Keep", chunk.keep},
                        {"Request", chunk.request},
                        {"Ended", chunk.state == Chunk::State::ended}}));
}

void Estate::retire(Chunk& chunk) {
  if (chunk.state == Chunk::State::ended) return;
  for (const std::string& lease : chunk.leases) drop(lease);
  ledger_.end(chunk);
  save(chunk);
}

void Estate::forget(const std::string& chunk) {
  Chunk* found = ledger_.find(chunk);
  if (found == nullptr) return;
  retire(*found);
  journal_.erase(Kind::chunk, chunk);
  ledger_.forget(chunk);
}

void Estate::drop(const std::string& lease) {
  journal_.erase(Kind::lease, lease);
  leases_.erase(lease);
}

}  // namespace weft::control
