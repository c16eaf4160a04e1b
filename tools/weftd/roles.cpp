#include "tools/weftd/roles.hpp"

#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <cstdio>

#include "base/error.hpp"
#include "control/agents/memory_agent.hpp"
#include "control/redfish/loopback.hpp"
#include "control/service/service.hpp"
#include "control/service/state_directory.hpp"
#include "tools/weftd/addresses.hpp"
#include "transports/server/open.hpp"

namespace weft::daemon {
namespace {

using control::Store;

/// Call it before any thread starts. The signals are blocked and read from the descriptor, so a handler that
/// some fabric library installs for them never runs.
base::Fd prepare_process() {
  // Each client costs a descriptor, and so does each mappable lease.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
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

}  // namespace

void run_service(const base::Config& config, const std::string& directory, const std::string& listen) {
  base::Fd signals = prepare_process();
  const ListenAddress address = parse_listen_address(listen);
  const std::vector<std::string> names = names_for(address.host);
  const control::StateDirectory state(directory);
  const control::Identity identity = state.identity_for(names);
  const std::unique_ptr<Store> store = control::open_sqlite_store(state.store_file());

  control::Loop loop;
  loop.stop_when_readable(std::move(signals));
  control::Service service(loop, *store, config, state.admin_token());
  const std::uint16_t port = listen_again(*store, address.port, [&](std::uint16_t wanted) {
    return loop.listen(address.host, wanted, identity,
                       [&](const control::Request& request, const control::Reply& reply) {
                         service.handle(request, reply);
                       });
  });
  service.start([&] { announce(control::url_of(address.host, port)); });
  loop.run();
}

void run_agent(base::Config config, const std::string& address) {
  base::Fd signals = prepare_process();
  config.fabric.address =
      address.empty() ? address_towards(control::parse_url(config.service).host) : address;
  if (is_wildcard(config.fabric.address)) {
    base::fail(Errc::invalid_argument,
               "clients are told the --address, so it cannot be {}; name one address of this host",
               config.fabric.address);
  }
  // The service must see a loopback address for what it is, even if it was given by a name.
  if (const std::string ip = address_of(config.fabric.address); control::is_loopback(ip))
    config.fabric.address = ip;
  control::check_pools(config.pools);
  const control::Hardware hardware = control::prepare_devices(config.pools);
  std::string pools;
  for (const base::PoolConfig& pool : config.pools) pools += (pools.empty() ? "" : ",") + pool.name;

  control::Loop loop;
  loop.stop_when_readable(std::move(signals));
  const std::unique_ptr<base::MemorySource> server = server::open_memory_server(config);
  std::exception_ptr refusal;
  control::MemoryAgent agent(loop, *server, config,
                             {.on_ready = [&] { announce(pools); },
                              .on_refusal =
                                  [&](const Error& error) {
                                    refusal = std::make_exception_ptr(error);
                                    loop.stop();
                                  }},
                             hardware);
  loop.run();
  if (refusal) std::rethrow_exception(refusal);
  agent.withdraw();
}

}  // namespace weft::daemon
