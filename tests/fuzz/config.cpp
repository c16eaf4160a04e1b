// weft.toml, both as a file that the user chose and as one that only lies in the working directory.
#include <set>

#include "base/config_file.hpp"
#include "base/config_keys.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

using namespace base;

void check_values(const Config& config) {
  require(config.timeout.count() > 0 && config.daemon.lease_term.count() > 0, "times are above zero");
  require(config.token.empty(), "a token does not come from the file");
  std::set<std::string> names;
  for (const PoolConfig& pool : config.pools) {
    check_pool_name(pool.name);
    require(names.insert(pool.name).second, "each pool has its own name");
    require(pool.size_bytes != 0 || pool.on_device(), "a pool has a size");
    require(!pool.persistent || pool.on_device() || !pool.directory.empty(), "a persistent pool has a place");
  }
}

void check_harmless(const Config& config) {
  const Config usual;
  require(config.service.empty() && config.ca_file.empty() && config.token_file.empty() &&
              config.daemon.database.empty(),
          "a found file sends no secret elsewhere");
  require(config.fabric.addresses() == usual.fabric.addresses() && config.fabric.provider.empty() &&
              config.daemon.sunfish.empty() && config.daemon.subscribers.empty(),
          "a found file lets nobody in");
  for (const PoolConfig& pool : config.pools) {
    require(pool.directory.empty() && !pool.on_device() && pool.power_command.empty() && !pool.overwrite,
            "a found file names nothing to write or to run");
  }
}

}  // namespace

bool run(std::string_view input) {
  const std::string file = file_with(input);
  Config config;
  if (!accepts([&] { config = read_config_file(file, Trust::chosen); })) return false;
  check_values(config);
  if (accepts([&] { config = read_config_file(file, Trust::found); })) check_harmless(config);
  return true;
}

std::vector<std::string> seeds() {
  std::vector<std::string> files{
      "\xEF\xBB\xBFTransport = \" Mapped \" # why\r\n[Daemon]\r\nlease-term = '5 S'\r\n",
      "timeout = 0.5\nfabric.rails = ['::1', [\"127.0.0.2\"]]\nverbs = { extended = false, copy_rate = 0x1}",
      "service = \"\"\"\nhttps://h\\u00e4:1\"\"\"\nca = '''~/ca.pem'''",
      "[[pool]]\nname = 'a'\nsize = 1_000\n[[pool]]\nname = 'b'\nkind = 'block'\nblock_size='4K'\ndevice='d'",
      "[pool]\nname = 'a'\ncxl = 'mem0'\npersistent = true\noverwrite = true\ntenant = 't'\ntrusted = ['u']"};
  // Every key, with the first of these values that it takes.
  for (const ConfigKey& key : config_keys()) {
    const std::string heading = key.table.empty()     ? ""
                                : key.table == "pool" ? "[[pool]]\nname = 'p'\nsize = '1G'\n"
                                                      : fmt::format("[{}]\n", key.table);
    for (const char* value : {"'1.5 min'", "'256K'", "7", "true", "'auto'", "'info'", "'nvmet'", "'spread'",
                              "'memory'", "['127.0.0.1', '::1']", "['p=/dev/dax0.0']"}) {
      const std::string text = fmt::format("{}{} = {}\n", heading, key.name, value);
      if (!run(text)) continue;
      files.push_back(text);
      break;
    }
  }
  return files;
}

}  // namespace weft::fuzz
