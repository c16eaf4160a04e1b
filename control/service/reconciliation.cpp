// Bringing the service's books and an agent's into agreement, after either has been away.
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/service/access/principal.hpp"
#include "control/service/estate.hpp"

namespace weft::control {
namespace {

using Kind = Store::Kind;

constexpr std::size_t max_inventory_bytes = 256U << 20;

}  // namespace

void Estate::check(const std::shared_ptr<AgentLink>& agent, const Loop::Task& done) {
  agent->checkers.push_back(done);
  if (agent->checkers.size() > 1) return;
  const bool fence = !agent->up();
  agent->consult(
      {"POST", uri::action(agent->method(), fence ? "Fence" : "Poll"), "{}", {}, max_inventory_bytes},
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
  const Json json = parse_object(answer);
  take_reports(agent, Fields(json).objects("Feeds"));
  for (const std::string& id : Fields(json).texts("SetAside")) asked.erase(id);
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
      end(chunk, ending::released);
    } else {
      for (const std::string& lease : std::set(chunk.leases)) {
        // A region that has moved gets its connections when its holders ask for them.
        if (connections.contains(lease) || chunk.epoch != 1) continue;
        const bool lasts = home_of(chunk).block && !pool_of(chunk).foreign && granted(lease) != nullptr;
        lasts ? restore(*granted(lease)) : end(*leases_.find(lease), ending::lost);
      }
    }
  }
}

/// A volume's holders reconnect by themselves, once the agent that has taken it over knows their leases.
void Estate::restore(Holding& lease) {
  home_of(chunk_of(lease)).agent->order(connection_call(lease), [this, id = lease.id](const Answer& answer) {
    if (answer.failure == Answer::Failure::none && !answer.ok() && granted(id) != nullptr)
      end(*granted(id), ending::lost);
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
    if (!present.contains(id) && ledger_.find(id)->state != Chunk::State::reserved) forget(id);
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
  home.agent->ask({"GET", home.chunks + "/" + id}, [this, key](const Answer& answer) {
    if (answer.failure != Answer::Failure::none || !proven_copies_.insert(key).second) return;
    journal_.put(Kind::copy, key, "{}");
    base::log(base::LogLevel::warning, "the copy {} will not stand in for its original", key);
  });
  return true;
}

void Estate::abandon(const std::string& id) {
  hand_on(*ledger_.find(id));
  const Chunk& chunk = *ledger_.find(id);
  const bool unwanted =
      chunk.state == Chunk::State::ended || (chunk.tentative && chunk.state != Chunk::State::reserved);
  const bool returns = pool_of(chunk).persistent && !pool_of(chunk).foreign &&
                       (unwanted || (chunk.state == Chunk::State::live && chunk.keep));
  const Absentee absentee{chunk.pool, unwanted ? "" : chunk.name, chunk.tenant, chunk.grants};
  forget(id);
  if (returns) save(id, absentee);
}

/// What has a label is erased only on record of its release: this store may be new, or an old backup.
void Estate::admit(const std::string& id, const Fields& chunk) {
  const auto absentee = ledger_.absentees().find(id);
  const Absentee known = absentee != ledger_.absentees().end()
                             ? absentee->second
                             : Absentee{"", chunk.text_or("Name", ""), chunk.text_or("Tenant", ""), {}};
  const std::string& name = known.name;
  const std::string pool = chunk.text("Pool");
  drop_absentee(id);
  Chunk entry{.id = id, .pool = pool, .size_bytes = chunk.number("SizeBytes"), .state = Chunk::State::ended};
  if (chunk.has("Name") && !name.empty()) {
    // A damaged label names no tenant.
    entry.tenant = known.tenant.empty() ? site_tenant : known.tenant;
    entry.name = name;
    entry.request = chunk.text("Request");
    entry.grants = known.grants;
    entry.keep = true;
    entry.state = Chunk::State::live;
    if (ledger_.is_taken(entry.tenant, entry.name)) {
      entry.name = base::stand_in_name(id);
      base::log(base::LogLevel::warning,
                "another region is named {}, so the one in the pool {} is served as {}", base::cited(name),
                pool, entry.name);
    }
  }
  save(ledger_.adopt(std::move(entry)));
}

void Estate::save(const std::string& id, const Absentee& absentee) {
  journal_.put(Kind::absentee, id,
               to_text({{"Pool", absentee.pool},
                        {"Name", absentee.name},
                        {"Tenant", absentee.tenant},
                        {"Grants", json_of(absentee.grants)}}));
  ledger_.add_absentee(id, absentee);
}

void Estate::release_absentee(const std::string& id) {
  const auto found = ledger_.absentees().find(id);
  if (found == ledger_.absentees().end()) return;
  const Absentee released{found->second.pool, "", found->second.tenant, {}};
  drop_absentee(id);
  save(id, released);
}

void Estate::drop_absentee(const std::string& id) {
  if (!ledger_.absentees().contains(id)) return;
  journal_.erase(Kind::absentee, id);
  ledger_.drop_absentee(id);
}

}  // namespace weft::control
