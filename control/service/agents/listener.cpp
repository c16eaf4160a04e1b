// The events that agents send to /EventListener.
#include "base/error.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "control/service/agents/aggregation.hpp"
#include "control/service/foreign/lenient.hpp"

namespace weft::control {
namespace {

using lenient::at;

constexpr std::size_t max_records = 64;
constexpr std::size_t max_method_bytes = 64U << 10;
constexpr std::size_t max_relayed_bytes = 512;
constexpr std::size_t max_relayed_arguments = 16;

void require_answer(const Answer& answer, const AgentLink& agent) {
  if (answer.ok()) return;
  base::fail(
      Errc::no_path,
      "the service cannot call the agent at {}: {}; give the agent an --address that the service can reach",
      agent.origin().url, reason_of(answer));
}

bool is_anonymous(const Visit& visit) { return visit.who.account.starts_with('@'); }

std::string brief(const Json& value) {
  return base::printable(lenient::text(value).substr(0, max_relayed_bytes));
}

}  // namespace

void Aggregation::receive(const Visit& visit, const std::shared_ptr<const Json>& event, std::size_t index) {
  const std::vector<Fields> records = Fields(*event).objects("Events");
  if (records.empty() || records.size() > max_records)
    refuse_value("Events", fmt::format("1 to {} records", max_records));
  // Sunfish answers an event with the subscriptions that it went to, which are no agent's business.
  if (index == records.size()) return visit.reply({200, "[]"});
  const Done next = [=, this](const std::exception_ptr& error) {
    error ? visit.reply(response_to(error)) : attempt(visit.reply, [&] { receive(visit, event, index + 1); });
  };

  const Fields& record = records[index];
  const std::string message = record.text("MessageId");
  if (message.ends_with(".AggregationSourceDiscovered")) return discover(visit, record, next);
  // The specification puts "Agent: " before the id, and the reference does not.
  const std::string context = Fields(*event).text("Context");
  const Source& source = source_at(context.substr(context.rfind(' ') + 1));
  if (!speaks_for(visit, source))
    base::fail(Errc::denied,
               "the Context is another agent's; register with AggregationSourceDiscovered first");

  const bool created = message.ends_with(".ResourceCreated");
  const bool removed = message.ends_with(".ResourceRemoved");
  const std::string origin = lenient::link(at(record.json(), "/OriginOfCondition"));
  if (!is_agents_path(origin) || staff_.works.is_own(source, origin)) {
    if (created && !is_agents_path(origin))
      refuse_value("OriginOfCondition", "below Fabrics, Chassis, Systems or Storage");
    if (origin.empty() && !message.ends_with(".RedfishServiceFunctional")) relay(source, record.json());
    // It may have lost a chunk, which the next reconciliation finds out.
    if (removed && is_agents_path(origin) && source.agent->up()) staff_.works.doubt(source, origin);
    return next(nullptr);
  }
  if (created) return upload(source.id, origin, visit.who.oversees(), next);
  if (removed) {
    drop(source.id, origin);
    return next(nullptr);
  }
  if (!message.ends_with(".ResourceChanged")) relay(source, record.json());
  reread(source.id, origin, next);
}

bool Aggregation::speaks_for(const Visit& visit, const Source& source) const {
  if (visit.who.account == source.account || visit.who.oversees()) return true;
  return is_anonymous(visit) && source.stock() &&
         base::canonical_address(parse_url(source.agent->origin().url, Schemes::also_http).host) ==
             visit.request.peer;
}

void Aggregation::discover(const Visit& visit, const Fields& record, const Done& done) {
  const std::vector<std::string> arguments = record.texts("MessageArgs");
  if (arguments.size() != 2) refuse_value("MessageArgs", "\"Redfish\" and the agent's URL");
  const std::string method = record.link("OriginOfCondition");
  if (uri::parent(method) != uri::methods || !is_identifier(uri::last_segment(method)))
    refuse_value("OriginOfCondition", fmt::format("a member of {}", uri::methods));
  const Url url = staff_.list.url_of(arguments[1]);
  if (is_anonymous(visit) && !staff_.list.has(url.host))
    base::fail(Errc::denied, "an agent without a login must be at an address under `sunfish`, and {} is not",
               url.origin);

  const Fields oem = record.oem_or_empty();
  const Origin origin{.url = url.origin,
                      .token = oem.has("Token") ? oem.identifier("Token") : "",
                      .public_key = oem.text_or("PublicKey", "")};
  if (oem.has("PublicKey") && origin.public_key.size() != digest_of("").size())
    refuse_value("PublicKey", "the SHA-256 of the agent's public key, in base64");
  const auto probe = std::make_shared<AgentLink>(staff_.loop, origin, method, timeout_);
  probe->ask({.path = method, .max_answer_bytes = max_method_bytes}, [=, this](const Answer& answer) {
    or_report(done, [&] {
      require_answer(answer, *probe);
      const Json body = parse_object(answer.body);
      if (type_of(body) != "ConnectionMethod")
        base::fail(Errc::invalid_argument, "{} is not a ConnectionMethod", method);
      enrol(visit, probe, body, done);
    });
  });
}

/// An agent that registers again keeps its source. So does a standby, once the one before it is silent.
void Aggregation::enrol(const Visit& visit, const std::shared_ptr<AgentLink>& probe, const Json& method,
                        const Done& done) {
  const Origin& origin = probe->origin();
  const bool own =
      at(method, "/ConnectionMethodVariant") == "Weft" && !origin.public_key.empty() && !is_anonymous(visit);
  const Source* known = staff_.atlas.owner(probe->method());
  for (const auto& [id, source] : staff_.atlas.sources()) {
    if (known == nullptr && source.foreign() && source.agent->origin().url == origin.url) known = &source;
  }
  if (known == nullptr) {
    const bool stock = staff_.list.has(parse_url(origin.url, Schemes::also_http).host);
    Source& source = make(own     ? Dialect::weft
                          : stock ? Dialect::stock_agent
                                  : Dialect::standard,
                          visit.who.account, origin, probe->method());
    staff_.atlas.replace(source, {{probe->method(), method}});
    save(source);
    staff_.chronicle.post(messages::created, {}, {uri::child(uri::sources, source.id), "AggregationSource"});
    staff_.journal.commit();
    return send_context(source, done);
  }

  const auto refuse_name = [name = probe->method()] {
    base::fail(Errc::name_taken, "another agent has registered {}; choose another name", name);
  };
  const bool peers = is_anonymous(visit) && known->account.starts_with('@');
  if (known->foreign() == own || !(peers || speaks_for(visit, *known)) ||
      (own && known->agent->origin().public_key != origin.public_key))
    refuse_name();
  if (own) return send_context(*known, done);

  const auto take_over = [=, this, id = known->id] {
    Source& source = source_at(id);
    Origin credentials =
        origin.token.empty() && origin.url == source.agent->origin().url ? source.agent->origin() : origin;
    if (is_anonymous(visit) && source.account.starts_with('@')) source.account = visit.who.account;
    source.agent->retarget(std::move(credentials));
    save(source);
    staff_.journal.commit();
    send_context(source, done);
  };
  if (known->agent->origin().url == origin.url) return take_over();
  // It has the same fabric, or it would take the other's regions for lost.
  const auto fabric = std::find_if(known->resources.begin(), known->resources.end(),
                                   [](const auto& entry) { return type_of(entry.second) == "Fabric"; });
  const auto [path, ours] =
      fabric != known->resources.end() ? *fabric : Resources::value_type(probe->method(), method);
  known->agent->ask(
      {.path = known->agent->method()}, [=, place = path, uuid = at(ours, "/UUID")](const Answer& before) {
        probe->ask({.path = place}, [=](const Answer& standby) {
          const bool succeeds = before.failure != Answer::Failure::none && standby.status == 200 &&
                                at(lenient::body(standby), "/UUID") == uuid;
          or_report(done, [&] { succeeds ? take_over() : refuse_name(); });
        });
      });
}

void Aggregation::send_context(const Source& source, const Done& done) {
  source.agent->ask({"PATCH", uri::subscription, to_text({{"Context", source.id}})},
                    [agent = source.agent, done](const Answer& answer) {
                      try {
                        require_answer(answer, *agent);
                      } catch (const Error&) {
                        return done(std::current_exception());
                      }
                      done(nullptr);
                    });
}

/// An agent cannot speak with weft's own registry, by which holders learn of their leases.
void Aggregation::relay(const Source& source, const Json& record) {
  Record event{brief(at(record, "/MessageId")), "OK", brief(at(record, "/Message")), {}, {}};
  const std::string prefix = event.message_id.substr(0, event.message_id.find('.'));
  const std::string key = event.message_id.substr(event.message_id.rfind('.') + 1);
  if (prefix == "Weft" || !is_identifier(prefix) || !is_identifier(key)) return;
  if (const std::size_t vague = event.message_id.find(".x."); vague != std::string::npos)
    event.message_id[vague + 1] = '0';
  for (const char* severity : {"Warning", "Critical"}) {
    if (at(record, "/MessageSeverity") == severity || at(record, "/Severity") == severity)
      event.severity = severity;
  }
  for (const Json& argument : lenient::elements(at(record, "/MessageArgs"))) {
    if (event.arguments.size() < max_relayed_arguments) event.arguments.push_back(brief(argument));
  }
  const std::string origin = lenient::link(at(record, "/OriginOfCondition"));
  event.subject.origin = origin.empty() ? uri::child(uri::sources, source.id) : Atlas::ours(source, origin);
  event.subject.type =
      origin.empty() ? "AggregationSource" : type_of(staff_.atlas.read(event.subject.origin));
  staff_.chronicle.post(std::move(event));
}

}  // namespace weft::control
