#include "tools/weftd/roles.hpp"

#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <list>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/loopback.hpp"
#include "control/agents/infiniband/agent.hpp"
#include "control/agents/pool_agent.hpp"
#include "control/service/replicas/deployment.hpp"
#include "control/service/replicas/replica.hpp"
#include "control/service/service.hpp"
#include "control/service/state_directory.hpp"
#include "tools/weftd/addresses.hpp"
#include "transports/nvme/target/open.hpp"
#include "transports/server/open.hpp"

namespace weft::daemon {
namespace {

using control::Enrolment;
using control::PoolAgent;
using control::Store;

/// Call it before any thread starts. The signals are blocked and read from the descriptor, so a handler that
/// some fabric library installs for them never runs.
base::Fd prepare_process() {
  // Each client costs a descriptor, and so does each mappable lease.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  // A server gives out no key from libfabric's registration cache, where it would outlast its lease.
  ::setenv("FI_MR_CACHE_MAX_COUNT", "0", 0);
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  base::Fd fd(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!fd) base::fail_system("watch for signals");
  return fd;
}

void announce(const std::string& what) {
  std::printf("ready %s\n", what.c_str());
  std::fflush(stdout);
}

/// Asked for any port, it takes the one that it had before if that is free, since its agents and clients
/// know no other.
std::uint16_t listen_again(Store& store, std::uint16_t port,
                           const std::function<std::uint16_t(std::uint16_t)>& listen) {
  if (port != 0) return listen(port);
  const auto settings = store.load(Store::Kind::setting);
  if (const auto last = settings.find("port"); last != settings.end()) {
    try {
      return listen(static_cast<std::uint16_t>(std::stoul(last->second)));
    } catch (const Error&) {
      base::log(base::LogLevel::warning, "port {} is no longer free, so the service's URL changes",
                last->second);
    }
  }
  port = listen(0);
  store.commit({{{Store::Kind::setting, "port"}, std::to_string(port)}});
  return port;
}

/// The pools of one kind, with what serves them and what offers them.
struct Office {
  std::unique_ptr<base::MemorySource> server{};
  std::optional<control::PoolAgent> agent{};
};

/// Beyond loopback, a host's name can be overheard.
bool needs_keys(const base::FabricConfig& fabric) {
  const std::vector<std::string> addresses = fabric.addresses();
  return !std::all_of(addresses.begin(), addresses.end(),
                      [](const std::string& address) { return base::is_loopback(address_of(address)); });
}

auto stopping(control::Loop& loop, std::exception_ptr& refusal) {
  return [&](const Error& error) {
    refusal = std::make_exception_ptr(error);
    loop.stop();
  };
}

void choose_address(base::Config& config, const std::string& address) {
  config.fabric.address =
      address.empty() ? address_towards(control::parse_urls(config.service).front().host) : address;
  if (is_wildcard(config.fabric.address)) {
    base::fail(Errc::invalid_argument,
               "clients are told the --address, so it cannot be {}; name one address of this host",
               config.fabric.address);
  }
  // The service must see a loopback address for what it is, even if it was given by a name.
  if (const std::string ip = address_of(config.fabric.address); base::is_loopback(ip))
    config.fabric.address = ip;
}

}  // namespace

void run_service(const base::Config& config, const std::string& directory, const std::string& listen) {
  const base::Fd signals = prepare_process();
  const ListenAddress address = parse_listen_address(listen);
  const std::vector<std::string> names = names_for(address.host);
  const control::StateDirectory state(directory);
  state.refuse_if_replica();
  const control::Identity identity = state.identity_for(names);
  const std::unique_ptr<Store> store = control::open_sqlite_store(state.store_file());

  control::Loop loop;
  loop.stop_when_readable(signals);
  control::Service service(loop, *store, config, state.admin_token());
  const std::uint16_t port = listen_again(*store, address.port, [&](std::uint16_t wanted) {
    return loop.listen(
        address.host, wanted, identity,
        [&](const control::Request& request, const control::Reply& reply) { service.handle(request, reply); },
        config.daemon.sunfish);
  });
  service.start([&] { announce(control::url_of(address.host, port)); });
  loop.run();
}

void run_replica(const base::Config& config, const std::string& directory, const std::string& listen,
                 const std::string& known_as) {
  const base::Fd signals = prepare_process();
  const ListenAddress address = parse_listen_address(listen);
  const control::StateDirectory state(directory);
  const control::Port port(address.host, address.port);
  control::join_database(state, config);
  const std::string host = !known_as.empty()           ? known_as
                           : is_wildcard(address.host) ? base::host_name()
                                                       : address.host;
  control::Replica({.config = config,
                    .port = port,
                    .url = control::parse_url(control::url_of(host, port.number)).origin,
                    .identity = state.identity_for(names_for(address.host)),
                    .admin_token = state.admin_token(),
                    .stop = signals,
                    .on_ready = [&] { announce(control::url_of(address.host, port.number)); }})
      .run();
}

void run_agent(base::Config config, const std::string& address) {
  const base::Fd signals = prepare_process();
  choose_address(config, address);
  control::check_pools(config.pools);
  const control::Hardware hardware = control::prepare_devices(config.pools);
  std::string pools;
  for (const base::PoolConfig& pool : config.pools) pools += (pools.empty() ? "" : ",") + pool.name;

  control::Loop loop;
  loop.stop_when_readable(signals);
  std::exception_ptr refusal;
  std::list<Office> offices;
  const Enrolment::Events events{.on_ready =
                                     [&, ready = std::make_shared<std::size_t>()] {
                                       if (++*ready == offices.size()) announce(pools);
                                     },
                                 .on_refusal = stopping(loop, refusal)};
  for (const bool block : {false, true}) {
    base::Config own = config;
    std::erase_if(own.pools, [&](const base::PoolConfig& pool) { return pool.block != block; });
    if (own.pools.empty()) continue;
    Office& office = offices.emplace_back();
    PoolAgent::Surroundings surroundings{hardware, {}};
    office.server = block ? nvme::open_block_server(own, needs_keys(own.fabric), surroundings.rails)
                          : server::open_memory_server(own);
    office.agent.emplace(loop, *office.server, own, events, surroundings);
  }
  loop.run();
  // Where one kind is refused, the other's pools must not stay listed.
  for (const Office& office : offices) office.agent->withdraw();
  if (refusal) std::rethrow_exception(refusal);
}

// It does not withdraw, since composed systems go on having its hosts.
void run_subnet_agent(base::Config config, const std::string& address) {
  const base::Fd signals = prepare_process();
  choose_address(config, address);
  control::Loop loop;
  loop.stop_when_readable(signals);
  std::exception_ptr refusal;
  control::infiniband::Agent agent(
      loop, config,
      {.on_ready = [&] { announce(config.infiniband.name); }, .on_refusal = stopping(loop, refusal)});
  loop.run();
  if (refusal) std::rethrow_exception(refusal);
}

}  // namespace weft::daemon
