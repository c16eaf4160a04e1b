#include "control/service/drains.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_listed = 1000;

const Pool& pool_in(const Fields& body, Estate& estate) {
  const auto found = estate.ledger().pools().find(body.text("Pool"));
  if (found == estate.ledger().pools().end())
    base::fail(Errc::not_found, "there is no pool named {}; `weft pools` lists them",
               base::cited(body.text("Pool")));
  return found->second;
}

/// Of the copy that is to replace this one.
std::uint64_t copied_bytes_of(const Chunk& chunk, const Chunk& region, Ledger& ledger) {
  for (const std::string& id : region.followers) {
    if (const Chunk& other = *ledger.find(id); id != chunk.id && (!other.whole || region.copies == 1))
      return other.copied_bytes;
  }
  return 0;
}

Json status_of(const Pool& pool, Estate& estate, Warden& warden) {
  Ledger& ledger = estate.ledger();
  std::uint64_t moving = 0, bytes_left = 0, stuck = 0;
  Json listed = Json::array();
  for (const auto& [id, chunk] : ledger.chunks()) {
    if (chunk.pool != pool.name || chunk.state == Chunk::State::ended) continue;
    const Chunk& region = chunk.primary.empty() ? chunk : *ledger.find(chunk.primary);
    const std::string obstacle = chunk.state == Chunk::State::reserved ? "it is reserved for a manifest"
                                 : !pool.available ? "the agent of " + pool.name + " does not answer"
                                                   : warden.obstacle_of(region);
    if (obstacle.empty()) {
      ++moving;
      bytes_left += chunk.size_bytes - copied_bytes_of(chunk, region, ledger);
    } else if (++stuck <= max_listed) {
      listed.push_back({{"Id", region.id},
                        {"Name", region.name},
                        {"Tenant", region.tenant},
                        {"SizeBytes", region.size_bytes},
                        {"Reason", obstacle}});
    }
  }
  return {{"Draining", pool.draining}, {"Moving", moving},           {"BytesLeft", bytes_left},
          {"StuckCount", stuck},       {"Stuck", std::move(listed)}, {"SetAsideBytes", pool.set_aside_bytes}};
}

}  // namespace

void add_drain_routes(Router& router, Estate& estate, Warden& warden) {
  router.add({.method = "POST",
              .pattern = uri::action(uri::composition, "Drain"),
              .need = {configure_manager, true},
              .handle = [&](const Visit& visit) {
                const Json json = visit.body();
                const Fields body(json);
                body.allow_only({"Pool", "Cancel"});
                const Pool& pool = pool_in(body, estate);
                estate.set_draining(pool.name, !body.flag("Cancel"));
                warden.forget_setbacks();
                visit.reply(json_response(status_of(pool, estate, warden)));
              }});
  router.add({.method = "POST",
              .pattern = uri::action(uri::composition, "DrainStatus"),
              .need = {configure_manager, true},
              .handle =
                  [&](const Visit& visit) {
                    const Json json = visit.body();
                    const Fields body(json);
                    body.allow_only({"Pool"});
                    visit.reply(json_response(status_of(pool_in(body, estate), estate, warden)));
                  },
              .effect = Router::Route::Effect::reads});
}

}  // namespace weft::control
