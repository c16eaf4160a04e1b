#include "control/service/composition/reservations.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reservation::Region, name, pool, size_bytes, chunk)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reservation, tenant, manifest, made_at, regions, claimed)

using Clock = std::chrono::system_clock;

Reservations::Reservations(const Workshop& shop, Blocks& blocks, Router& router)
    : shop_(shop), blocks_(blocks) {
  router.show(path, [this](const Look& look) {
    return collection_of(look, "CompositionReservationCollection", all_,
                         [&](const Reservation& one) { return look.who.sees(one.tenant); });
  });
  router.show(uri::child(path, "*"), [this](const Look& look) {
    return all_.contains(look.id) && look.who.sees(all_.at(look.id).tenant) ? show(look.id) : Json();
  });
  router.add({"DELETE", uri::child(path, "*"), {configure_manager}, [this](const Visit& visit) {
                if (all_.at(visit.id).applying) base::fail(Errc::busy, "the reservation is being applied");
                end(visit.id);
                visit.reply({204});
              }});
}

void Reservations::load(Store& store) {
  for (const auto& [id, document] : store.load(Store::Kind::reservation)) {
    all_[id] = Json::parse(document).get<Reservation>();
    restore(id);
  }
}

void Reservations::check_room(const std::string& tenant, const std::string& manifest) const {
  if (manifest.size() > max_manifest_bytes)
    base::fail(Errc::limit_exceeded, "a manifest to reserve has at most {}",
               base::format_size(max_manifest_bytes));
  const auto count = std::count_if(all_.begin(), all_.end(),
                                   [&](const auto& entry) { return entry.second.tenant == tenant; });
  if (static_cast<std::size_t>(count) >= max_of_tenant)
    throw Complaint(Errc::names_full,
                    fmt::format("the tenant has its limit of {} reservations; delete one", max_of_tenant),
                    "CreateLimitReachedForResource");
}

std::string Reservations::add(const std::string& manifest, const Plan& plan) {
  std::string id = base::random_hex(8);
  Reservation& reservation =
      all_[id] = {plan.tenant, manifest, Clock::to_time_t(Clock::now()), {}, plan.claimed};
  for (const std::string& made : plan.made) {
    const Chunk& chunk = *shop_.estate.ledger().find(made);
    reservation.regions.push_back({chunk.name, chunk.pool, chunk.size_bytes, chunk.id});
  }
  restore(id);
  shop_.journal.put(Store::Kind::reservation, id, to_text(reservation));
  return id;
}

const Reservation& Reservations::redeem(const std::string& id, const std::string& tenant) {
  const auto found = all_.find(id);
  if (found == all_.end() || found->second.tenant != tenant) {
    base::fail(
        Errc::not_found,
        "there is no reservation {}: it is applied, deleted, or older than {}; apply the manifest without it",
        base::cited(id), base::format_duration(duration));
  }
  let_go(id);
  found->second.applying = true;
  return found->second;
}

void Reservations::restore(const std::string& id) {
  Reservation& reservation = all_.at(id);
  reservation.applying = false;
  Ledger& ledger = shop_.estate.ledger();
  for (const auto& [name, pool, size_bytes, chunk] : reservation.regions) {
    if (!ledger.pools().contains(pool) || ledger.is_taken(reservation.tenant, name)) continue;
    ledger.adopt({.id = chunk,
                  .pool = pool,
                  .tenant = reservation.tenant,
                  .name = name,
                  .size_bytes = size_bytes,
                  .keep = true,
                  .state = Chunk::State::reserved});
  }
  for (const std::string& block : reservation.claimed)
    blocks_.claims.emplace(block, Blocks::Claim{reservation.tenant, id});
}

void Reservations::end(const std::string& id) {
  let_go(id);
  shop_.journal.erase(Store::Kind::reservation, id);
  all_.erase(all_.find(id));
}

void Reservations::expire() {
  for (auto at = all_.begin(); at != all_.end();) {
    if (const auto& [id, one] = *at++;
        !one.applying && Clock::now() > Clock::from_time_t(one.made_at) + duration)
      end(id);
  }
}

void Reservations::let_go(const std::string& id) {
  for (const Reservation::Region& region : all_.at(id).regions) shop_.estate.ledger().forget(region.chunk);
  std::erase_if(blocks_.claims, [&](const auto& entry) { return entry.second.reservation == id; });
}

Json Reservations::show(const std::string& id) const {
  const Reservation& reservation = all_.at(id);
  std::set<std::string> reserved = reservation.claimed;
  for (const Reservation::Region& region : reservation.regions)
    reserved.insert(Blocks::of_region(region.chunk));
  Json body = resource(uri::child(path, id), "CompositionReservation.v1_0_2", "Reservation");
  body.update({{"Client", reservation.tenant},
               {"ReservationTime", date_time(Clock::from_time_t(reservation.made_at))},
               {"ReservedResourceBlocks", Json::array()}});
  for (const std::string& block : reserved) {
    if (!blocks_.show(block, {.tenant = reservation.tenant}).is_null())
      body["ReservedResourceBlocks"].push_back(link_to(Blocks::path_of(block)));
  }
  body["Manifest"] = Json::parse(reservation.manifest);
  return body;
}

}  // namespace weft::control
