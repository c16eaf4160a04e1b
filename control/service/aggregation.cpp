#include "control/service/aggregation.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "control/redfish/loopback.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/protocol.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_sources = 16384;
constexpr std::size_t max_method_bytes = 64U << 10;
constexpr auto time_to_upload = 4 * max_crawl_time;

/// The MemoryDomains and StoragePools that weft can lease from. The others are shown and no more.
std::vector<std::pair<Pool, Home>> pools_in(const Resources& resources,
                                            const std::shared_ptr<AgentLink>& agent) {
  std::vector<std::pair<Pool, Home>> pools;
  std::set<std::string> names;
  const bool loopback = is_loopback(parse_url(agent->origin().url).host);
  for (const auto& [path, text] : resources) {
    const Json body = parse_object(text);
    const Fields domain(body);
    const bool block = is_block_pool(domain);
    if (!(block || domain.text("@odata.type").starts_with("#MemoryDomain.")) || !domain.has("Oem") ||
        !domain.object("Oem").has("Weft")) {
      continue;
    }
    const Fields oem = domain.oem();
    const std::string name = uri::last_segment(path);
    if (!is_agents_path(oem.link("Endpoint")))
      base::fail(Errc::invalid_argument, "{} has no valid Endpoint", path);
    if (!names.insert(name).second) base::fail(Errc::name_taken, "the agent has two pools named {}", name);
    pools.emplace_back(Pool{name, oem.text("Host"), oem.text("HostName"), oem.optional_index("Node"),
                            oem.optional_number("LatencyNanoseconds"),
                            oem.optional_number("BandwidthMiBPerSecond"), oem.number("SizeBytes"), loopback},
                       Home{agent, path, oem.link("Endpoint"), block});
    Pool& pool = pools.back().first;
    pool.block = block;
    pool.persistent = oem.flag("Persistent");
    pool.granule_bytes = oem.optional_number("GranuleBytes").value_or(0);
    pool.tenant = oem.text_or("Tenant", "");
    pool.trusted = oem.texts("Trusted");
  }
  return pools;
}

void require_answer(const Answer& answer, const AgentLink& agent) {
  if (answer.ok()) return;
  base::fail(
      Errc::no_path,
      "the service cannot call the agent at {}: {}; give the agent an --address that the service can reach",
      agent.origin().url, answer.status == 0 ? answer.body : fmt::format("HTTP status {}", answer.status));
}

/// Sunfish answers an event with the subscriptions that it went to.
Response accepted() { return {200, "[]"}; }

}  // namespace

Aggregation::Aggregation(Loop& loop, Store& store, Journal& journal, Estate& estate,
                         std::chrono::nanoseconds timeout)
    : loop_(loop), journal_(journal), estate_(estate), timeout_(timeout) {
  for (const auto& [id, document] : store.load(Store::Kind::source)) {
    const Json json = parse_object(document);
    const Fields stored(json);
    const Origin origin{
        .url = stored.text("Url"), .token = stored.text("Token"), .public_key = stored.text("PublicKey")};
    Source& source =
        sources_[id] = {id, std::make_shared<AgentLink>(loop, origin, stored.text("Method"), timeout), {}};
    install(source, json.at("Resources").get<Resources>());
  }
}

void Aggregation::receive(const Fields& event, const Reply& reply) {
  const std::vector<Fields> records = event.objects("Events");
  if (records.size() != 1)
    base::fail(Errc::invalid_argument, "the property Events must hold exactly one record");
  const std::string message = records[0].text("MessageId");
  if (message.ends_with(".AggregationSourceDiscovered")) return discover(records[0], reply);
  if (message.ends_with(".ResourceCreated")) return upload(event.text("Context"), records[0], reply);
  base::fail(Errc::unsupported,
             "the service takes only the events AggregationSourceDiscovered and ResourceCreated");
}

void Aggregation::discover(const Fields& record, const Reply& reply) {
  const std::vector<std::string> arguments = record.texts("MessageArgs");
  if (arguments.size() != 2)
    base::fail(Errc::invalid_argument, "MessageArgs must be \"Redfish\" and the agent's URL");
  const std::string method = record.link("OriginOfCondition");
  if (uri::parent(method) != uri::methods || !is_identifier(uri::last_segment(method))) {
    base::fail(Errc::invalid_argument, "OriginOfCondition must be a member of {}", uri::methods);
  }
  const Origin origin{.url = parse_url(arguments[1]).origin,
                      .token = record.oem().identifier("Token"),
                      .public_key = record.oem().text("PublicKey")};
  if (origin.public_key.size() != digest_of("").size()) {
    base::fail(Errc::invalid_argument, "PublicKey must be the SHA-256 of the agent's public key, in base64");
  }

  const auto agent = std::make_shared<AgentLink>(loop_, origin, method, timeout_);
  agent->ask({.path = method, .max_answer_bytes = max_method_bytes},
             [this, agent, reply](const Answer& answer) {
               attempt(reply, [&] {
                 require_answer(answer, *agent);
                 enrol(agent, answer.body, reply);
               });
             });
}

/// An agent that registers again keeps its source.
void Aggregation::enrol(const std::shared_ptr<AgentLink>& agent, const std::string& method,
                        const Reply& reply) {
  const auto owner = owners_.find(agent->method());
  if (owner == owners_.end()) {
    if (sources_.size() >= max_sources)
      base::fail(Errc::limit_exceeded, "the limit of {} agents is reached", max_sources);
    if (!Fields(parse_object(method)).text("@odata.type").starts_with("#ConnectionMethod.")) {
      base::fail(Errc::invalid_argument, "{} is not a ConnectionMethod", agent->method());
    }
    const std::string id = base::random_hex(16);
    Source& source = sources_[id] = {id, agent, {}};
    install(source, {{agent->method(), to_text(parse_object(method))}});
    save(source);
  } else if (owner->second->agent->origin().public_key != agent->origin().public_key) {
    base::fail(Errc::name_taken, "another agent has registered {}; choose another name", agent->method());
  }
  journal_.commit();

  const Json context = {{"Context", owners_.at(agent->method())->id}};
  agent->ask({"PATCH", uri::subscription, to_text(context)}, [agent, reply](const Answer& answer) {
    attempt(reply, [&] {
      require_answer(answer, *agent);
      reply(accepted());
    });
  });
}

