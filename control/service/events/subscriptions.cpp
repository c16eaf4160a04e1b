#include "control/service/events/subscriptions.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {
namespace {

constexpr const char* service = "/redfish/v1/EventService";
constexpr const char* subscriptions = "/redfish/v1/EventService/Subscriptions";
constexpr const char* test_action = "/redfish/v1/EventService/Actions/EventService.SubmitTestEvent";
constexpr const char* resume_action = "/Actions/EventDestination.ResumeSubscription";
constexpr const char* stream_type = "text/event-stream; charset=utf-8";
constexpr const char* retries_key = "event_retries";
constexpr std::size_t max_text_bytes = 2048;
constexpr std::size_t max_headers = 16;

std::string short_text(const Fields& body, const char* name, std::string_view otherwise) {
  std::string text = body.text_or(name, otherwise);
  if (text.size() > max_text_bytes) refuse_value(name, fmt::format("at most {} bytes", max_text_bytes));
  return text;
}

std::vector<std::string> headers_in(const Fields& body) {
  std::vector<std::string> headers;
  for (const Fields& set : body.objects("HttpHeaders")) {
    for (const auto& item : set.json().items()) {
      const std::string value = short_text(set, item.key().c_str(), "");
      const std::string name = lower_case(item.key());
      if (!is_identifier(name) || base::printable(value) != value || headers.size() == max_headers ||
          name == "host" || name.starts_with("content-") || name == "transfer-encoding") {
        refuse_value(
            "HttpHeaders",
            fmt::format("at most {} headers of one line, none of which frames the request", max_headers));
      }
      headers.push_back(item.key() + ": " + value);
    }
  }
  return headers;
}

}  // namespace

Subscriptions::Subscriptions(Loop& loop, Store& store, Journal& journal, Chronicle& chronicle,
                             Accounts& accounts, Router& router, const base::Config& config)
    : loop_(loop),
      journal_(journal),
      chronicle_(chronicle),
      accounts_(accounts),
      allowed_(config.daemon.subscribers),
      timeout_(config.timeout) {
  if (const auto settings = store.load(Store::Kind::setting); settings.contains(retries_key)) {
    const Json json = parse_object(settings.at(retries_key));
    retry_attempts_ = json.at("Attempts");
    retry_seconds_ = json.at("Seconds");
  }
  for (const auto& [id, document] : store.load(Store::Kind::subscription)) {
    const Json json = parse_object(document);
    Subscriber subscriber = read(id, json.at("Account"), Fields(json));
    subscriber.headers = json.at("Headers");
    subscriber.suspended = json.at("Suspended");
    enter(std::move(subscriber));
  }
  chronicle.on_publish = std::bind_front(&Subscriptions::announce, this);
  accounts.watchers.emplace_back(
      [this](const std::string& account, Accounts::Change change, const std::string&) {
        for (auto at = subscribers_.begin(); at != subscribers_.end();) {
          const Subscriber& one = at++->second;
          if (one.account == account && (one.stream || change == Accounts::Change::removed))
            end(std::string(one.id));
        }
      });
  add_routes(router);
}

void Subscriptions::add_routes(Router& router) {
  const std::string member = uri::child(subscriptions, "*");
  const auto pushed = [this](const Look& look) {
    const Subscriber* const subscriber = find(look.id);
    return subscriber != nullptr && is_for(*subscriber, look.who) && !subscriber->stream;
  };
  router.show(service, [this](const Look&) { return show_service(); });
  router.show(subscriptions, [this](const Look& look) {
    return collection_of(look, "EventDestinationCollection", subscribers_,
                         [&](const Subscriber& one) { return is_for(one, look.who); });
  });
  router.show(member, [this](const Look& look) {
    const Subscriber* const subscriber = find(look.id);
    return subscriber != nullptr && is_for(*subscriber, look.who) ? show(*subscriber) : Json();
  });
  router.add(
      {"PATCH", service, {configure_manager, true}, std::bind_front(&Subscriptions::change_service, this)});
  router.add(
      {"POST", subscriptions, {configure_components}, std::bind_front(&Subscriptions::subscribe, this)});
  router.add({"PATCH", member, {configure_self}, std::bind_front(&Subscriptions::change, this), pushed});
  router.add({"DELETE", member, {configure_self}, [this](const Visit& visit) {
                end(visit.id);
                visit.reply({204});
              }});
  router.add({"POST",
              member + resume_action,
              {configure_self},
              [this](const Visit& visit) {
                Subscriber& subscriber = *find(visit.id);
                subscriber.suspended = false;
                subscriber.failures = 0;
                save(subscriber);
                deliver(visit.id);
                visit.reply({204});
              },
              pushed});
  router.add({"POST", test_action, {configure_manager}, [this](const Visit& visit) {
                visit.body();
                chronicle_.post(messages::test, {}, {service, "EventService", visit.who.tenant});
                visit.reply({204});
              }});
  router.add({.method = "GET",
              .pattern = uri::event_stream,
              .handle = std::bind_front(&Subscriptions::open_stream, this),
              .served_type = "text/event-stream"});
  router.open_to_jobs();
}

