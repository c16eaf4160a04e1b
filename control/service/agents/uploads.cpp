// Taking in agents' trees, and the changes to them.
#include "base/error.hpp"
#include "base/loopback.hpp"
#include "control/service/agents/aggregation.hpp"
#include "control/service/foreign/lenient.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {
namespace {

constexpr unsigned max_recrawls = 3;
/// Beyond this many, an upload is told as the creation of its topmost resources alone.
constexpr std::size_t max_events_of_upload = 256;

/// The MemoryDomains and StoragePools of one of weft's own agents.
std::vector<std::pair<Pool, Home>> pools_in(const Resources& resources,
                                            const std::shared_ptr<AgentLink>& agent) {
  std::vector<std::pair<Pool, Home>> pools;
  std::set<std::string> names;
  const bool loopback = base::is_loopback(parse_url(agent->origin().url).host);
  for (const auto& [path, body] : resources) {
    const bool block = type_of(body) == "StoragePool";
    if (!(block || type_of(body) == "MemoryDomain") || lenient::at(body, "/Oem/Weft").is_null()) continue;
    const Fields oem = Fields(body).oem();
    const std::string name = uri::last_segment(path);
    if (!is_agents_path(oem.link("Endpoint")))
      base::fail(Errc::invalid_argument, "{} has no valid Endpoint", path);
    if (!names.insert(name).second) base::fail(Errc::name_taken, "the agent has two pools named {}", name);
    const Json& state = lenient::at(body, "/Status/Health");
    pools.emplace_back(
        Pool{.name = name,
             .host = oem.text("Host"),
             .host_name = oem.text("HostName"),
             .node = oem.optional_index("Node"),
             .latency_ns = oem.optional_number("LatencyNanoseconds"),
             .bandwidth_mib_per_s = oem.optional_number("BandwidthMiBPerSecond"),
             .size_bytes = oem.number("SizeBytes"),
             .loopback = loopback,
             .persistent = oem.flag("Persistent"),
             .block = block,
             .granule_bytes = oem.optional_number("GranuleBytes").value_or(0),
             .tenant = oem.text_or("Tenant", ""),
             .trusted = oem.texts("Trusted"),
             .degraded = !state.is_null() && state != "OK"},
        Home{agent, path, oem.link("Endpoint"),
             block ? uri::parent(uri::parent(path)) + "/Volumes" : path + "/MemoryChunks", block});
  }
  return pools;
}

/// `fresh` over `known`. Where the agent has failed, the known one stays.
Resources overlaid(Resources known, const Resources& fresh) {
  for (const auto& [path, body] : fresh) {
    if (!body.is_null()) known[path] = body;
  }
  return known;
}

/// One whose topmost ancestor the agent lacks would stand in another agent's part of the tree.
void drop_orphans(Resources& resources) {
  std::erase_if(resources, [&](const auto& entry) {
    std::string top = entry.first;
    while (is_agents_path(uri::parent(top))) top = uri::parent(top);
    return !resources.contains(top);
  });
}

}  // namespace

void Aggregation::upload(const std::string& id, const std::string& root, bool may_replace_any,
                         const Done& done) {
  const Source& source = source_at(id);
  const Done then_check = [=, this](const std::exception_ptr& error) {
    error ? done(error) : await_link(id, done);
  };
  if (source.foreign() && source.resources.contains(root))
    return recrawl(id, source.roots, max_recrawls, then_check);
  crawl(order_for(source, {root}, source.foreign()),
        [=, this](const std::exception_ptr& error, const Resources& crawled) {
          or_report(done, [&] {
            if (error) std::rethrow_exception(error);
            const Resources resources = overlaid({}, crawled);
            if (!resources.contains(root))
              base::fail(Errc::invalid_argument, "the agent does not serve {}", root);
            admit(id, root, resources, may_replace_any, then_check);
          });
        });
}

