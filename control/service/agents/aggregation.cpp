#include "control/service/agents/aggregation.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/countdown.hpp"
#include "control/service/foreign/envoy.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Origin, url, token, public_key, user, password)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Source, dialect, account, polled, roots, aliases, ghosts, rank)

namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* service = "/redfish/v1/AggregationService";
/// With its slash, which a stock server needs.
constexpr const char* their_root = "/redfish/v1/";
constexpr auto time_to_upload = 4 * max_crawl_time;
constexpr std::chrono::seconds poll_period{30};
constexpr Need site_manager{configure_manager, true};

std::string one_line(const Fields& body, const char* name, const std::string& otherwise) {
  std::string text = body.text_or(name, otherwise);
  if (text.size() > 1024 || base::printable(text) != text)
    refuse_value(name, "one line of at most 1024 bytes");
  return text;
}

}  // namespace

Aggregation::Aggregation(const Staff& staff, Store& store, Router& router, std::chrono::nanoseconds timeout)
    : staff_(staff), timeout_(timeout) {
  load(store);
  const std::string member = uri::child(uri::sources, "*");
  router.show(service, [](const Look& look) {
    Json body = resource(look.path, "AggregationService.v1_0_3", "Agents");
    body.update({{"ServiceEnabled", true},
                 {"AggregationSources", link_to(uri::sources)},
                 {"ConnectionMethods", link_to(uri::methods)}});
    return body;
  });
  router.show(uri::sources, [this](const Look& look) {
    return collection_of(look, "AggregationSourceCollection", staff_.atlas.sources(),
                         [](const Source&) { return true; });
  });
  router.show(member, [this](const Look& look) {
    const Source* const source = staff_.atlas.find(look.id);
    return source != nullptr ? show(*source, look.who) : Json();
  });
  for (const std::string& pattern : {std::string(uri::methods), uri::child(uri::methods, "*")})
    router.show(pattern, [this](const Look& look) { return staff_.atlas.view(look.path); });
  router.add({"POST", uri::sources, site_manager, std::bind_front(&Aggregation::add, this)});
  router.add({"PATCH", member, site_manager, std::bind_front(&Aggregation::change, this)});
  router.add({"DELETE", member, {Privilege::enrol, true}, std::bind_front(&Aggregation::dismiss, this)});
  router.add({"POST", uri::event_listener, {Privilege::enrol, true}, [this](const Visit& visit) {
                receive(visit, std::make_shared<const Json>(visit.body()), 0);
              }});
}

void Aggregation::load(Store& store) {
  for (const auto& [id, document] : store.load(Store::Kind::source)) {
    const Json json = Json::parse(document);
    Source& source = make(json.at("dialect"), "", json.at("origin"), json.at("method"), id);
    json.get_to(source);
    last_rank_ = std::max(last_rank_, source.rank);
    staff_.atlas.replace(source, json.at("resources"));
    offer_own_pools(source);
    if (source.stock() && !staff_.list.has(parse_url(source.agent->origin().url, Schemes::also_http).host))
      source.agent->bar("its address is no longer under `sunfish` in weft.toml");
  }
  staff_.catalogue.load(store);
}

Source& Aggregation::make(Dialect dialect, const std::string& account, const Origin& origin,
                          const std::string& method, std::string id) {
  if (staff_.atlas.sources().size() >= max_sources)
    base::fail(Errc::limit_exceeded, "the limit of {} agents is reached", max_sources);
  if (id.empty()) id = uuid_of(base::random_hex(16));
  const auto agent =
      dialect == Dialect::weft
          ? std::make_shared<AgentLink>(staff_.loop, origin, method, timeout_)
          : std::make_shared<Envoy>(Envoy::Staff{staff_.loop, staff_.atlas, staff_.works, staff_.catalogue},
                                    id, origin, method, timeout_);
  return staff_.atlas.sources()[id] = {id, dialect, account, agent};
}

Source& Aggregation::source_at(const std::string& id) {
  Source* const source = staff_.atlas.find(id);
  if (source == nullptr)
    base::fail(Errc::invalid_argument,
               "the Context names no agent; register with AggregationSourceDiscovered first");
  return *source;
}

