#include "control/service/foreign/peer.hpp"

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/routes.hpp"
#include "control/service/agents/crawl.hpp"
#include "control/service/foreign/lenient.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using lenient::at;
using Presence = Peer::Presence;

constexpr auto task_poll_period = 250ms;
constexpr unsigned max_task_polls = 120;
constexpr std::size_t max_reason_bytes = 200;

Presence presence_in(const Answer& answer) {
  if (answer.status == 404 || answer.status == 410) return Presence::absent;
  return answer.status == 200 ? Presence::present : Presence::unknown;
}

/// A Location may be a whole URL. Whatever host that names, only the path is used.
std::string path_in(const std::string& location) {
  const std::size_t scheme = location.find("://");
  const std::size_t start = location.find('/', scheme == std::string::npos ? 0 : scheme + 3);
  return start == std::string::npos || base::printable(location) != location ? "" : location.substr(start);
}

/// Without the marks that a stock server has put on names that two of its agents share.
std::string as_its_agent_calls(std::string path) {
  for (std::size_t mark = 0; (mark = path.find("/Sunfish_", mark)) != std::string::npos;) {
    const std::size_t end = path.find_first_of("_/", ++mark + 8);
    if (end != std::string::npos && path[end] == '_') path.erase(mark, end + 1 - mark);
  }
  return path;
}

}  // namespace

std::string reason_of(const Answer& answer) {
  if (answer.failure != Answer::Failure::none) return answer.body;
  // Only a Redfish error is quoted. A stock server's are text or HTML.
  const std::string message =
      lenient::text(at(lenient::body(answer), "/error/message")).substr(0, max_reason_bytes);
  return fmt::format("HTTP status {}{}", answer.status,
                     message.empty() ? "" : " (" + base::printable(message) + ")");
}

bool StockList::has(const std::string& host) const {
  const std::string address = base::canonical_address(host == "localhost" ? "127.0.0.1" : host);
  return std::find(addresses_.begin(), addresses_.end(), address) != addresses_.end();
}

Url StockList::url_of(const std::string& text) const {
  Url url = parse_url(text, Schemes::also_http);
  if (!url.secure() && !has(url.host)) {
    base::fail(Errc::denied,
               "{} has no TLS; use https, or add its IP address to `sunfish` under [daemon] in the service's "
               "weft.toml",
               url.origin);
  }
  return url;
}

void Peer::mend_links(const std::string& path, Json& body) {
  for (const auto& item : body.items()) {
    if (item.value().is_object() && is_agents_path(path) &&
        lenient::link(item.value()) == uri::child(uri::root, item.key()))
      item.value() = link_to(uri::child(path, item.key()));
  }
}

std::string Peer::manager_of(const Json& resource) {
  const std::string id = uri::last_segment(lenient::link(at(resource, "/Oem/Sunfish_RM/ManagingAgent")));
  return is_identifier(id) ? uri::child(uri::sources, id) : "";
}

void Peer::send(const std::string& method, const std::string& path, const Json& body,
                const AgentLink::Done& done) const {
  agent_->ask(
      {.method = method, .path = path, .body = body.is_null() ? "" : to_text(body), .once = method == "POST"},
      [*this, done](const Answer& answer) {
        const std::string monitor = answer.status == 202 ? path_in(answer.header("location")) : "";
        monitor.empty() ? done(answer) : await_task(monitor, max_task_polls, done);
      });
}

void Peer::await_task(const std::string& monitor, unsigned polls_left, const AgentLink::Done& done) const {
  if (polls_left == 0) return done({Answer::Failure::silent, 0, "its task has not ended"});
  loop_->after(task_poll_period, [=, *this] {
    agent_->ask({.path = monitor}, [=, *this](const Answer& answer) {
      // A monitor that is gone or closed says nothing of what became of the work.
      if (presence_in(answer) == Presence::absent || answer.status == 401 || answer.status == 403 ||
          answer.status == 429)
        return done({Answer::Failure::silent, 0, "its task has vanished"});
      answer.status == 202 ? await_task(monitor, polls_left - 1, done) : done(answer);
    });
  });
}

