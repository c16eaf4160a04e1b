#include "control/service/foreign/catalogue.hpp"

#include "base/error.hpp"

namespace weft::control {

/// Enough to keep the books of its regions. The rest comes from the tree.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Offering, domain, endpoint, block, granule_bytes, min_bytes)

void Catalogue::load(Store& store) {
  for (const auto& [name, document] : store.load(Store::Kind::foreign_pool)) {
    const Json json = parse_object(document);
    offer(name, pools_[name] = {json.at("source"), json.get<Offering>()});
  }
}

void Catalogue::refresh() {
  for (auto& [name, entry] : pools_) entry.listed = false;
  for (Offering& offering : find_offerings(atlas_)) {
    const std::string& source = atlas_.owner(offering.domain)->id;
    auto known = std::find_if(pools_.begin(), pools_.end(), [&](const auto& pool) {
      return pool.second.source == source && pool.second.offering.domain == offering.domain;
    });
    const bool fresh = known == pools_.end();
    if (fresh) {
      known = pools_.emplace(name_for(offering), Entry{source, offering}).first;
      Json stored = offering;
      stored["source"] = source;
      journal_.put(Store::Kind::foreign_pool, known->first, to_text(stored));
    }
    // What regions are charged by, and where their leases stand, must not change under them.
    const Offering& before = known->second.offering;
    if (offering.fabric() != before.fabric()) continue;
    std::tie(offering.granule_bytes, offering.min_bytes) = std::tie(before.granule_bytes, before.min_bytes);
    known->second = {source, std::move(offering), true};
  }
  for (auto pool = pools_.begin(); pool != pools_.end();) {
    const auto& [name, entry] = *pool;
    if (atlas_.find(entry.source) != nullptr && (entry.listed || !estate_.withdraw_pool(name))) {
      offer(name, pool++->second);
    } else {
      journal_.erase(Store::Kind::foreign_pool, name);
      pool = pools_.erase(pool);
    }
  }
  atlas_.reserved.clear();
  for (const auto& [name, entry] : pools_) {
    if (!entry.listed) atlas_.reserved[entry.offering.domain] = entry.source;
  }
  devices_ = find_devices(atlas_);
}

std::pair<std::string, const Offering&> Catalogue::pool_with(const std::string& source,
                                                             const std::string& chunks) const {
  for (const auto& [name, entry] : pools_) {
    if (entry.source == source && entry.offering.chunks() == chunks && entry.listed)
      return {name, entry.offering};
  }
  base::fail(Errc::service_unavailable,
             "{} is no longer in its agent's tree; have the agent announce it again", uri::parent(chunks));
}

/// CHASSIS.DOMAIN, or the subsystem's Id.
std::string Catalogue::name_for(const Offering& offering) const {
  std::string stem = uri::last_segment(offering.domain);
  if (!offering.block) stem = uri::last_segment(uri::parent(uri::parent(offering.domain))) + '.' + stem;
  stem = stem.substr(stem.size() - std::min<std::size_t>(stem.size(), 56));
  if (std::isalnum(static_cast<unsigned char>(stem.front())) == 0) stem.insert(0, "x");
  std::string name = stem;
  for (unsigned count = 2; pools_.contains(name) || estate_.homes().contains(name); ++count)
    name = fmt::format("{}-{}", stem, count);
  return name;
}

void Catalogue::offer(const std::string& name, const Entry& entry) {
  const Offering& offering = entry.offering;
  const std::shared_ptr<AgentLink>& agent = atlas_.sources().at(entry.source).agent;
  Pool pool{.name = name,
            .host_name = parse_url(agent->origin().url, Schemes::also_http).host,
            .size_bytes = offering.size_bytes,
            .persistent = offering.block,
            .block = offering.block,
            .granule_bytes = offering.granule_bytes,
            .degraded = offering.degraded,
            .foreign = true,
            .min_bytes = offering.min_bytes,
            .taken_bytes = offering.taken_bytes,
            .id_prefix = works_.prefix()};
  for (const auto& [host, endpoint] : offering.initiators) pool.initiators.insert(host);
  estate_.offer(pool,
                {agent, offering.domain, offering.endpoint, offering.chunks(), offering.block, entry.listed});
}

}  // namespace weft::control