void Aggregation::upload(const std::string& id, const Fields& record, const Reply& reply) {
  const std::string root = record.link("OriginOfCondition");
  if (!is_agents_path(root)) {
    base::fail(Errc::invalid_argument,
               "OriginOfCondition must lie below Fabrics, Chassis, Systems or Storage");
  }
  crawl(source_at(id).agent, root,
        [this, id, root, reply](const std::exception_ptr& error, const Resources& resources) {
          attempt(reply, [&] {
            if (error) std::rethrow_exception(error);
            if (!resources.contains(root))
              base::fail(Errc::invalid_argument, "the agent does not serve {}", root);
            admit(id, resources, reply);
          });
        });
}

/// A rival that still answers keeps what it has. One that does not has been restarted as this newcomer.
void Aggregation::admit(const std::string& id, const Resources& resources, const Reply& reply) {
  Source& source = source_at(id);
  const std::pair<const Source*, std::string> rival = rival_of(source, resources);
  if (rival.first == nullptr) {
    install(source, resources);
    save(source);
    journal_.commit();
    if (source.agent->up()) return reply(accepted());
    return estate_.check(source.agent, [agent = source.agent.get(), reply] {
      reply(agent->up() ? accepted()
                        : refusal(503, "OperationFailed", Errc::service_unavailable,
                                  "the service cannot reconcile with the agent; its log says why"));
    });
  }

  const std::shared_ptr<AgentLink> other = rival.first->agent;
  other->ask({.path = other->method()}, [this, id, resources, reply, other, other_id = rival.first->id,
                                         what = rival.second](const Answer& answer) {
    attempt(reply, [&] {
      if (answer.failure != Answer::Failure::none) {
        base::log(base::LogLevel::warning, "a new agent takes over {} from one that does not answer", what);
        // With no other rival left, the newcomer's pools are stored in the same commit as this.
        if (const Source& heir = source_at(id); rival_of(heir, resources, other.get()).first == nullptr) {
          for (const auto& [pool, home] : pools_in(resources, heir.agent))
            estate_.bequeath(*other, pool, home);
        }
        remove(other_id);
        return admit(id, resources, reply);
      }
      if (!source_at(id).uploaded()) remove(id);
      journal_.commit();
      base::fail(Errc::name_taken,
                 "{} belongs to the running agent at {}; stop that one, or choose another name with --pool",
                 what, other->origin().url);
    });
  });
}

std::pair<const Source*, std::string> Aggregation::rival_of(const Source& source, const Resources& resources,
                                                            const AgentLink* ignored) const {
  for (const auto& [pool, home] : pools_in(resources, source.agent)) {
    const auto taken = estate_.homes().find(pool.name);
    if (taken == estate_.homes().end() || taken->second.agent.get() == ignored) continue;
    if (taken->second.agent != source.agent)
      return {owners_.at(taken->second.domain), "the pool " + pool.name};
    if (taken->second.domain != home.domain)
      base::fail(Errc::name_taken, "the agent has two pools named {}", pool.name);
  }
  for (const auto& [path, text] : resources) {
    const auto owner = owners_.find(path);
    if (owner != owners_.end() && owner->second != &source && owner->second->agent.get() != ignored)
      return {owner->second, path};
  }
  return {};
}

/// Adds what is new, and changes nothing that is known.
void Aggregation::install(Source& source, const Resources& resources) {
  for (const auto& [pool, home] : pools_in(resources, source.agent)) {
    if (!source.resources.contains(home.domain)) estate_.add_pool(pool, home);
  }
  for (const auto& [path, text] : resources) {
    source.resources.emplace(path, text);
    owners_.emplace(path, &source);
  }
}

void Aggregation::remove(const std::string& id) {
  const auto found = sources_.find(id);
  if (found == sources_.end()) return;
  estate_.remove_agent(*found->second.agent);
  for (const auto& [path, text] : found->second.resources) owners_.erase(path);
  journal_.erase(Store::Kind::source, id);
  sources_.erase(found);
}

void Aggregation::check_all(const Loop::Task& done) {
  const auto left = std::make_shared<std::size_t>(1);
  const Loop::Task count_down = [left, done] {
    if (--*left == 0) done();
  };
  std::vector<std::string> abandoned;
  for (const auto& [id, source] : sources_) {
    if (source.uploaded()) {
      ++*left;
      estate_.check(source.agent, count_down);
    } else if (std::chrono::steady_clock::now() > source.since + time_to_upload) {
      abandoned.push_back(id);
    }
  }
  for (const std::string& id : abandoned) remove(id);
  count_down();
}

void Aggregation::save(const Source& source) {
  const Origin& origin = source.agent->origin();
  journal_.put(Store::Kind::source, source.id,
               to_text({{"Url", origin.url},
                        {"Token", origin.token},
                        {"PublicKey", origin.public_key},
                        {"Method", source.agent->method()},
                        {"Resources", source.resources}}));
}

Source& Aggregation::source_at(const std::string& id) {
  const auto found = sources_.find(id);
  if (found == sources_.end()) {
    base::fail(Errc::invalid_argument,
               "the Context names no agent; register with AggregationSourceDiscovered first");
  }
  return found->second;
}

}  // namespace weft::control