Subscriptions::Subscriber Subscriptions::read(const std::string& id, const std::string& account,
                                              const Fields& body) const {
  const std::string policy = body.text_or("DeliveryRetryPolicy", "TerminateAfterRetries");
  if (policy != "TerminateAfterRetries" && policy != "SuspendRetries" && policy != "RetryForever" &&
      policy != "RetryForeverWithBackoff")
    refuse_value("DeliveryRetryPolicy",
                 "TerminateAfterRetries, SuspendRetries, RetryForever or RetryForeverWithBackoff");
  return {id,
          account,
          short_text(body, "Context", ""),
          Filter::of(body),
          chronicle_.next_id(),
          short_text(body, "Destination", body.text("Destination")),
          policy,
          body.flag("VerifyCertificate"),
          headers_in(body)};
}

void Subscriptions::subscribe(const Visit& visit) {
  const Json json = visit.body();
  const Fields body(json);
  body.allow_only({"Destination", "Context", "Name", "Protocol", "SubscriptionType", "EventFormatType",
                   "EventTypes", "RegistryPrefixes", "MessageIds", "ResourceTypes", "OriginResources",
                   "SubordinateResources", "Severities", "DeliveryRetryPolicy", "VerifyCertificate",
                   "HttpHeaders"});
  for (const auto& [name, only] : {std::pair{"Protocol", "Redfish"},
                                   {"SubscriptionType", "RedfishEvent"},
                                   {"EventFormatType", "Event"}}) {
    if (body.text_or(name, only) != only) refuse_value(name, only);
  }
  Subscriber subscriber = read(base::random_hex(8), visit.who.account, body);
  if (const Url url = parse_url(subscriber.destination, Schemes::also_http); !is_allowed(url)) {
    base::fail(Errc::denied,
               "events may not be sent to {}; add its host to `subscribers` under [daemon] in the service's "
               "weft.toml",
               url.origin);
  }
  if (count_of(visit.who.tenant, false) >= max_pushed_for_tenant) {
    throw Complaint(
        Errc::service_unavailable,
        fmt::format("the tenant has its limit of {} subscriptions; remove one", max_pushed_for_tenant),
        "EventSubscriptionLimitExceeded");
  }
  save(subscriber);
  const Json shown = show(subscriber);
  enter(std::move(subscriber));
  visit.reply(creation(shown));
}

void Subscriptions::change(const Visit& visit) {
  Subscriber& subscriber = *find(visit.id);
  const Patch patch(visit, show(subscriber), {"/Context", "/DeliveryRetryPolicy", "/VerifyCertificate"});
  const Subscriber changed = read(subscriber.id, subscriber.account, patch.result());
  std::tie(subscriber.context, subscriber.policy, subscriber.verify) =
      std::tie(changed.context, changed.policy, changed.verify);
  save(subscriber);
  visit.reply(patch.response(show(subscriber)));
}

void Subscriptions::change_service(const Visit& visit) {
  const Patch patch(visit, show_service(), {"/DeliveryRetryAttempts", "/DeliveryRetryIntervalSeconds"});
  const std::uint64_t attempts = patch.result().number("DeliveryRetryAttempts");
  const std::uint64_t seconds = patch.result().number("DeliveryRetryIntervalSeconds");
  if (attempts > 100) refuse_value("DeliveryRetryAttempts", "from 0 to 100");
  if (seconds == 0 || seconds > 3600) refuse_value("DeliveryRetryIntervalSeconds", "from 1 to 3600");
  std::tie(retry_attempts_, retry_seconds_) = std::tie(attempts, seconds);
  journal_.put(Store::Kind::setting, retries_key, to_text({{"Attempts", attempts}, {"Seconds", seconds}}));
  visit.reply(patch.response(show_service()));
}

void Subscriptions::open_stream(const Visit& visit) {
  std::map<std::string, std::string> query = query_of(visit.request);
  const std::string id = base::random_hex(8);
  Subscriber subscriber{.id = id,
                        .account = visit.who.account,
                        .context = id,
                        .filter = query.contains("$filter") ? Filter::of_query(query["$filter"]) : Filter(),
                        .next = chronicle_.next_id(),
                        .holder = query["holder"].substr(0, 64)};
  if (!visit.who.job.empty() && subscriber.holder.empty()) refuse_job();
  if (const std::string last = visit.request.header("last-event-id"); !last.empty()) {
    std::uint64_t seen = 0;
    std::from_chars(last.data(), last.data() + last.size(), seen);
    subscriber.next = seen < chronicle_.next_id() ? seen + 1 : 0;
  }
  if (query.contains("recent"))
    return visit.reply({200, history_for(subscriber), {{"Content-Type", stream_type}}});
  if (streams_ >= max_streams || count_of(visit.who.tenant, true) >= max_streams_for_tenant) {
    throw Complaint(Errc::service_unavailable,
                    fmt::format("the limit of {} streams for a tenant, or {} in all, is reached",
                                max_streams_for_tenant, max_streams),
                    "EventSubscriptionLimitExceeded");
  }
  // The first id lets a reader resume from here, though it has had no event yet.
  visit.reply({200,
               fmt::format("id: {}\n\n", std::max<std::uint64_t>(subscriber.next, 1) - 1),
               {{"Content-Type", stream_type}},
               [this, subscriber](const std::shared_ptr<Stream>& stream) mutable {
                 stream->on_drain = [this, id = subscriber.id] { deliver(id); };
                 stream->on_close = [this, id = subscriber.id] { end(id); };
                 subscriber.stream = stream;
                 enter(subscriber);
               }});
}

