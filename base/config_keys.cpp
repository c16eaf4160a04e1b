#include "base/config_keys.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>
#include <utility>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::base {
namespace {

using Text = std::string_view;

template <class T>
T choose(Text text, Text choices, std::initializer_list<std::pair<Text, T>> words) {
  for (const auto& word : words) {
    if (folded(text) == word.first) return word.second;
  }
  fail(Errc::invalid_argument, "{} is not a choice; write {}", cited(text), choices);
}

bool parse_switch(Text text) {
  return choose<bool>(text, "true or false",
                      {{"true", true},
                       {"yes", true},
                       {"on", true},
                       {"1", true},  //
                       {"false", false},
                       {"no", false},
                       {"off", false},
                       {"0", false}});
}

LogLevel parse_log_level(Text text) {
  using enum LogLevel;
  return choose<LogLevel>(text, "debug, info, warning, error or off",
                          {{"debug", debug},
                           {"info", info},
                           {"warning", warning},
                           {"warn", warning},
                           {"error", error},
                           {"off", off}});
}

HugePages parse_huge_pages(Text text) {
  using enum HugePages;
  return choose<HugePages>(
      text, "prefer, require or never",
      {{"prefer", prefer}, {"true", prefer}, {"require", require}, {"never", never}, {"false", never}});
}

std::optional<Path> parse_transport(Text text) {
  return choose<std::optional<Path>>(
      text, "auto, mapped, fabric or verbs",
      {{"auto", std::nullopt}, {"mapped", Path::mapped}, {"fabric", Path::fabric}, {"verbs", Path::verbs}});
}

std::uint32_t parse_count(Text text) {
  std::uint32_t count = 0;
  const auto result = std::from_chars(text.begin(), text.end(), count);
  if (result.ec != std::errc() || result.ptr != text.end()) {
    fail(Errc::invalid_argument, "{} is not a whole number from 0 to {}", cited(text), UINT32_MAX);
  }
  return count;
}

std::uint16_t parse_port(Text text) {
  const std::uint32_t port = parse_count(text);
  if (port == 0 || port > UINT16_MAX) fail(Errc::invalid_argument, "a port is 1 to {}", UINT16_MAX);
  return static_cast<std::uint16_t>(port);
}

std::uint32_t parse_block_size(Text text) {
  const std::uint64_t size = parse_size(text);
  if (size != 512 && size != 4096) fail(Errc::invalid_argument, "a block has 512 or 4096 bytes");
  return static_cast<std::uint32_t>(size);
}

NvmeConfig::Transport parse_nvme_transport(Text text) {
  using enum NvmeConfig::Transport;
  return choose<NvmeConfig::Transport>(text, "auto, tcp or rdma",
                                       {{"auto", best}, {"tcp", tcp}, {"rdma", rdma}});
}

NvmeConfig::Target parse_nvme_target(Text text) {
  using enum NvmeConfig::Target;
  return choose<NvmeConfig::Target>(text, "embedded or nvmet", {{"embedded", embedded}, {"nvmet", nvmet}});
}

std::uint64_t parse_ring_size(Text text) {
  const std::uint64_t size = parse_size(text);
  if (size < ProviderConfig::min_ring_bytes || size > ProviderConfig::max_ring_bytes) {
    fail(Errc::invalid_argument, "a ring has {} to {}", format_size(ProviderConfig::min_ring_bytes),
         format_size(ProviderConfig::max_ring_bytes));
  }
  return round_up(size, 4096);
}

std::optional<bool> parse_single_copy(Text text) {
  return choose<std::optional<bool>>(text, "auto, always or never",
                                     {{"auto", std::nullopt},
                                      {"always", true},
                                      {"true", true},
                                      {"1", true},
                                      {"never", false},
                                      {"false", false},
                                      {"0", false}});
}

bool is_block_kind(Text text) {
  return choose<bool>(text, "memory or block", {{"memory", false}, {"block", true}});
}

template <class T>
T positive(T value) {
  if (value == T{}) fail(Errc::invalid_argument, "it must be more than zero");
  return value;
}

std::string parse_pool_name(Text text) {
  check_pool_name(text);
  return std::string(text);
}

std::vector<std::string> parse_rails(Text text) {
  constexpr std::size_t most = 7;
  std::vector<std::string> rails = words_of(text);
  if (rails.size() > most) fail(Errc::invalid_argument, "name at most {} further addresses", most);
  return rails;
}

std::vector<std::string> parse_list(Text text) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const Text item = text.substr(0, text.find(','));
    if (!trimmed(item).empty()) items.emplace_back(trimmed(item));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return items;
}