void Peer::create(const Place& place, Json body,
                  const std::function<void(Presence, const Json&, const Answer&)>& done) const {
  body.update({{"@odata.id", place.path}, {"Id", uri::last_segment(place.path)}});
  send("POST", dialect_ == Dialect::stock_agent ? place.path : uri::parent(place.path), body,
       [=, *this](const Answer& answer) {
         if (answer.status >= 400 && answer.status < 500) return done(Presence::absent, {}, answer);
         Json made = lenient::body(answer);
         // A stock server stores what no agent has seen, if it does not know the parent.
         const bool stranded =
             dialect_ == Dialect::stock_server && !place.manager.empty() && manager_of(made).empty();
         if (answer.status != 202 && answer.ok() && !stranded) {
           if (!made.contains("@odata.type")) made = body;
           if (const std::string location = path_in(answer.header("location")); !location.empty())
             made["@odata.id"] = location;
           if (!is_agents_path(lenient::link(made)) || type_of(made).ends_with("Collection") ||
               (dialect_ != Dialect::standard && uri::parent(lenient::link(made)) != uri::parent(place.path)))
             made["@odata.id"] = place.path;
           return done(Presence::present, made, answer);
         }
         probe(place, [=](Presence presence, Json found) {
           if (presence == Presence::present) found["@odata.id"] = place.path;
           done(presence == Presence::present ? presence : Presence::unknown, found, answer);
         });
       });
}

void Peer::patch(const std::string& path, const Json& present, const Json& changes,
                 const AgentLink::Done& done) const {
  send("PATCH", path, dialect_ == Dialect::stock_server ? merged(present, changes) : changes, done);
}

void Peer::probe(const Place& place, const Found& done) const {
  ask_agent(place, "GET", [done, name = place.name](const Answer& answer) {
    const Json body = lenient::body(answer);
    if (answer.status != 200) return done(presence_in(answer), body);
    done(body.is_null()                              ? Presence::unknown
         : name.empty() || at(body, "/Name") == name ? Presence::present
                                                     : Presence::absent,
         body);
  });
}

/// An agent that is starting may have nothing at all yet.
void Peer::probe_in(const std::string& holder, const Place& place, const Found& done) const {
  probe({holder, place.manager}, [=, *this](Presence presence, const Json&) {
    presence == Presence::present ? probe(place, done) : done(Presence::unknown, {});
  });
}

/// A stock server fails a DELETE that its agent has carried out, and cannot delete what it has failed to
/// store.
void Peer::erase(const Place& place, const Found& done) const {
  if (!place.name.empty()) {
    return probe(place, [=, *this](Presence presence, const Json& body) {
      presence == Presence::present ? erase({place.path, place.manager}, done) : done(presence, body);
    });
  }
  send("DELETE", place.path, {}, [=, *this](const Answer& answer) {
    const bool vouched = dialect_ != Dialect::stock_server && presence_in(answer) == Presence::absent;
    if ((answer.ok() && answer.status != 202) || vouched) return done(Presence::absent, {});
    probe(place, [=, *this](Presence presence, const Json& body) {
      if (presence != Presence::present || dialect_ != Dialect::stock_server) return done(presence, body);
      ask_agent(place, "DELETE", [=, *this](const Answer&) { probe(place, done); });
    });
  });
}

/// Behind a stock server, that is the agent itself, if its address is listed too.
void Peer::ask_agent(const Place& place, const std::string& method, const AgentLink::Done& done) const {
  if (dialect_ != Dialect::stock_server || place.manager.empty()) return send(method, place.path, {}, done);
  agent_->ask({.path = place.manager}, [=, *this](const Answer& answer) {
    std::string origin;
    try {
      const Url url = parse_url(lenient::text(at(lenient::body(answer), "/HostName")), Schemes::also_http);
      if (list_->has(url.host)) origin = url.origin;
    } catch (const Error&) {
      // It is then as unknown as one that may not be called.
    }
    if (origin.empty())
      return done(
          {Answer::Failure::untrusted, 0, "the agent behind the server is not listed under `sunfish`"});
    loop_->call({origin}, {method, as_its_agent_calls(place.path), "", agent_->timeout()}, done);
  });
}

void Peer::find_named(const std::string& collection, const std::string& name, const Found& done) const {
  if (dialect_ != Dialect::standard) return loop_->post([done] { done(Presence::absent, {}); });
  agent_->ask({.path = collection}, [=, *this](const Answer& answer) {
    if (answer.status != 200) return done(presence_in(answer), {});
    std::vector<std::string> paths = lenient::links(at(lenient::body(answer), "/Members"));
    std::erase_if(paths, [&](const std::string& path) {
      return uri::parent(path) != collection || !is_agents_path(path);
    });
    paths.resize(std::min(paths.size(), max_crawled_resources));
    search(std::move(paths), name, done);
  });
}

void Peer::search(std::vector<std::string> paths, const std::string& name, const Found& done) const {
  if (paths.empty()) return done(Presence::absent, {});
  const std::string path = std::move(paths.back());
  paths.pop_back();
  probe({path, ""}, [=, *this](Presence presence, const Json& body) {
    if (presence == Presence::unknown) return done(presence, {});
    at(body, "/Name") == name ? done(Presence::present, link_to(path)) : search(paths, name, done);
  });
}

}  // namespace weft::control
