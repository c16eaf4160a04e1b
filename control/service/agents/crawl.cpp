#include "control/service/agents/crawl.hpp"

#include "base/error.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"
#include "control/service/foreign/lenient.hpp"
#include "control/service/foreign/peer.hpp"

namespace weft::control {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_path_bytes = 512;

std::size_t allowance(Dialect dialect) noexcept {
  return dialect == Dialect::weft ? own_agents_allowance : 1;
}
std::size_t most_resources(Dialect dialect) noexcept { return allowance(dialect) * max_crawled_resources; }
std::size_t most_bytes(Dialect dialect) noexcept { return allowance(dialect) * max_crawled_bytes; }

[[noreturn]] void exceed(const std::string& limit) {
  base::fail(Errc::limit_exceeded, "the agent's tree exceeds the limit of {}", limit);
}

struct Crawl : CrawlOrder, std::enable_shared_from_this<Crawl> {
  struct Stop {
    std::string path;
    unsigned depth;
    std::string page{};  ///< the link to a further one, of a collection
  };

  explicit Crawl(CrawlOrder order) : CrawlOrder(std::move(order)) {}

  std::function<void(const std::exception_ptr&, Resources)> done;
  Clock::time_point deadline = Clock::now() + max_crawl_time;
  std::deque<Stop> queue;
  std::set<std::string> seen;
  Resources resources;
  std::size_t bytes = 0;

  void enqueue(const std::string& path, unsigned depth) {
    if (!roots.contains(path) && (!is_agents_path(path) || skips(path))) return;
    if (!seen.insert(path).second) return;
    if (seen.size() > most_resources(dialect)) exceed(fmt::format("{} resources", most_resources(dialect)));
    if (depth > max_crawl_depth) exceed(fmt::format("{} links from its root", max_crawl_depth));
    enqueue(uri::parent(path), depth);
    queue.push_back({path, depth});
  }

  bool follows(const std::string& property) const {
    return property != "Sunfish_RM" &&
           (dialect != Dialect::weft ||
            (property != "MemoryChunks" && property != "Volumes" && property != "Connections"));
  }

  void follow_links(const Json& value, unsigned depth) {
    if (!value.is_structured()) return;
    for (const auto& item : value.items()) {
      if (!follows(item.key())) continue;
      if (item.key() == "@odata.id") {
        const std::string target = lenient::text(item.value());
        enqueue(lenient::link(target.substr(0, target.find('#'))), depth);
      }
      follow_links(item.value(), depth);
    }
  }

  void next() {
    if (queue.empty()) return done(nullptr, std::move(resources));
    const Stop& stop = queue.front();
    agent->ask({.path = stop.page.empty() ? stop.path : stop.page},
               [self = shared_from_this()](const Answer& answer) {
                 try {
                   self->take(answer);
                 } catch (...) {
                   return self->done(std::current_exception(), {});
                 }
                 self->next();
               });
  }

  void take(const Answer& answer) {
    const Stop stop = std::move(queue.front());
    queue.pop_front();
    if (answer.failure != Answer::Failure::none || answer.status == 401)
      base::fail(Errc::service_unavailable, "cannot read {} at {}: {}", stop.path, agent->origin().url,
                 reason_of(answer));
    bytes += answer.body.size();
    if (bytes > most_bytes(dialect)) exceed(fmt::format("{} bytes", most_bytes(dialect)));
    if (Clock::now() > deadline) exceed(fmt::format("{} s to read it", max_crawl_time.count()));
    Json body = answer.status == 200 ? lenient::body(answer) : Json();
    if (body.is_null() && answer.status != 404 && answer.status != 410) resources.emplace(stop.path, nullptr);
    if (type_of(body).empty() || (dialect == Dialect::weft && body["@odata.id"] != stop.path)) return;

    body["@odata.id"] = stop.path;
    if (dialect == Dialect::stock_server) Peer::mend_links(stop.path, body);
    follow_links(body, stop.depth + 1);
    const std::string page = lenient::text(lenient::at(body, "/Members@odata.nextLink"));
    if (page.starts_with(stop.path + '?') && seen.size() < most_resources(dialect) &&
        seen.insert(page).second)
      queue.push_back({stop.path, stop.depth, page});
    if (is_agents_path(stop.path) && stop.page.empty()) resources.emplace(stop.path, std::move(body));
  }
};

}  // namespace

std::set<std::string> top_collections() {
  return {"/redfish/v1/Chassis", "/redfish/v1/Fabrics", "/redfish/v1/Storage", uri::systems};
}

bool is_agents_path(const std::string& path) {
  static const std::set<std::string> tops = top_collections();
  if (path.size() > max_path_bytes || !is_identifier(uri::last_segment(path))) return false;
  const std::string parent = uri::parent(path);
  return tops.contains(parent) || (parent != path && is_agents_path(parent));
}

void crawl(CrawlOrder order, std::function<void(const std::exception_ptr&, Resources)> done) {
  const auto state = std::make_shared<Crawl>(std::move(order));
  state->done = std::move(done);
  for (const std::string& root : state->roots) state->enqueue(root, 0);
  state->next();
}

void check_size(const Resources& resources, Dialect dialect) {
  std::size_t bytes = 0;
  for (const auto& [path, body] : resources) bytes += to_text(body).size();
  if (resources.size() > most_resources(dialect) + 1)
    exceed(fmt::format("{} resources", most_resources(dialect)));
  if (bytes > 2 * most_bytes(dialect)) exceed(fmt::format("{} bytes", most_bytes(dialect)));
}

}  // namespace weft::control
