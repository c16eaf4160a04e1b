#include "tests/fuzz/support/offline_loop.hpp"

#include <atomic>

#include "base/text.hpp"
#include "control/redfish/loop.hpp"
#include "control/redfish/protocol.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

using std::chrono::nanoseconds;

struct Agenda {
  nanoseconds now{};
  std::multimap<nanoseconds, control::Loop::Task> tasks;
  std::map<std::string, control::Handler> listeners;  ///< by URL, without its scheme
  std::uint16_t ports = 0;
};

Agenda& agenda() {
  static Agenda all;
  return all;
}

control::Request request_of(const control::Origin& origin, const control::Call& call) {
  control::Request request{call.method, call.path,   {},
                           call.body,   "127.0.0.1", origin.url.starts_with("https:")};
  require(call.path.starts_with('/'), "a path cannot change the host that is called", call.path);
  if (!origin.token.empty()) request.headers["x-auth-token"] = origin.token;
  if (!origin.user.empty()) request.headers["authorization"] = "Basic";
  for (const std::string_view header : call.headers) {
    const std::size_t colon = header.find(':');
    request.headers[control::lower_case(header.substr(0, colon))] = base::trimmed(header.substr(colon + 1));
  }
  for (const auto& [name, value] : request.headers)
    require(value.find_first_of("\r\n") == std::string::npos, "no value adds a header to a call", value);
  return request;
}

control::Answer answer_of(const control::Response& response) {
  control::Answer answer{.status = response.status, .body = response.body};
  for (const auto& [name, value] : response.headers) answer.headers[control::lower_case(name)] = value;
  return answer;
}

}  // namespace

void run_tasks() { pass_time({}); }

// The real loop logs what a task throws and goes on. Here only weft::Error is forgiven.
void pass_time(nanoseconds time) {
  Agenda& all = agenda();
  const nanoseconds end = all.now + time;
  while (!all.tasks.empty() && all.tasks.begin()->first <= end) {
    const auto task = all.tasks.extract(all.tasks.begin());
    all.now = task.key();
    accepts(task.mapped());
  }
  all.now = end;
}

void reset_loops() { const Agenda old = std::exchange(agenda(), {}); }

}  // namespace weft::fuzz

namespace weft::control {

using fuzz::agenda;

Port::Port(const std::string& /*host*/, std::uint16_t wanted)
    : number(wanted != 0 ? wanted : ++agenda().ports) {}

struct Loop::Parts {
  std::atomic<bool> stopped = false;
};

Loop::Loop(std::chrono::nanoseconds /*request_time*/) : parts_(std::make_unique<Parts>()) {}
Loop::~Loop() = default;

// Whoever calls `pass_time` does the work, so a loop's own thread has none.
void Loop::run() {}
void Loop::stop() { parts_->stopped = true; }
bool Loop::stopped() const noexcept { return parts_->stopped; }

void Loop::post(Task task) { after({}, std::move(task)); }

void Loop::after(std::chrono::nanoseconds delay, Task task) {
  agenda().tasks.emplace(agenda().now + std::max(delay, {}), std::move(task));
}

void Loop::offload(Task work, std::function<void(std::exception_ptr)> done) {
  post([work = std::move(work), done = std::move(done)] {
    std::exception_ptr thrown;
    try {
      work();
    } catch (const Error&) {
      thrown = std::current_exception();
    }
    done(thrown);
  });
}

void Loop::call(const Origin& origin, const Call& call, std::function<void(const Answer&)> done) {
  post([this, url = origin.url, request = fuzz::request_of(origin, call), done = std::move(done)] {
    const auto listener = agenda().listeners.find(url.substr(url.find('/') + 2));
    if (listener == agenda().listeners.end())
      return done({.failure = Answer::Failure::unreachable, .body = "nothing listens there", .unsent = true});
    const Reply reply = [this, done, first = std::make_shared<bool>(true)](const Response& response) {
      if (std::exchange(*first, false)) post([done, answer = fuzz::answer_of(response)] { done(answer); });
    };
    attempt(reply, [&] { listener->second(request, reply); });
  });
}

void Loop::listen(const Port& port, const Identity& /*identity*/, const Handler& handler,
                  const std::vector<std::string>& /*plain*/) {
  agenda().listeners[fmt::format("127.0.0.1:{}", port.number)] = handler;
}

}  // namespace weft::control
