#include "control/service/crawl.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "control/redfish/json.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_path_bytes = 512;
/// The service fills those collections from its own ledger.
constexpr std::array<std::string_view, 4> unfollowed{"Sunfish_RM", "MemoryChunks", "Volumes", "Connections"};

struct Crawl : std::enable_shared_from_this<Crawl> {
  std::shared_ptr<AgentLink> agent;
  std::function<void(const std::exception_ptr&, const Resources&)> done;
  Clock::time_point deadline = Clock::now() + max_crawl_time;
  std::deque<std::pair<std::string, unsigned>> queue;
  std::set<std::string> seen;
  Resources resources;
  std::size_t bytes = 0;

  [[noreturn]] static void exceed(const std::string& limit) {
    base::fail(Errc::limit_exceeded, "the agent's tree exceeds the limit of {}", limit);
  }

  void enqueue(const std::string& path, unsigned depth) {
    if (!is_agents_path(path) || !seen.insert(path).second) return;
    if (seen.size() > max_crawled_resources) exceed(fmt::format("{} resources", max_crawled_resources));
    if (depth > max_crawl_depth) exceed(fmt::format("{} links from its root", max_crawl_depth));
    enqueue(uri::parent(path), depth);
    queue.emplace_back(path, depth);
  }

  void follow_links(const Json& value, unsigned depth) {
    if (!value.is_structured()) return;
    for (const auto& item : value.items()) {
      if (std::find(unfollowed.begin(), unfollowed.end(), item.key()) != unfollowed.end()) continue;
      if (item.key() == "@odata.id" && item.value().is_string()) {
        const auto& target = item.value().get_ref<const std::string&>();
        enqueue(target.substr(0, target.find('#')), depth);
      }
      follow_links(item.value(), depth);
    }
  }

  void next() {
    if (queue.empty()) return done(nullptr, resources);
    agent->ask({.path = queue.front().first}, [self = shared_from_this()](const Answer& answer) {
      try {
        self->take(answer);
      } catch (...) {
        return self->done(std::current_exception(), {});
      }
      self->next();
    });
  }

  void take(const Answer& answer) {
    const auto [path, depth] = std::move(queue.front());
    queue.pop_front();
    if (answer.failure != Answer::Failure::none) throw error_of(answer, agent->origin().url);
    bytes += answer.body.size();
    if (bytes > max_crawled_bytes) exceed(fmt::format("{} bytes", max_crawled_bytes));
    if (Clock::now() > deadline) exceed(fmt::format("{} s to read it", max_crawl_time.count()));
    if (answer.status != 200) return;
    const Json body = parse_object(answer.body);
    if (Fields(body).text_or("@odata.id", "") != path || Fields(body).text_or("@odata.type", "").empty())
      return;
    resources.emplace(path, to_text(body));
    follow_links(body, depth + 1);
  }
};

}  // namespace

bool is_agents_path(const std::string& path) {
  if (path.size() > max_path_bytes || !is_identifier(uri::last_segment(path))) return false;
  const std::string parent = uri::parent(path);
  for (const char* top : {"/Fabrics", "/Chassis", "/Systems", "/Storage"}) {
    if (parent == std::string(uri::root) + top) return true;
  }
  return parent != path && is_agents_path(parent);
}

void crawl(const std::shared_ptr<AgentLink>& agent, const std::string& root,
           std::function<void(const std::exception_ptr&, const Resources&)> done) {
  const auto state = std::make_shared<Crawl>();
  state->agent = agent;
  state->done = std::move(done);
  state->enqueue(root, 0);
  state->next();
}

}  // namespace weft::control
