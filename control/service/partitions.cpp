#include "control/service/partitions.hpp"

#include "base/error.hpp"
#include "control/agents/infiniband/tree.hpp"
#include "control/redfish/countdown.hpp"
#include "control/service/foreign/lenient.hpp"

namespace weft::control {
namespace {

using Kind = Store::Kind;

/// The next is the default partition's.
constexpr std::uint16_t highest_key = 0x7ffe;
constexpr const char* last_key_setting = "last_partition_key";

/// Empty unless it is one of weft's InfiniBand agents.
std::string subnet_of(const Source& source) {
  if (source.foreign() || !source.uploaded()) return {};
  const auto root = source.resources.find(*source.roots.begin());
  return root != source.resources.end() && lenient::at(root->second, "/FabricType") == "InfiniBand"
             ? root->first
             : "";
}

}  // namespace

void Partitions::load(Store& store) {
  for (const auto& [tenant, document] : store.load(Kind::partition))
    keys_[tenant] = parse_object(document).at("Key");
  if (const auto settings = store.load(Kind::setting); settings.contains(last_key_setting))
    last_key_ = static_cast<std::uint16_t>(std::stoul(settings.at(last_key_setting)));
}

std::optional<std::uint16_t> Partitions::key_of(const std::string& tenant) const {
  const auto found = keys_.find(tenant);
  return found == keys_.end() ? std::nullopt : std::optional(found->second);
}

void Partitions::forget(const std::string& tenant) {
  if (keys_.erase(tenant) != 0) shop_.journal.erase(Kind::partition, tenant);
}

/// Keys go round, so that one which a port has missed losing is not soon another tenant's.
std::uint16_t Partitions::give_key(const std::string& tenant) {
  static_assert(Tenants::max_tenants < highest_key);
  if (keys_.contains(tenant)) return keys_.at(tenant);
  do {
    last_key_ = last_key_ % highest_key + 1;
  } while (
      std::any_of(keys_.begin(), keys_.end(), [&](const auto& entry) { return entry.second == last_key_; }));
  shop_.journal.put(Kind::partition, tenant, to_text({{"Key", last_key_}}));
  shop_.journal.put(Kind::setting, last_key_setting, std::to_string(last_key_));
  return keys_[tenant] = last_key_;
}

/// Only of the hosts that the subnet has, which bounds its size whatever names jobs give.
Json Partitions::wanted(const Source& agent, const std::string& fabric) {
  const auto on_subnet = [&](const std::set<std::string>& names) {
    std::set<std::string> hosts;
    for (const std::string& name : names) {
      std::string host = infiniband::host_key(name);
      if (agent.resources.contains(infiniband::system_path(uri::last_segment(fabric), host)))
        hosts.insert(std::move(host));
    }
    return hosts;
  };
  std::map<std::uint16_t, std::set<std::string>> clients;
  for (const auto& [id, system] : blocks_.assemblies()) {
    std::set<std::string> hosts = system.job.hosts;
    if (const std::string path = blocks_.host(system.host); !path.empty()) {
      const std::string name = lenient::text(lenient::at(shop_.atlas.read(path), "/HostName"));
      hosts.insert(name.empty() ? uri::last_segment(path) : name);
    }
    hosts = on_subnet(hosts);
    if (!hosts.empty()) clients[give_key(system.tenant)].merge(hosts);
  }
  std::set<std::string> servers;
  for (const auto& [name, pool] : shop_.estate.ledger().pools()) {
    if (!pool.foreign) servers.insert(pool.host_name);
  }
  Json partitions = Json::array();
  for (const auto& [tenant, key] : keys_) partitions.push_back({{"Key", key}, {"Clients", clients[key]}});
  return {{"Servers", on_subnet(servers)}, {"Partitions", std::move(partitions)}};
}

void Partitions::settle(const Loop::Task& done) {
  std::erase_if(subnets_, [&](const auto& entry) {
    return !entry.second.telling && !shop_.atlas.sources().contains(entry.first);
  });
  const Countdown countdown(done);
  for (const auto& [id, source] : shop_.atlas.sources()) {
    const std::string fabric = subnet_of(source);
    if (fabric.empty()) continue;
    Subnet& subnet = subnets_[id];
    subnet.fabric = fabric;
    // While it fails, no manifest waits for it.
    if (!subnet.failing) subnet.waiters.push_back(countdown.hold());
    if (!subnet.telling) tell(id);
  }
  countdown.await();
}

/// The whole state goes each time, so nothing has to be made up for after either side has been away.
void Partitions::tell(const std::string& id) {
  Subnet& subnet = subnets_.at(id);
  const std::vector<Loop::Task> waiters = std::exchange(subnet.waiters, {});
  const auto release = [waiters] {
    for (const Loop::Task& waiter : waiters) waiter();
  };
  const auto source = shop_.atlas.sources().find(id);
  if (source == shop_.atlas.sources().end() || !source->second.agent->up()) return shop_.loop.post(release);
  Json state = wanted(source->second, subnet.fabric);
  state["Generation"] = source->second.agent->generation();
  const std::string text = to_text(state);
  try {
    if (text == subnet.told) return shop_.loop.post(release);
    shop_.journal.commit();
  } catch (const Error&) {
    // The service logs why, and its next tick comes here again.
    return shop_.loop.post(release);
  }

  subnet.telling = true;
  subnet.told.clear();
  const Call call{"POST", uri::action(subnet.fabric, "SetPartitions"), text, longest_partition_change};
  source->second.agent->order(call, [=, this](const Answer& answer) {
    Subnet& same = subnets_.at(id);
    same.telling = false;
    if (answer.ok()) same.told = text;
    if (!std::exchange(same.failing, !answer.ok()) && !answer.ok())
      base::log(base::LogLevel::warning, "{}", error_of(answer, "the agent of " + same.fabric).what());
    if (!same.waiters.empty()) tell(id);
    release();
  });
}

}  // namespace weft::control
