#include "control/service/replicas/relay.hpp"

#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/loopback.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;

/// The leader's secret, the client's address, and whether it used TLS.
constexpr const char* relay_header = "x-weft-relay";
constexpr std::size_t max_answer_bytes = 256U << 20;
constexpr std::size_t max_backlog_bytes = 16U << 20;
/// Only the client knows how long its request may take.
constexpr auto longest_request = time_to_commit(UINT64_MAX) + 1h;

bool concerns_one_connection(const std::string& header) {
  static const std::set<std::string> names{"connection", "content-length",    "expect", "host", "keep-alive",
                                           "te",         "transfer-encoding", "upgrade"};
  return names.contains(header);
}

/// These are also the ones that come often enough to need a warm connection.
bool is_safe_to_repeat(const Request& request) {
  return request.method != "POST" || request.target.starts_with(uri::action(uri::composition, "")) ||
         request.target.ends_with(uri::action("", "RenewJob"));
}

Response outage_of(const char* outcome, const std::string& reason) {
  Response response = refusal(503, "ServiceTemporarilyUnavailable", Errc::service_unavailable, reason, {"1"});
  response.headers.insert({{outage::header, outcome}, {"Retry-After", "1"}});
  return response;
}

Response response_of(const Answer& answer) {
  if (answer.failure != Answer::Failure::none) {
    return outage_of(answer.unsent ? outage::unsent : outage::unknown,
                     "it cannot relay to the last leader: " + answer.body);
  }
  Response response{answer.status, answer.body, answer.headers};
  std::erase_if(response.headers, [](const auto& header) { return concerns_one_connection(header.first); });
  return response;
}

}  // namespace

void Relay::handle(const Request& request, const Reply& reply) {
  if (!leader || request.headers.contains(relay_header)) return reply(outage_of(outage::unsent, vacancy));
  // Anything else would go on from the leader's host and port.
  if (!request.target.starts_with('/')) refuse_missing(request.target);
  // A client that can reach the leader itself goes there, and does not come again.
  if (silence_ && Clock::now() - silence_->since >= patience_ && Clock::now() - silence_->last < patience_)
    on_silence(*leader, std::exchange(silence_, {})->reason);
  probe();
  const Call call = call_for(request);
  if (call.method == "GET" && path_of(request) == uri::event_stream && !query_of(request).contains("recent"))
    return stream(call, reply);
  loop_.call(origin(), call, [reply](const Answer& answer) { reply(response_of(answer)); });
}

Call Relay::call_for(const Request& request) const {
  // The loop leaves out the body of a response to HEAD.
  Call call{.method = request.method == "HEAD" ? "GET" : request.method,
            .path = request.target,
            .body = request.body,
            .timeout = longest_request,
            .max_answer_bytes = max_answer_bytes,
            .once = !is_safe_to_repeat(request),
            .connect_timeout = patience_};
  for (const auto& [name, value] : request.headers) {
    if (!concerns_one_connection(name)) call.headers.push_back(fmt::format("{}: {}", name, value));
  }
  call.headers.push_back(
      fmt::format("{}: {} {} {:d}", relay_header, leader->secret, request.peer, request.secure));
  return call;
}

void Relay::stream(Call call, const Reply& reply) {
  struct Reader {
    std::weak_ptr<Stream> stream;
    bool answered = false;
    std::atomic<bool> gone = false;
  };
  const auto reader = std::make_shared<Reader>();
  const auto pass_on = [reader, reply](const std::string& bytes) {
    if (!std::exchange(reader->answered, true)) {
      reply({200,
             "",
             {{"Content-Type", "text/event-stream; charset=utf-8"}},
             [&](const std::shared_ptr<Stream>& stream) {
               reader->stream = stream;
               stream->on_close = [reader] { reader->gone = true; };
             }});
    }
    const std::shared_ptr<Stream> stream = reader->stream.lock();
    if (!stream) return reader->gone.store(true);
    // A reader that is dropped comes back with the id of its last event.
    stream->backlog() > max_backlog_bytes ? stream->close() : stream->write(bytes);
  };
  call.wanted = [reader] { return !reader->gone; };
  call.on_data = [&loop = loop_, pass_on](std::string_view bytes) {
    loop.post([pass_on, copy = std::string(bytes)] { pass_on(copy); });
  };
  loop_.call(origin(), call, [reader, reply](const Answer& answer) {
    if (!reader->answered) return reply(response_of(answer));
    if (const std::shared_ptr<Stream> stream = reader->stream.lock()) stream->close();
  });
}

void Relay::probe() {
  if (std::exchange(probing_, true)) return;
  Call call = call_for({.method = "GET", .target = "/redfish", .peer = "::1"});
  call.timeout = patience_;
  loop_.call(origin(), call, [this, start = Clock::now()](const Answer& answer) {
    const bool goes_on = silence_ && start - silence_->last < patience_;
    silence_ = {goes_on ? silence_->since : start, Clock::now(), answer.body};
    if (answer.failure == Answer::Failure::none) silence_.reset();
    loop_.after(patience_ / 8, [this] { probing_ = false; });
  });
}

Request as_first_sent(Request request, const Leader& self) {
  const auto header = request.headers.extract(relay_header);
  if (!header) return request;
  std::string secret;
  std::string peer;
  bool secure = false;
  std::istringstream(header.mapped()) >> secret >> peer >> secure;
  if (!request.secure || digest_of(secret) != digest_of(self.secret))
    refuse(outage_of(outage::unsent, "it has begun to lead anew"));
  // A loopback address stands for the host that the relay is on.
  if (!base::is_loopback(peer) || base::is_loopback(request.peer)) request.peer = peer;
  request.secure = secure;
  return request;
}

}  // namespace weft::control