/// Only a number says for certain who is calling.
std::vector<std::string> parse_addresses(Text text) {
  std::vector<std::string> addresses = words_of(text);
  for (std::string& address : addresses) {
    const std::string canonical = canonical_address(address);
    if (canonical.empty()) fail(Errc::invalid_argument, "{} is not an IP address", cited(address));
    address = canonical;
  }
  return addresses;
}

std::map<std::string, std::string> parse_devices(Text text) {
  std::map<std::string, std::string> devices;
  for (const Text item : parse_list(text)) {
    const Text device = trimmed(item.substr(std::min(item.find('='), item.size() - 1) + 1));
    if (!device.starts_with('/'))
      fail(Errc::invalid_argument, "{} is not POOL=DEVICE, as in rack1.2=/dev/dax0.0", cited(item));
    if (std::any_of(devices.begin(), devices.end(),
                    [&](const auto& entry) { return entry.second == device; }))
      fail(Errc::invalid_argument, "two pools are given the device {}, and would share its bytes",
           cited(device));
    devices[parse_pool_name(trimmed(item.substr(0, item.find('='))))] = device;
  }
  return devices;
}

using enum ConfigKey::Kind;

constexpr auto keys = std::to_array<ConfigKey>({
    {"", "service", "WEFT_SERVICE", guarded, [](Config& c, Text v) { c.service = v; }, true},
    {"", "ca", "WEFT_CA", guarded_path, [](Config& c, Text v) { c.ca_file = v; }},
    {"", "token_file", nullptr, guarded_path, [](Config& c, Text v) { c.token_file = v; }},
    {"", "transport", "WEFT_TRANSPORT", plain, [](Config& c, Text v) { c.transport = parse_transport(v); }},
    {"", "timeout", "WEFT_TIMEOUT", plain,
     [](Config& c, Text v) { c.timeout = positive(parse_duration(v)); }},
    {"", "log", "WEFT_LOG", plain, [](Config& c, Text v) { c.log_level = parse_log_level(v); }},

    {"fabric", "provider", "WEFT_FABRIC_PROVIDER", guarded, [](Config& c, Text v) { c.fabric.provider = v; }},
    {"fabric", "address", "WEFT_FABRIC_ADDRESS", guarded, [](Config& c, Text v) { c.fabric.address = v; }},
    {"fabric", "rails", "WEFT_FABRIC_RAILS", guarded,
     [](Config& c, Text v) { c.fabric.rails = parse_rails(v); }, true},
    {"fabric", "one_sided", "WEFT_FABRIC_ONE_SIDED", plain,
     [](Config& c, Text v) { c.fabric.one_sided = parse_switch(v); }},
    {"fabric", "one_sided_min", "WEFT_FABRIC_ONE_SIDED_MIN", plain,
     [](Config& c, Text v) { c.fabric.one_sided_min_bytes = parse_size(v); }},
    {"fabric", "strict_registration", "WEFT_FABRIC_STRICT_REGISTRATION", plain,
     [](Config& c, Text v) { c.fabric.strict_registration = parse_switch(v); }},

    {"verbs", "work_request", "WEFT_VERBS_WORK_REQUEST", plain,
     [](Config& c, Text v) { c.verbs.work_request = parse_duration(v); }},
    {"verbs", "message", "WEFT_VERBS_MESSAGE", plain,
     [](Config& c, Text v) { c.verbs.message = parse_duration(v); }},
    {"verbs", "registration", "WEFT_VERBS_REGISTRATION", plain,
     [](Config& c, Text v) { c.verbs.registration = parse_duration(v); }},
    {"verbs", "copy_rate", "WEFT_VERBS_COPY_RATE", plain,
     [](Config& c, Text v) { c.verbs.copy_bytes_per_s = positive(parse_size(v)); }},
    {"verbs", "registration_rate", "WEFT_VERBS_REGISTRATION_RATE", plain,
     [](Config& c, Text v) { c.verbs.registration_bytes_per_s = positive(parse_size(v)); }},
    {"verbs", "extended", "WEFT_VERBS_EXTENDED", plain,
     [](Config& c, Text v) { c.verbs.extended = parse_switch(v); }},

    {"nvme", "transport", "WEFT_NVME_TRANSPORT", plain,
     [](Config& c, Text v) { c.nvme.transport = parse_nvme_transport(v); }},
    {"nvme", "digests", "WEFT_NVME_DIGESTS", plain,
     [](Config& c, Text v) { c.nvme.digests = parse_switch(v); }},
    {"nvme", "target", "WEFT_NVME_TARGET", guarded,
     [](Config& c, Text v) { c.nvme.target = parse_nvme_target(v); }},
    {"nvme", "port", "WEFT_NVME_PORT", guarded, [](Config& c, Text v) { c.nvme.port = parse_port(v); }},

    {"provider", "interface", "FI_WEFT_INTERFACE", guarded,
     [](Config& c, Text v) { c.provider.interface = v; }},
    {"provider", "pool", "FI_WEFT_POOL", plain,
     [](Config& c, Text v) { c.provider.pool = parse_pool_name(v); }},
    {"provider", "ring", "FI_WEFT_RING", plain,
     [](Config& c, Text v) { c.provider.ring_bytes = parse_ring_size(v); }},
    {"provider", "unexpected", "FI_WEFT_UNEXPECTED", plain,
     [](Config& c, Text v) { c.provider.unexpected_bytes = positive(parse_size(v)); }},
    {"provider", "single_copy", "FI_WEFT_SINGLE_COPY", plain,
     [](Config& c, Text v) { c.provider.single_copy = parse_single_copy(v); }},
    {"provider", "stats", "WEFT_STATS", plain, [](Config& c, Text v) { c.provider.stats = parse_switch(v); }},

    {"daemon", "lease_term", nullptr, plain,
     [](Config& c, Text v) { c.daemon.lease_term = positive(parse_duration(v)); }},
    {"daemon", "max_names", nullptr, plain, [](Config& c, Text v) { c.daemon.max_names = parse_count(v); }},
    {"daemon", "quota", nullptr, plain, [](Config& c, Text v) { c.daemon.quota_bytes = parse_size(v); }},
    {"daemon", "policy", nullptr, plain, [](Config& c, Text v) { c.daemon.policy = parse_pool_policy(v); }},
    {"daemon", "sunfish", nullptr, guarded, [](Config& c, Text v) { c.daemon.sunfish = parse_addresses(v); },
     true},
    {"daemon", "subscribers", nullptr, guarded, [](Config& c, Text v) { c.daemon.subscribers = words_of(v); },
     true},
    {"daemon", "database", nullptr, guarded, [](Config& c, Text v) { c.daemon.database = v; }},
    {"daemon", "power_down_after", nullptr, plain,
     [](Config& c, Text v) { c.daemon.power_down_after = positive(parse_duration(v)); }},
    {"daemon", "power_down_foreign", nullptr, guarded,
     [](Config& c, Text v) { c.daemon.power_down_foreign = parse_list(v); }, true},

    {"foreign", "system", "WEFT_FOREIGN_SYSTEM", guarded, [](Config& c, Text v) { c.foreign.system = v; }},
    {"foreign", "dax", "WEFT_FOREIGN_DAX", guarded,
     [](Config& c, Text v) { c.foreign.dax = parse_devices(v); }, true},

    {"infiniband", "name", nullptr, plain, [](Config& c, Text v) { c.infiniband.name = parse_pool_name(v); }},
    {"infiniband", "partitions_file", nullptr, guarded_path,
     [](Config& c, Text v) { c.infiniband.partitions_file = v; }},
    {"infiniband", "opensm_pid_file", nullptr, guarded_path,
     [](Config& c, Text v) { c.infiniband.opensm_pid_file = v; }},
    {"infiniband", "hosts_file", nullptr, guarded_path,
     [](Config& c, Text v) { c.infiniband.hosts_file = v; }},
    {"infiniband", "servers", nullptr, guarded, [](Config& c, Text v) { c.infiniband.servers = words_of(v); },
     true},
    {"infiniband", "adapter", nullptr, guarded, [](Config& c, Text v) { c.infiniband.adapter = v; }},
    {"infiniband", "port", nullptr, plain, [](Config& c, Text v) { c.infiniband.port = parse_count(v); }},
    {"infiniband", "sweep", nullptr, plain,
     [](Config& c, Text v) { c.infiniband.sweep = positive(parse_duration(v)); }},

    {"pool", "name", nullptr, plain, [](Config& c, Text v) { c.pools.back().name = parse_pool_name(v); }},
    {"pool", "kind", nullptr, plain, [](Config& c, Text v) { c.pools.back().block = is_block_kind(v); }},
    {"pool", "block_size", nullptr, plain,
     [](Config& c, Text v) { c.pools.back().block_bytes = parse_block_size(v); }},
    {"pool", "size", nullptr, plain,
     [](Config& c, Text v) { c.pools.back().size_bytes = positive(parse_size(v)); }},
    {"pool", "node", nullptr, plain, [](Config& c, Text v) { c.pools.back().node = parse_count(v); }},
    {"pool", "directory", nullptr, guarded_path, [](Config& c, Text v) { c.pools.back().directory = v; }},
    {"pool", "health_file", nullptr, guarded_path, [](Config& c, Text v) { c.pools.back().health_file = v; }},
    {"pool", "power_command", nullptr, guarded_path,
     [](Config& c, Text v) { c.pools.back().power_command = v; }},
    {"pool", "huge_pages", nullptr, plain,
     [](Config& c, Text v) { c.pools.back().huge_pages = parse_huge_pages(v); }},
    {"pool", "persistent", nullptr, plain,
     [](Config& c, Text v) { c.pools.back().persistent = parse_switch(v); }},
    {"pool", "device", nullptr, guarded_path, [](Config& c, Text v) { c.pools.back().device = v; }},
    {"pool", "cxl", nullptr, guarded, [](Config& c, Text v) { c.pools.back().cxl = v; }},
    {"pool", "overwrite", nullptr, guarded,
     [](Config& c, Text v) { c.pools.back().overwrite = parse_switch(v); }},
    {"pool", "tenant", nullptr, guarded, [](Config& c, Text v) { c.pools.back().tenant = v; }},
    {"pool", "trusted", nullptr, guarded, [](Config& c, Text v) { c.pools.back().trusted = parse_list(v); },
     true},
});

}  // namespace