void Aggregation::recrawl(const std::string& id, const std::set<std::string>& roots, unsigned tries_left,
                          const Done& done) {
  Source& before = source_at(id);
  before.crawled = std::chrono::steady_clock::now();
  crawl(order_for(before, roots, false),
        [=, this, changes = before.changes](const std::exception_ptr& error, const Resources& crawled) {
          try {
            if (error) std::rethrow_exception(error);
            Source& source = source_at(id);
            if (source.changes != changes)
              return tries_left == 0 ? done(nullptr) : recrawl(id, source.roots, tries_left - 1, done);
            Resources kept;
            for (const auto& [path, body] : source.resources) {
              const auto hides = [&, &own = path](const auto& entry) {
                return entry.second.is_null() && uri::within(own, entry.first);
              };
              if (uri::parent(path) == uri::methods || std::any_of(crawled.begin(), crawled.end(), hides))
                kept.emplace(path, body);
            }
            const bool first = !source.uploaded();
            source.roots = roots;
            install(source, overlaid(std::move(kept), crawled));
            if (first) save(source);
          } catch (...) {
            return done(std::current_exception());
          }
          done(nullptr);
        });
}

CrawlOrder Aggregation::order_for(const Source& source, std::set<std::string> roots, bool only_new) const {
  return {source.agent, source.dialect, std::move(roots),
          [this, id = source.id, only_new](const std::string& path) {
            const Source* const now = staff_.atlas.find(id);
            return now == nullptr || now->ghosts.contains(path) || staff_.works.is_own(*now, path) ||
                   (only_new && now->resources.contains(path));
          }};
}

/// Another vendor's resources are renamed where they collide, and weft's never are. A rival that still
/// answers keeps what it has. One of weft's that does not has been restarted as this newcomer.
void Aggregation::admit(const std::string& id, const std::string& root, const Resources& resources,
                        bool may_replace_any, const Done& done) {
  Source& source = source_at(id);
  const std::pair<const Source*, std::string> rival =
      source.foreign() ? std::pair<const Source*, std::string>() : rival_of(source, resources);
  if (rival.first == nullptr) {
    install(source, overlaid(source.resources, resources));
    source.roots.insert(root);
    save(source);
    staff_.journal.commit();
    return done(nullptr);
  }

  const std::shared_ptr<AgentLink> other = rival.first->agent;
  const bool replaceable =
      !rival.first->foreign() && (may_replace_any || rival.first->account == source.account);
  other->ask({.path = other->method()}, [=, this, other_id = rival.first->id,
                                         what = rival.second](const Answer& answer) {
    or_report(done, [&] {
      if (answer.failure != Answer::Failure::none && replaceable) {
        base::log(base::LogLevel::warning, "a new agent takes over {} from one that does not answer", what);
        // With no other rival left, the newcomer's pools are stored in the same commit as this.
        if (const Source& heir = source_at(id); rival_of(heir, resources, other.get()).first == nullptr) {
          for (const auto& [pool, home] : pools_in(resources, heir.agent))
            staff_.estate.bequeath(*other, pool, home);
        }
        remove(other_id);
        return admit(id, root, resources, may_replace_any, done);
      }
      if (!source_at(id).uploaded()) remove(id);
      base::fail(Errc::name_taken,
                 "{} belongs to the {} agent at {}; {} that one, or choose another name with --pool", what,
                 replaceable ? "running" : "other account's or vendor's", other->origin().url,
                 replaceable ? "stop" : "remove");
    });
  });
}

std::pair<const Source*, std::string> Aggregation::rival_of(const Source& source, const Resources& resources,
                                                            const AgentLink* ignored) const {
  for (const auto& [pool, home] : pools_in(resources, source.agent)) {
    const auto taken = staff_.estate.homes().find(pool.name);
    if (taken == staff_.estate.homes().end() || taken->second.agent.get() == ignored) continue;
    for (const auto& [id, other] : staff_.atlas.sources()) {
      if (other.agent == taken->second.agent && &other != &source) return {&other, "the pool " + pool.name};
    }
    if (taken->second.domain != home.domain)
      base::fail(Errc::name_taken, "the agent has two pools named {}", pool.name);
  }
  for (const auto& [path, body] : resources) {
    const Source* const owner = staff_.atlas.owner(path);
    if (owner != nullptr && owner != &source && owner->agent.get() != ignored) return {owner, path};
  }
  return {};
}