void Aggregation::save(const Source& source) {
  Json stored = source;
  stored.update({{"origin", source.agent->origin()},
                 {"method", source.agent->method()},
                 {"resources", source.resources}});
  staff_.journal.put(Store::Kind::source, source.id, to_text(stored));
}

void Aggregation::remove(const std::string& id) {
  const Source* const source = staff_.atlas.find(id);
  if (source == nullptr) return;
  const bool foreign = source->foreign();
  staff_.estate.remove_agent(*source->agent);
  for (const auto& [path, work] : std::map(staff_.works.all())) {
    if (work.source == id) {
      staff_.works.forget(path);
    } else if (const auto chunk = work.notes.find("Chunk");
               chunk != work.notes.end() && staff_.atlas.owner(uri::parent(uri::parent(*chunk))) == source) {
      staff_.works.doom(path);
    }
  }
  staff_.chronicle.post(messages::removed, {}, {uri::child(uri::sources, id), "AggregationSource"});
  staff_.journal.erase(Store::Kind::source, id);
  staff_.atlas.remove(std::string(id));
  if (foreign) staff_.catalogue.refresh();
}

void Aggregation::check_all(const Loop::Task& done) {
  const Countdown countdown(done);
  std::vector<std::string> abandoned;
  for (auto& [id, source] : staff_.atlas.sources()) {
    if (!source.uploaded()) {
      if (Clock::now() > source.crawled + time_to_upload) abandoned.push_back(id);
      continue;
    }
    staff_.estate.check(source.agent, countdown.hold());
    // What an agent has changed while it was out of reach, it may never tell.
    if (source.foreign() && source.agent->failed()) source.crawled = {};
    if (source.agent->up() && (source.crawled == Clock::time_point() ||
                               (source.polled && Clock::now() > source.crawled + poll_period))) {
      recrawl(id, source.roots, 0, [](const std::exception_ptr& error) {
        if (error)
          base::log(base::LogLevel::warning, "an agent's tree stays as it was: {}",
                    error_of({Answer::Failure::none, 500, response_to(error).body}, "it").what());
      });
    }
  }
  for (const std::string& id : abandoned) remove(id);
  countdown.await();
}

Json Aggregation::show(const Source& source, const Principal& who) const {
  const Origin& origin = source.agent->origin();
  Json body = resource(uri::child(uri::sources, source.id), "AggregationSource.v1_5_0", "Agent");
  Json oem = {{"Kind", source.dialect}, {"Pools", Json::array()}};
  for (const auto& [name, home] : staff_.estate.homes()) {
    if (home.agent == source.agent) oem["Pools"].push_back(name);
  }
  if (who.meets({login, true})) {
    oem.update({{"Account", source.account}, {"PublicKey", origin.public_key}, {"Unsettled", Json::array()}});
    body.update({{"UserName", origin.user}, {"Password", nullptr}});
    for (const auto& [path, work] : staff_.works.all()) {
      if (work.source == source.id && work.state == Work::State::doomed && !work.absent)
        oem["Unsettled"].push_back(path);
    }
  }
  body.update({{"HostName", origin.url},
               {"Status", health(source.agent->up())},
               {"Oem", weft_oem("AggregationSource", oem)}});
  body["Links"]["ResourcesAccessed"] = Json::array();
  for (const auto& [theirs, resource] : source.resources) {
    if (uri::parent(theirs) == uri::methods) {
      body["Links"]["ConnectionMethod"] = link_to(theirs);
    } else {
      body["Links"]["ResourcesAccessed"].push_back(link_to(Atlas::ours(source, theirs)));
    }
  }
  return body;
}

Origin Aggregation::origin_in(const Fields& body, Origin known) const {
  known.url = staff_.list.url_of(body.text("HostName")).origin;
  known.user = one_line(body, "UserName", known.user);
  known.password = one_line(body, "Password", known.password);
  known.token = one_line(body.oem_or_empty(), "Token", known.token);
  known.public_key = one_line(body.oem_or_empty(), "PublicKey", known.public_key);
  if (known.url.starts_with("http:") && !(known.password + known.token).empty())
    base::fail(Errc::invalid_argument, "{} has no TLS, and so is given no credentials; leave them out",
               known.url);
  return known;
}