std::size_t Subscriptions::count_of(const std::string& tenant, bool streams) const {
  return std::count_if(subscribers_.begin(), subscribers_.end(), [&](const auto& entry) {
    return (entry.second.stream != nullptr) == streams &&
           accounts_.all().at(entry.second.account).tenant == tenant;
  });
}

bool Subscriptions::is_allowed(const Url& url) const {
  const std::string host = lower_case(url.host);
  const std::string bracketed = host.find(':') == std::string::npos ? host : '[' + host + ']';
  return std::any_of(allowed_.begin(), allowed_.end(), [&](const std::string& given) {
    const std::string entry = lower_case(given);
    return entry == host || entry == bracketed || entry == bracketed + ':' + url.port ||
           entry == lower_case(url.origin);
  });
}

bool Subscriptions::is_for(const Subscriber& subscriber, const Principal& who) const {
  return subscriber.account == who.account ||
         (who.meets({configure_manager}) && who.sees(accounts_.all().at(subscriber.account).tenant));
}

Subscriptions::Subscriber* Subscriptions::find(const std::string& id) {
  const auto found = subscribers_.find(id);
  return found == subscribers_.end() ? nullptr : &found->second;
}

Json Subscriptions::settings_of(const Subscriber& subscriber) {
  Json settings = subscriber.filter.json();
  settings["Context"] = subscriber.context;
  if (!subscriber.stream)
    settings.update({{"Destination", subscriber.destination},
                     {"DeliveryRetryPolicy", subscriber.policy},
                     {"VerifyCertificate", subscriber.verify}});
  return settings;
}

Json Subscriptions::show(const Subscriber& subscriber) {
  const std::string path = uri::child(subscriptions, subscriber.id);
  Json body = resource(path, "EventDestination.v1_16_0", "Subscription of " + subscriber.account);
  body.update(settings_of(subscriber));
  body.update({{"Protocol", "Redfish"},
               {"EventFormatType", "Event"},
               {"SubscriptionType", subscriber.stream ? "SSE" : "RedfishEvent"},
               {"Status",
                {{"State", subscriber.suspended ? "Disabled" : "Enabled"},
                 {"Health", subscriber.failures == 0 ? "OK" : "Warning"}}}});
  if (!subscriber.stream)
    body["Actions"]["#EventDestination.ResumeSubscription"]["target"] = path + resume_action;
  return body;
}

Json Subscriptions::show_service() const {
  Json body = resource(service, "EventService.v1_12_0", "Events");
  body.update(
      {{"ServiceEnabled", true},
       {"Subscriptions", link_to(subscriptions)},
       {"ServerSentEventUri", uri::event_stream},
       {"DeliveryRetryAttempts", retry_attempts_},
       {"DeliveryRetryIntervalSeconds", retry_seconds_},
       {"EventFormatTypes", Json::array({"Event"})},
       {"RegistryPrefixes", Json::array({"Base", "ResourceEvent", "Weft"})},
       {"SubordinateResourcesSupported", true},
       {"SSEFilterPropertiesSupported",
        {{"MessageId", true}, {"OriginResource", true}, {"RegistryPrefix", true}, {"ResourceType", true}}}});
  body["Actions"]["#EventService.SubmitTestEvent"]["target"] = test_action;
  return body;
}

void Subscriptions::save(const Subscriber& subscriber) {
  Json stored = settings_of(subscriber);
  stored.update({{"Account", subscriber.account},
                 {"Headers", subscriber.headers},
                 {"Suspended", subscriber.suspended}});
  journal_.put(Store::Kind::subscription, subscriber.id, to_text(stored));
}

void Subscriptions::enter(Subscriber subscriber) {
  streams_ += subscriber.stream ? 1 : 0;
  const std::string id = subscriber.id;
  by_holder_.emplace(subscriber.holder, id);
  subscribers_.emplace(id, std::move(subscriber));
}

void Subscriptions::end(const std::string& id) {
  const auto ended = subscribers_.extract(id);
  if (!ended) return;
  by_holder_.erase({ended.mapped().holder, id});
  if (!ended.mapped().stream) return journal_.erase(Store::Kind::subscription, id);
  ended.mapped().stream->close();
  --streams_;
}

}  // namespace weft::control
