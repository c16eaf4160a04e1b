#include "control/service/service.hpp"

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/service/access/sessions.hpp"
#include "control/service/actions.hpp"
#include "control/service/composition/composition.hpp"
#include "control/service/drains.hpp"
#include "control/service/events/audit.hpp"
#include "control/service/events/metrics.hpp"
#include "control/service/foreign/forwarding.hpp"
#include "control/service/partitions.hpp"
#include "control/service/power.hpp"
#include "control/service/web/root.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using Effect = Router::Route::Effect;

constexpr auto shortest_term = 100ms;
constexpr auto longest_term = 24h;
constexpr auto settle_period = 250ms;
constexpr auto probe_period = 30s;

const base::DaemonConfig& checked(const base::DaemonConfig& config) {
  if (config.lease_term < shortest_term || config.lease_term > longest_term) {
    base::fail(Errc::bad_configuration, "the lease term is {}; it must be from {} to {}",
               base::format_duration(config.lease_term), base::format_duration(shortest_term),
               base::format_duration(longest_term));
  }
  return config;
}

std::string service_id(Store& store, Journal& journal) {
  const auto settings = store.load(Store::Kind::setting);
  if (settings.contains("id")) return settings.at("id");
  std::string id = base::random_hex(16);
  journal.put(Store::Kind::setting, "id", id);
  return id;
}

/// A POST to a collection's Members is one to the collection.
std::string route_path(const Request& request) {
  const std::string path = path_of(request);
  return request.method == "POST" && path.ends_with("/Members") ? uri::parent(path) : path;
}

}  // namespace

class Service::Parts {
 public:
  // An agent gets half of the time-out, so that a client with the same one lives to see another pool tried.
  Parts(Loop& loop, Store& store, const base::Config& config, const std::string& admin_token)
      : loop_(loop),
        store_(store),
        stock_(config.daemon.sunfish),
        estate_(journal_, chronicle_, checked(config.daemon)),
        accounts_(store, journal_, passwords_, admin_token),
        subscriptions_(loop, store, journal_, chronicle_, accounts_, router_, config),
        aggregation_({loop, journal_, chronicle_, atlas_, estate_, works_, catalogue_, tasks_, stock_}, store,
                     router_, config.timeout / 2),
        power_(loop, journal_, atlas_, estate_, aggregation_, config.daemon) {
    estate_.load(store);
    catalogue_.refresh();
    composition_.load(store);
    power_.load(store);
    partitions_.load(store);
    composition_.blocks().settle_hosts = [this](const Loop::Task& done) { partitions_.settle(done); };
    tenants_.partition_of = [this](const std::string& tenant) { return partitions_.key_of(tenant); };
    accounts_.add_routes(router_, tenants_);
    add_drain_routes(router_, estate_, warden_);
    add_root_routes(router_, id_, [this] { return atlas_.unshaped_namespaces(); });
    add_telemetry_routes(router_, service_metrics({estate_, tenants_, journal_, subscriptions_, requests_}));
    sessions_.other_holder = [this](const std::string& token) {
      return composition_.job_with(token, accounts_);
    };
    guard_tenants();
    journal_.commit();
  }

  void start(const Loop::Task& on_ready) {
    every(estate_.tick_period(), [this] {
      estate_.expire();
      flush();
    });
    every(settle_period, [this] { works_.settle(); });
    every(agent_check_period, [this] {
      aggregation_.check_all([] {});
      sessions_.expire();
      composition_.expire();
      tasks_.expire();
      partitions_.settle();
      power_.tick();
    });
    every(probe_period, [this] { subscriptions_.probe(); });
    warden_.start();
    aggregation_.check_all(on_ready);
  }

  void handle(const Request& request, const Reply& reply) {
    ++requests_;
    const bool is_event = path_of(request) == uri::event_listener;
    const bool anonymous = request.header("x-auth-token").empty() && request.header("authorization").empty();
    if (is_event && anonymous && stock_.has(request.peer))
      return serve(request, reply, {'@' + request.peer, site_tenant, enrol});
    if (!request.secure)
      base::fail(Errc::denied, "only a stock agent's events may come without TLS; use https");
    sessions_.identify(request, reply, [=, this](const Principal& who) { serve(request, reply, who); });
  }

  const Router& router() const noexcept { return router_; }

