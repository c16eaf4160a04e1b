#include "control/agents/enrolment.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_silence = 3 * agent_check_period;
constexpr auto first_retry = 100ms;
/// The service crawls, and may wait for a rival, before it answers an upload.
constexpr auto upload_time = 60s;
constexpr auto withdrawal_time = 2s;

}  // namespace

Enrolment::Enrolment(Loop& loop, const base::Config& config, std::string root, Handler handler, Events events)
    : loop_(loop),
      service_(service_origin(config)),
      timeout_(std::min<std::chrono::nanoseconds>(config.timeout, 24h)),
      root_(std::move(root)),
      handler_(std::move(handler)),
      events_(std::move(events)),
      method_(fmt::format("{}/weft-{}", uri::methods, base::random_hex(8))),
      token_(base::random_hex(32)) {
  const std::string& address = config.fabric.address;
  const Identity identity = issue(make_authority(), {address});
  public_key_ = public_key_of(identity);
  url_ = url_of(address,
                loop.listen(address, 0, identity,
                            [this](const Request& request, const Reply& reply) { handle(request, reply); }));
  loop.post([this] { enrol(); });
}

void Enrolment::withdraw() const {
  if (context_.empty()) return;
  const Answer answer =
      Caller().wait(service_, {"DELETE", fmt::format("{}/{}", uri::sources, context_), "", withdrawal_time});
  if (answer.ok()) return;
  base::log(base::LogLevel::info, "the pools stay listed: {}", error_of(answer, service_.url).what());
}

void Enrolment::handle(const Request& request, const Reply& reply) {
  if (digest_of(request.header("x-auth-token")) != digest_of(token_)) refuse_credentials();
  check_headers(request);
  last_heard_ = Clock::now();
  const std::string path = path_of(request);
  if (path == method_) {
    check_method(request, "GET, HEAD");
    Json body = resource(path, "ConnectionMethod.v1_2_0", "weft agent");
    body["ConnectionMethodType"] = "Redfish";
    body["ConnectionMethodVariant"] = "Weft";
    reply(resource_response(body, "GET, HEAD"));
  } else if (path == uri::subscription) {
    check_method(request, "PATCH");
    context_ = Fields(body_of(request)).identifier("Context");
    reply({204});
  } else {
    handler_(request, reply);
  }
}

void Enrolment::enrol() {
  context_.clear();
  Json record = {{"MessageArgs", Json::array({"Redfish", url_})},
                 {"Oem", weft_oem("EventRecord", {{"Token", token_}, {"PublicKey", public_key_}})}};
  send("AggregationSourceDiscovered", method_, std::move(record), [this] {
    send("ResourceCreated", root_, Json::object(), [this] {
      warned_ = false;
      if (!std::exchange(ready_, true)) events_.on_ready();
      watch();
    });
  });
}

void Enrolment::report_change(const std::string& path, const std::function<void(bool)>& done) {
  report("ResourceChanged", path, done);
}

void Enrolment::report_all(const std::function<void(bool)>& done) { report("ResourceCreated", root_, done); }

void Enrolment::report(const char* message, const std::string& path, const std::function<void(bool)>& done) {
  if (!ready_ || context_.empty()) return done(false);
  loop_.call(service_, event_call(message, path, Json::object()),
             [done](const Answer& answer) { done(answer.ok()); });
}

void Enrolment::send(const std::string& message, const std::string& origin, Json record,
                     const Loop::Task& next) {
  loop_.call(service_, event_call(message, origin, std::move(record)),
             [this, next](const Answer& answer) { answer.ok() ? next() : failed(answer); });
}

Call Enrolment::event_call(const std::string& message, const std::string& origin, Json record) const {
  record["MemberId"] = "0";
  record["EventType"] = "Other";
  record["MessageId"] = "ResourceEvent.1.4." + message;
  record["OriginOfCondition"] = link_to(origin);
  const Json event = {{"@odata.type", "#Event.v1_7_0.Event"},
                      {"Id", base::random_hex(8)},
                      {"Name", message},
                      {"Context", context_},
                      {"Events", Json::array({record})}};
  return {"POST", uri::event_listener, to_text(event), timeout_ + (origin == root_ ? upload_time : 0s)};
}

/// An agent that has served goes on serving whatever becomes of the service, unless it has been replaced.
void Enrolment::failed(const Answer& answer) {
  const Error error = error_of(answer, service_.url);
  const Errc code = base::code_of(error);
  if (code == Errc::name_taken) return events_.on_refusal(error);
  if (ready_) {
    if (!std::exchange(warned_, true)) base::log(base::LogLevel::warning, "{}", error.what());
    return watch();
  }
  if (code != Errc::service_unavailable || Clock::now() - started_ > timeout_)
    return events_.on_refusal(error);
  loop_.after(first_retry, [this] { enrol(); });
}

void Enrolment::watch() {
  loop_.after(agent_check_period,
              [this] { Clock::now() - last_heard_ > longest_silence ? enrol() : watch(); });
}

}  // namespace weft::control