void Aggregation::install(Source& source, Resources resources) {
  if (source.foreign()) drop_orphans(resources);
  if (source.rank == 0) source.rank = ++last_rank_;
  if (resources == source.resources) return;
  check_size(resources, source.dialect);
  const Resources before = source.resources;
  staff_.atlas.replace(source, std::move(resources));
  offer_own_pools(source);
  if (source.foreign()) staff_.catalogue.refresh();
  save(source);

  std::size_t told = 0;
  const auto tell = [&](const Message& message, const std::string& theirs, const Json& body) {
    if (!body.contains("Members") && (++told <= max_events_of_upload || !is_agents_path(uri::parent(theirs))))
      staff_.chronicle.post(message, {}, {Atlas::ours(source, theirs), type_of(body)});
  };
  for (const auto& [path, body] : source.resources) {
    if (!before.contains(path) || before.at(path) != body)
      tell(before.contains(path) ? messages::changed : messages::created, path, body);
  }
  for (const auto& [path, body] : before) {
    if (!source.resources.contains(path)) tell(messages::removed, path, body);
  }
}

/// Of a pool that is known, only the health can change.
void Aggregation::offer_own_pools(const Source& source) {
  if (source.foreign()) return;
  for (auto& [pool, home] : pools_in(source.resources, source.agent)) {
    if (const auto known = staff_.estate.ledger().pools().find(pool.name);
        known != staff_.estate.ledger().pools().end()) {
      const bool degraded = pool.degraded;
      pool = known->second;
      pool.degraded = degraded;
      home = staff_.estate.homes().at(pool.name);
    }
    staff_.estate.offer(pool, home);
  }
}

void Aggregation::await_link(const std::string& id, const Done& done) {
  const Source* const source = staff_.atlas.find(id);
  if (source == nullptr || source->agent->up()) return done(nullptr);
  staff_.estate.check(source->agent, [agent = source->agent.get(), done] {
    done(agent->up() ? nullptr
                     : std::make_exception_ptr(
                           Error(Errc::service_unavailable,
                                 "the service cannot reconcile with the agent; its log says why")));
  });
}

void Aggregation::put(const std::string& id, const std::string& theirs, Json body) {
  Source& source = source_at(id);
  body["@odata.id"] = theirs;
  if (source.dialect == Dialect::stock_server) {
    Peer::mend_links(theirs, body);
    // The mark says which agent to ask, and is missing from what that agent itself has answered.
    const auto known =
        source.resources.find(source.resources.contains(theirs) ? theirs : uri::parent(uri::parent(theirs)));
    if (known != source.resources.end() && Peer::manager_of(body).empty()) {
      body = merged(std::move(body),
                    {{"Oem",
                      {{"Sunfish_RM",
                        {{"ManagingAgent", lenient::at(known->second, "/Oem/Sunfish_RM/ManagingAgent")}}}}}});
    }
  }
  source.ghosts.erase(theirs);
  install(source, overlaid(source.resources, {{theirs, std::move(body)}}));
}

void Aggregation::drop(const std::string& id, const std::string& theirs) {
  Source& source = source_at(id);
  for (const auto& [name, home] : staff_.estate.homes()) {
    if (!source.foreign() && home.agent == source.agent &&
        (uri::within(home.domain, theirs) || uri::within(home.endpoint, theirs)))
      base::fail(Errc::busy, "the pool {} goes only with its agent; delete the AggregationSource", name);
  }
  Resources resources = source.resources;
  std::erase_if(resources, [&](const auto& entry) { return uri::within(entry.first, theirs); });
  if (source.roots.size() > 1) source.roots.erase(theirs);
  if (source.dialect == Dialect::stock_server) source.ghosts.insert(theirs);
  install(source, std::move(resources));
}

void Aggregation::reread(const std::string& id, const std::string& theirs, const Done& done) {
  crawl(order_for(source_at(id), {theirs}, true),
        [=, this](const std::exception_ptr& error, const Resources& crawled) {
          try {
            if (error) std::rethrow_exception(error);
            Source& source = source_at(id);
            Resources resources = overlaid(source.resources, crawled);
            if (!source.uploaded() || (!source.foreign() && rival_of(source, resources).first != nullptr))
              base::fail(Errc::invalid_argument,
                         "{} is not in the agent's upload; send ResourceCreated for it", theirs);
            crawled.contains(theirs) ? install(source, std::move(resources)) : drop(id, theirs);
          } catch (...) {
            return done(std::current_exception());
          }
          done(nullptr);
        });
}

}  // namespace weft::control