 private:
  void serve(const Request& request, const Reply& reply, const Principal& who) {
    Visit visit{{route_path(request), who}, request, reply};
    const Router::Route* const route = router_.find(request.method, visit);
    const Effect effect = route != nullptr && request.method != "GET" && request.method != "HEAD"
                              ? route->effect
                              : Effect::reads;
    const bool lasting = effect == Effect::changes || request.method == "DELETE";
    // While the store fails, nothing is begun that could not be taken back.
    if (lasting && journal_.failing()) journal_.commit_all();
    if (!who.account.empty() && (lasting || effect == Effect::leases)) {
      visit.reply = [=, this](const Response& response) {
        if (effect != Effect::reads) audit_.note_request(who, request, response);
        reply(lasting ? once_stored(response, effect) : response);
      };
    }
    attempt(visit.reply, [&] { router_.serve(route, visit); });
  }

  /// A repeated DELETE, too, must not hear that the first is done until that is stored.
  Response once_stored(const Response& response, Effect effect) {
    try {
      if (journal_.failing() || (effect == Effect::changes && response.status < 400)) journal_.commit_all();
      if (response.status == 404) journal_.commit();
      return response;
    } catch (const Error& error) {
      return refusal(500, "InternalError", base::code_of(error),
                     fmt::format("the request may take effect, but is not stored yet, and is undone if the "
                                 "service stops first: {}",
                                 error.what()));
    }
  }

  void guard_tenants() {
    tenants_.claims.emplace_back([this](const std::string& tenant) -> const char* {
      const auto is_its = [&](const auto& entry) { return entry.second.tenant == tenant; };
      const auto has = [&](const auto& entries) {
        return std::any_of(entries.begin(), entries.end(), is_its);
      };
      if (has(accounts_.all())) return "accounts";
      if (composition_.serves(tenant)) return "composed systems or reservations";
      if (has(estate_.ledger().chunks()) || has(estate_.ledger().absentees())) return "regions";
      return estate_.activity_of(tenant).leases != 0 ? "leases" : nullptr;
    });
    tenants_.on_removal.emplace_back([this](const std::string& tenant) {
      estate_.forget_tenant(tenant);
      chronicle_.disown(tenant);
      audit_.disown(tenant);
      tasks_.disown(tenant);
      partitions_.forget(tenant);
    });
  }

  void every(std::chrono::nanoseconds period, const Loop::Task& task) {
    loop_.after(period, [=, this] {
      every(period, task);
      task();
    });
  }

  void flush() {
    try {
      journal_.commit_all();
      chronicle_.publish();
      store_failing_ = false;
    } catch (const Error& error) {
      if (!std::exchange(store_failing_, true)) base::log(base::LogLevel::error, "{}", error.what());
    }
  }

  // Each part adds its routes as it is made, and the first route that matches is taken.
  Loop& loop_;
  Store& store_;
  StockList stock_;
  Journal journal_{store_};
  const std::string id_ = service_id(store_, journal_);
  Router router_;
  Chronicle chronicle_{loop_, journal_};
  Estate estate_;
  Atlas atlas_;
  Warden warden_{loop_, estate_, journal_};
  Broker broker_{loop_, estate_, warden_, journal_};
  Tasks tasks_{loop_, router_};
  Audit audit_{store_, journal_, router_};
  Tenants tenants_{store_, journal_, estate_.ledger(), router_};
  Passwords passwords_{loop_};
  Accounts accounts_;
  Sessions sessions_{loop_, store_, journal_, accounts_, passwords_, audit_, router_};
  Subscriptions subscriptions_;
  Works works_{loop_, store_, journal_, atlas_, stock_, id_};
  Catalogue catalogue_{journal_, atlas_, estate_, works_};
  Aggregation aggregation_;
  Power power_;
  Composition composition_{
      {loop_, journal_, chronicle_, atlas_, catalogue_, works_, estate_, tenants_, tasks_}, router_};
  Partitions partitions_{composition_.shop(), composition_.blocks()};
  Tree tree_{journal_, atlas_, estate_, router_};
  Actions actions_{journal_, estate_, broker_, tree_, tenants_, router_};
  Forwarding forwarding_{atlas_, works_, aggregation_, tasks_, router_};
  std::uint64_t requests_ = 0;
  bool store_failing_ = false;
};

Service::Service(Loop& loop, Store& store, const base::Config& config, const std::string& admin_token)
    : parts_(std::make_unique<Parts>(loop, store, config, admin_token)) {}

Service::~Service() = default;

void Service::start(const Loop::Task& on_ready) { parts_->start(on_ready); }

void Service::handle(const Request& request, const Reply& reply) { parts_->handle(request, reply); }

std::vector<std::string> Service::routes() const {
  std::vector<std::string> names;
  for (const Router::Route& route : parts_->router().routes())
    names.push_back(route.method + ' ' + route.pattern);
  return names;
}

}  // namespace weft::control
