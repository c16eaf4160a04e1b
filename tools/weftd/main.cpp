// weftd's command line.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/units.hpp"
#include "control/agents/hardware.hpp"
#include "control/agents/power_switch.hpp"
#include "control/service/replicas/deployment.hpp"
#include "control/service/replicas/postgres.hpp"
#include "tools/weftd/roles.hpp"

namespace {

using namespace weft;

constexpr int usage_error = 2;

constexpr const char* examples = R"(Examples:
  weftd --dir /var/lib/weft --listen 0.0.0.0:8443
  weftd --dir /var/lib/weft --listen 0.0.0.0:8443 --database postgresql://weft@db/weft
  WEFT_CA=ca.pem WEFT_TOKEN=$(cat admin.token) weftd --join https://head:8443 --memory 64G)";

struct Options {
  std::string config, directory, listen = "127.0.0.1:0", lease_term, join, memory, pool, address, persistent,
                                 persistent_dir, block, block_dir, database, backup;
  bool far_nodes = false, migrate = false, share_secrets = false, infiniband = false;
};

/// The pools that options add to the others. They are named after --pool, or else the host.
void add_pools(const Options& options, std::vector<base::PoolConfig>& pools) {
  const std::string stem = (options.pool.empty() ? base::host_name() : options.pool).substr(0, 52);
  if (options.far_nodes) {
    for (const control::FarNode& node : control::find_hardware().nodes) {
      const auto has_it = [&](const base::PoolConfig& pool) { return pool.node == node.index; };
      if (std::none_of(pools.begin(), pools.end(), has_it))
        pools.push_back({fmt::format("{}-node{}", stem, node.index), node.size_bytes, node.index});
    }
  }
  if (!options.persistent.empty()) {
    if (options.persistent_dir.empty())
      base::fail(Errc::invalid_argument, "--persistent-dir is empty; name a directory");
    pools.push_back({.name = stem + "-persistent",
                     .size_bytes = base::parse_size(options.persistent),
                     .directory = options.persistent_dir,
                     .persistent = true});
  }
  if (!options.block.empty()) {
    pools.push_back({.name = stem + "-block",
                     .size_bytes = base::parse_size(options.block),
                     .directory = options.block_dir,
                     .persistent = !options.block_dir.empty(),
                     .block = true});
  }
}

void serve(const Options& options, base::Config& config) {
  if (!options.lease_term.empty()) config.daemon.lease_term = base::parse_duration(options.lease_term);
  if (!options.database.empty()) {
    if (control::Postgres::has_password(options.database)) {
      base::fail(
          Errc::invalid_argument,
          "every user can read a password in --database; put it in ~/.pgpass or PGPASSWORD, or the whole "
          "address in weft.toml");
    }
    config.daemon.database = options.database;
  }
  if (!options.backup.empty()) {
    const std::size_t records = control::back_up(options.directory, config, options.backup);
    std::fprintf(stderr, "weftd: %zu records are backed up in %s\n", records, options.backup.c_str());
  } else if (config.daemon.database.empty()) {
    if (options.migrate || options.share_secrets || !options.address.empty())
      base::fail(Errc::invalid_argument,
                 "--migrate, --share-secrets and a service's --address need --database");
    daemon::run_service(config, options.directory, options.listen);
  } else if (options.migrate) {
    const std::size_t records = control::migrate(control::StateDirectory(options.directory), config);
    std::fprintf(stderr, "weftd: %zu records are moved; start weftd with --database from now on\n", records);
  } else if (options.share_secrets) {
    control::share_secrets(control::StateDirectory(options.directory), config);
  } else {
    daemon::run_replica(config, options.directory, options.listen, options.address);
  }
}

void run(const Options& options) {
  base::Config config = base::load_config(options.config);
  base::set_log_level(config.log_level);
  if (options.join.empty()) return serve(options, config);
  config.service = options.join;
  // An address in weft.toml counts unless it is the default, which no other host could reach.
  const bool configured = config.fabric.address != base::FabricConfig().address;
  const std::string address = options.address.empty() && configured ? config.fabric.address : options.address;
  if (options.infiniband) return daemon::run_subnet_agent(config, address);
  if (!options.memory.empty()) {
    config.pools = {
        {options.pool.empty() ? base::host_name() : options.pool, base::parse_size(options.memory)}};
  } else if (!options.pool.empty()) {
    std::erase_if(config.pools, [&](const base::PoolConfig& pool) { return pool.name != options.pool; });
    if (config.pools.empty() && options.block.empty()) {
      base::fail(Errc::bad_configuration,
                 "weft.toml has no [[pool]] named {}; add one, or give --memory SIZE", options.pool);
    }
  }
  control::PowerSwitch::switch_all_on(config.pools);
  add_pools(options, config.pools);
  daemon::run_agent(config, address);
}

int parse_and_run(int argc, char** argv) {
  Options options;
  CLI::App app(
      "weft's Redfish service (--dir), or an agent that adds this host's memory and storage to one (--join).",
      "weftd");
  app.footer(examples);
  app.set_version_flag("--version", "weftd " WEFT_VERSION);
  const auto add = [&](const char* group, const char* name, const char* type, std::string& value,
                       const char* help) {
    return app.add_option(name, value, help)->type_name(type)->group(group);
  };
  add("Options", "--config", "FILE", options.config, "The weft.toml to read");
  CLI::Option* service =
      add("Service", "--dir", "DIR", options.directory, "Where the store, ca.pem and admin.token are kept");
  add("Service", "--listen", "HOST:PORT", options.listen, "By default a free port of 127.0.0.1")
      ->needs(service);
  add("Service", "--lease-term", "TIME", options.lease_term,
      "How long a lease outlives its holder; by default 30s")
      ->needs(service);
  const auto not_empty = [](const std::string& value) { return value.empty() ? "it is empty" : ""; };
  add("Service", "--database", "ADDRESS", options.database,
      "Be one of the replicas on this PostgreSQL database, such as postgresql://weft@db/weft")
      ->needs(service)
      ->check(not_empty);
  CLI::Option* backup = add("Service", "--backup", "DIR", options.backup,
                            "Copy the service, running or not, to a new directory, and exit")
                            ->needs(service)
                            ->check(not_empty);
  CLI::Option* migrate =
      app.add_flag("--migrate", options.migrate, "Move the store in --dir to an empty --database, and exit")
          ->group("Service")
          ->needs(service)
          ->excludes(backup);
  app.add_flag("--share-secrets", options.share_secrets,
               "Give the --database the authority and the token in --dir, and exit")
      ->group("Service")
      ->needs(service)
      ->excludes(backup, migrate);
  CLI::Option* agent = add("Agent", "--join", "URL", options.join,
                           "The service, or its replicas with commas; needs WEFT_CA and WEFT_TOKEN")
                           ->excludes(service);
  add("Agent", "--memory", "SIZE", options.memory,
      "Serve one pool of this size, in place of those in weft.toml")
      ->needs(agent);
  add("Agent", "--pool", "NAME", options.pool, "That pool's name; by default the host's")->needs(agent);
  CLI::Option* persistent =
      add("Agent", "--persistent", "SIZE", options.persistent, "Also serve a persistent pool of this size")
          ->needs(agent);
  persistent->needs(
      add("Agent", "--persistent-dir", "DIR", options.persistent_dir, "Where that keeps its regions")
          ->needs(persistent));
  CLI::Option* block =
      add("Agent", "--block", "SIZE", options.block, "Also serve a block pool of this size over NVMe-oF")
          ->needs(agent);
  add("Agent", "--block-dir", "DIR", options.block_dir, "Where that keeps its volumes; by default in memory")
      ->needs(block)
      ->check([](const std::string& directory) { return directory.empty() ? "name a directory" : ""; });
  app.add_flag("--far-nodes", options.far_nodes, "Also serve each NUMA node that has no CPUs")
      ->group("Agent")
      ->needs(agent);
  app.add_flag("--infiniband", options.infiniband,
               "Serve no pool, but the subnet of this host's OpenSM, as [infiniband] says")
      ->group("Agent")
      ->needs(agent)
      ->excludes("--memory", "--pool", "--persistent", "--block", "--far-nodes");
  add("Options", "--address", "IP", options.address,
      "Where an agent listens, by default on the route to URL; where other replicas reach this one");
  try {
    app.parse(argc, argv);
    if (options.directory.empty() && options.join.empty())
      throw CLI::RequiredError("--dir DIR or --join URL");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error;
  }
  run(options);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weftd: %s\n", error.what());
    return 1;
  }
}