void Aggregation::add(const Visit& visit) {
  const Json json = visit.body();
  const Fields body(json);
  body.allow_only({"HostName", "UserName", "Password", "Name", "Oem"});
  body.oem_or_empty().allow_only({"Account", "PublicKey", "Token"});
  const std::string account = body.oem_or_empty().text_or("Account", visit.who.account);
  const auto probe = std::make_shared<AgentLink>(staff_.loop, origin_in(body, {}), their_root, timeout_);

  const Reply reply = staff_.tasks.allow(visit, "Add " + probe->origin().url);
  probe->ask({.path = their_root}, [=, this](const Answer& root) {
    if (root.status != 200) {
      return reply(
          refusal(400, "CouldNotEstablishConnection", Errc::no_path,
                  fmt::format("cannot read the service root of {}: {}", probe->origin().url, reason_of(root)),
                  {probe->origin().url}));
    }
    // Only an agent has the subscription in which Sunfish leaves the Context.
    probe->ask({.path = uri::subscription}, [=, this](const Answer& subscription) {
      attempt(reply, [&] {
        for (const auto& [id, other] : staff_.atlas.sources()) {
          if (other.agent->origin().url == probe->origin().url)
            throw Complaint(Errc::name_taken,
                            fmt::format("{} is the agent {} already", probe->origin().url, id),
                            "ResourceAlreadyExists", {"AggregationSource", "HostName", probe->origin().url});
        }
        const bool stock = staff_.list.has(parse_url(probe->origin().url, Schemes::also_http).host);
        Source& source = make(!stock              ? Dialect::standard
                              : subscription.ok() ? Dialect::stock_agent
                                                  : Dialect::stock_server,
                              account, probe->origin(), their_root);
        source.polled = true;
        if (!subscription.ok()) return introduce(source.id, reply);
        send_context(source, [this, id = source.id, reply](const std::exception_ptr&) {
          attempt(reply, [&] { introduce(id, reply); });
        });
      });
    });
  });
}

void Aggregation::introduce(const std::string& id, const Reply& reply) {
  recrawl(id, top_collections(), 0, [this, id, reply](const std::exception_ptr& error) {
    if (error) {
      remove(id);
      return reply(response_to(error));
    }
    await_link(id, [this, id, reply](const std::exception_ptr&) {
      attempt(reply,
              [&] { reply(creation(show(source_at(id), {.tenant = site_tenant, .privileges = login}))); });
    });
  });
}

void Aggregation::change(const Visit& visit) {
  Source& source = source_at(visit.id);
  if (!source.foreign())
    base::fail(Errc::unsupported,
               "weft's own agents say where they are when they register; restart it instead");
  const Patch patch(visit, show(source, visit.who),
                    {"/HostName", "/UserName", "/Password", "/Oem/Weft/PublicKey", "/Oem/Weft/Token"});
  const Origin origin = origin_in(patch.result(), source.agent->origin());
  if (source.stock() && !staff_.list.has(parse_url(origin.url, Schemes::also_http).host))
    refuse_value("HostName", "an address under `sunfish` in weft.toml, as its last one was");
  source.agent->retarget(origin);
  save(source);
  visit.reply(patch.response(show(source, visit.who)));
}

/// What the service has made at an agent that answers would be left there for ever.
void Aggregation::dismiss(const Visit& visit) {
  const Source& source = source_at(visit.id);
  if (!speaks_for(visit, source)) refuse_privilege(site_manager);
  const auto is_its = [&](const auto& entry) {
    return entry.second.source == source.id && !entry.second.absent;
  };
  if (source.agent->up() && std::any_of(staff_.works.all().begin(), staff_.works.all().end(), is_its))
    base::fail(Errc::busy,
               "the agent still has regions, leases or attachments of this service; release those first, or "
               "stop the agent");
  remove(visit.id);
  visit.reply({204});
}

}  // namespace weft::control
