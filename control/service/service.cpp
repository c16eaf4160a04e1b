#include "control/service/service.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/redfish/protocol.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;

constexpr auto shortest_term = 100ms;
constexpr auto longest_term = 24h;

const base::DaemonConfig& checked(const base::DaemonConfig& config) {
  if (config.lease_term < shortest_term || config.lease_term > longest_term) {
    base::fail(Errc::bad_configuration, "the lease term is {}; it must be from {} to {}",
               base::format_duration(config.lease_term), base::format_duration(shortest_term),
               base::format_duration(longest_term));
  }
  return config;
}

}  // namespace

// An agent gets half of the time-out, so that a client with the same one lives to see another pool tried.
Service::Service(Loop& loop, Store& store, const base::Config& config, const std::string& admin_token)
    : loop_(loop),
      journal_(store),
      accounts_(store, journal_),
      estate_(journal_, checked(config.daemon)),
      aggregation_(loop, store, journal_, estate_, config.timeout / 2),
      broker_(loop, estate_, journal_),
      tree_(aggregation_, estate_),
      actions_(estate_, broker_, tree_) {
  estate_.load(store);
  accounts_.set_token("admin", admin_token);
  journal_.commit();
}

void Service::start(const Loop::Task& on_ready) {
  expire_leases();
  aggregation_.check_all(on_ready);
  watch_agents();
}

void Service::handle(const Request& request, const Reply& reply) {
  const std::string path = path_of(request);
  const std::optional<std::string> account = accounts_.account_of(request.header("x-auth-token"));
  if (!account && path != "/redfish" && path != uri::root) refuse_credentials();
  check_headers(request);

  if (path == uri::event_listener) {
    check_method(request, "POST");
    return aggregation_.receive(Fields(body_of(request)), reply);
  }
  if (account && actions_.run(path, *account, request, reply)) return;

  const bool removable =
      tree_.lease_at(path) != nullptr || tree_.chunk_at(path) != nullptr || tree_.source_at(path) != nullptr;
  if (removable && request.method == "DELETE") return remove(path, reply);
  const Json resource = tree_.get(path, query_value(request, "after"));
  if (resource.is_null()) {
    // A repeated DELETE must not hear that the first is done until that is stored.
    if (request.method == "DELETE") journal_.commit();
    refuse_missing(path);
  }
  const std::string allowed = removable ? "GET, HEAD, DELETE" : "GET, HEAD";
  check_method(request, allowed);
  reply(resource_response(resource, allowed));
}

/// The agent works while the store commits, and its answer is not read before this returns. If the commit
/// throws, that is the reply.
void Service::remove(const std::string& path, const Reply& reply) {
  const Loop::Task done = [reply] { reply({204}); };
  if (Holding* lease = tree_.lease_at(path)) {
    estate_.end(*lease, done);
  } else if (Chunk* chunk = tree_.chunk_at(path)) {
    estate_.end(*chunk, done);
  } else {
    aggregation_.remove(uri::last_segment(path));
    loop_.post(done);
  }
  journal_.commit();
}

void Service::expire_leases() {
  loop_.after(estate_.tick_period(), [this] { expire_leases(); });
  estate_.expire();
  try {
    journal_.commit();
    store_failing_ = false;
  } catch (const Error& error) {
    if (!std::exchange(store_failing_, true)) base::log(base::LogLevel::error, "{}", error.what());
  }
}

void Service::watch_agents() {
  loop_.after(agent_check_period, [this] {
    watch_agents();
    aggregation_.check_all([] {});
  });
}

}  // namespace weft::control
