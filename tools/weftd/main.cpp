// weftd's command line.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/units.hpp"
#include "control/agents/hardware.hpp"
#include "tools/weftd/roles.hpp"

namespace {

using namespace weft;

constexpr int usage_error = 2;

constexpr const char* examples = R"(Examples:
  weftd --dir /var/lib/weft --listen 0.0.0.0:8443
  WEFT_CA=ca.pem WEFT_TOKEN=$(cat admin.token) weftd --join https://head:8443 --memory 64G)";

struct Options {
  std::string config, directory, listen = "127.0.0.1:0", lease_term, join, memory, pool, address, persistent,
                                 persistent_dir, block, block_dir;
  bool far_nodes = false;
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

void run(const Options& options) {
  base::Config config = base::load_config(options.config);
  base::set_log_level(config.log_level);
  if (options.join.empty()) {
    if (!options.lease_term.empty()) config.daemon.lease_term = base::parse_duration(options.lease_term);
    return daemon::run_service(config, options.directory, options.listen);
  }
  config.service = options.join;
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
  add_pools(options, config.pools);
  // An address in weft.toml counts unless it is the default, which no other host could reach.
  const bool configured = config.fabric.address != base::FabricConfig().address;
  daemon::run_agent(config, options.address.empty() && configured ? config.fabric.address : options.address);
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
  CLI::Option* agent =
      add("Agent", "--join", "URL", options.join, "The service; needs WEFT_CA and WEFT_TOKEN")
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
  add("Agent", "--address", "IP", options.address,
      "Where to listen; by default the address that routes to URL")
      ->needs(agent);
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
