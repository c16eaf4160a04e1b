#include "control/service/tree.hpp"

#include "base/error.hpp"
#include "control/service/access/job_scope.hpp"
#include "control/service/agents/crawl.hpp"

namespace weft::control {

Tree::Tree(Journal& journal, const Atlas& atlas, Estate& estate, Router& router)
    : journal_(journal), atlas_(atlas), estate_(estate) {
  for (const std::string& top : top_collections()) {
    const std::string below = uri::child(top, "**");
    for (const std::string& pattern : {top, below}) router.show(pattern, std::bind_front(&Tree::view, this));
    router.add({"DELETE",
                below,
                {configure_components},
                std::bind_front(&Tree::remove, this),
                [this](const Look& look) { return lease_at(look) != nullptr || chunk_at(look) != nullptr; },
                Router::Route::Effect::leases});
    router.open_to_jobs();
  }
}

bool Tree::is_for(const Chunk& chunk, const Principal& who) {
  return chunk.state == Chunk::State::live && chunk.primary.empty() &&
         (who.job.empty() ? chunk.allows(who.tenant) || who.oversees()
                          : chunk.tenant == who.tenant && is_jobs_region(who.job, chunk.name));
}

View Tree::view(const Look& look) const {
  if (const Chunk* chunk = chunk_at(look)) return show(*chunk, look.who);
  if (const Holding* lease = lease_at(look)) return show(*lease);
  for (const auto& [name, home] : estate_.homes()) {
    if (home.domain == look.path && atlas_.owner(look.path) != nullptr) return show_pool(name, look.who);
  }
  View found = atlas_.view(look.path);
  if (found.members) add_own_members(look, *found.members);
  return found;
}

void Tree::add_own_members(const Look& look, std::vector<std::string>& members) const {
  std::set<std::string> pools;
  for (const auto& [name, home] : estate_.homes()) {
    if (look.path == home.chunks || look.path == home.connections()) pools.insert(name);
  }
  if (pools.empty()) return;
  if (look.path.ends_with("/Connections")) {
    for (const auto& [id, lease] : estate_.leases().all()) {
      if (lease.deadline && look.who.sees(lease.tenant()) && pools.contains(estate_.chunk_of(lease).pool))
        members.push_back(uri::child(look.path, id));
    }
    return;
  }
  for (const auto& [id, chunk] : estate_.ledger().chunks()) {
    if (is_for(chunk, look.who) && pools.contains(chunk.pool)) members.push_back(uri::child(look.path, id));
  }
}

Chunk* Tree::chunk_at(const Look& look) const {
  Chunk* const chunk = estate_.ledger().find(uri::last_segment(look.path));
  return chunk != nullptr && is_for(*chunk, look.who) && estate_.path_of(*chunk) == look.path ? chunk
                                                                                              : nullptr;
}

/// A holder goes on using the URI that its lease had before its region moved.
Holding* Tree::lease_at(const Look& look) const {
  Holding* const lease = estate_.granted(uri::last_segment(look.path));
  if (lease == nullptr || !(look.who.oversees() || lease->request.starts_with(look.who.request_prefix())))
    return nullptr;
  const bool former = estate_.chunk_of(*lease).epoch != 1 && uri::parent(look.path).ends_with("/Connections");
  return former || estate_.path_of(*lease) == look.path ? lease : nullptr;
}

/// The agent works while the store commits, and its answer is not read before this returns. If the commit
/// throws, that is the reply.
void Tree::remove(const Visit& visit) {
  const Loop::Task done = [reply = visit.reply] { reply({204}); };
  if (Holding* const lease = lease_at(visit)) {
    estate_.end(*lease, ending::deleted, done);
  } else if (!visit.who.job.empty()) {
    refuse_job();
  } else if (Chunk& chunk = *chunk_at(visit); visit.who.sees(chunk.tenant)) {
    estate_.end(chunk, ending::released, done);
  } else {
    base::fail(Errc::denied, "the region is only granted to this tenant; have {} release it", chunk.tenant);
  }
  journal_.commit();
}

Json Tree::show(const Chunk& chunk, const Principal& who) const {
  std::size_t holders = 0;
  std::chrono::milliseconds left{};
  bool lasting = chunk.keep;
  for (const std::string& id : chunk.leases) {
    if (const Holding* lease = estate_.granted(id)) {
      ++holders;
      lasting |= lease->keep;
      left = std::max(left, estate_.time_left(*lease));
    }
  }
  Json oem = {{"Pool", chunk.pool},
              {"SizeBytes", chunk.size_bytes},
              {"Keep", chunk.keep},
              {"Holders", holders},
              {"Tenant", chunk.tenant}};
  if (!chunk.name.empty()) oem["Name"] = chunk.name;
  if (chunk.copies > 1) oem.update({{"Copies", chunk.copies}, {"CopyPools", Json::array()}});
  for (const std::string& id : chunk.followers) {
    if (const Chunk& copy = *estate_.ledger().find(id); copy.whole) oem["CopyPools"].push_back(copy.pool);
  }
  if (!lasting) oem["ExpiresInMilliseconds"] = left.count();
  if (!chunk.grants.empty())
    oem["Grants"] = json_of(who.sees(chunk.tenant) ? chunk.grants : Grants{*chunk.grants.find(who.tenant)});

  const Pool& pool = estate_.pool_of(chunk);
  Json body = chunk_resource(estate_.path_of(chunk), chunk.size_bytes, pool.persistent, pool.block);
  // Only its agent knows which it is.
  if (pool.foreign) body.erase("NVMeNamespaceProperties");
  body["Status"] = health(pool.available);
  body["Oem"] = weft_oem(Vocabulary::of(pool.block).chunk, std::move(oem));
  return body;
}

Json Tree::show(const Holding& lease) const {
  const Chunk& chunk = estate_.chunk_of(lease);
  const Home& home = estate_.home_of(chunk);
  Json body = connection_resource(estate_.path_of(lease), estate_.path_of(chunk), lease.rights, home.block);
  body["Status"] = health(estate_.pool_of(chunk).available);
  if (atlas_.owner(home.endpoint) != nullptr)
    body["Links"]["TargetEndpoints"].push_back(link_to(home.endpoint));
  body["Oem"] = weft_oem("Connection", {{"Pool", chunk.pool},
                                        {"Tenant", lease.tenant()},
                                        {"Keep", lease.keep},
                                        {"TermMilliseconds", estate_.term().count()},
                                        {"ExpiresInMilliseconds", estate_.time_left(lease).count()}});
  if (chunk.epoch != 1) body["Oem"]["Weft"].update(history_of(chunk));
  return body;
}

Json Tree::history_of(const Chunk& chunk) const {
  return {{"Epoch", chunk.epoch},
          {"CopiesLost", chunk.copies_lost},
          {"LacksCopy", chunk.copies > 1 && estate_.whole_follower(chunk) == nullptr}};
}

Json Tree::show_pool(const std::string& name, const Principal& who) const {
  const Pool& pool = estate_.ledger().pools().at(name);
  Json body = atlas_.view(estate_.homes().at(name).domain).body;
  if (!pool.available || !body.contains("Status")) body["Status"] = health(pool.available);
  Json& oem = body["Oem"]["Weft"];
  if (!oem.is_object()) oem = Json::object();
  oem.update(weft_oem(pool.block ? "StoragePool" : "MemoryDomain", {{"Pool", name},
                                                                    {"Block", pool.block},
                                                                    {"Persistent", pool.persistent},
                                                                    {"Foreign", pool.foreign},
                                                                    {"Available", pool.available},
                                                                    {"Draining", pool.draining},
                                                                    {"Asleep", pool.asleep},
                                                                    {"Host", pool.host},
                                                                    {"HostName", pool.host_name},
                                                                    {"SizeBytes", pool.size_bytes},
                                                                    {"FreeBytes", pool.free_bytes()},
                                                                    {"SetAsideBytes", pool.set_aside_bytes}})
                 .at("Weft"));
  if (pool.foreign) oem["Initiators"] = pool.initiators;
  if (!who.sees(pool.tenant)) {
    oem.erase("Tenant");
    oem.erase("Trusted");
  }
  return body;
}

}  // namespace weft::control