std::span<const ConfigKey> config_keys() noexcept { return keys; }

PoolPolicy parse_pool_policy(std::string_view text) {
  using enum PoolPolicy;
  return choose<PoolPolicy>(text, "nearest, pack, best_fit or spread",
                            {{"nearest", nearest},
                             {"pack", pack},
                             {"best_fit", best_fit},
                             {"bestfit", best_fit},
                             {"spread", spread}});
}

std::string_view name_of(PoolPolicy policy) noexcept {
  constexpr std::array<Text, 4> names{"nearest", "best_fit", "spread", "pack"};
  return names[static_cast<std::size_t>(policy)];
}

// A pool's name is part of URLs, and of lists with commas.
void check_pool_name(std::string_view name) {
  constexpr Text allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  if (name.empty() || name.size() > 64 || name.find_first_of("-_.") == 0 ||
      name.find_first_not_of(allowed) != Text::npos) {
    fail(Errc::invalid_argument,
         "{} cannot name a pool; use 1 to 64 letters, digits, `-`, `_` and `.`, starting with a letter or a "
         "digit",
         cited(name));
  }
}

void set_token(Config& config, std::string_view text) {
  text = trimmed(text);
  // It goes into an HTTP header.
  if (std::any_of(text.begin(), text.end(), [](char letter) { return letter <= ' ' || letter > '~'; })) {
    fail(Errc::invalid_argument, "a token is one word of printable ASCII, and this one is not");
  }
  config.token = text;
}

}  // namespace weft::base
