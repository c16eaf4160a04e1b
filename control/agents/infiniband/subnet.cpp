#include "control/agents/infiniband/subnet.hpp"

#include <infiniband/ibnetdisc.h>
#include <infiniband/umad.h>

#include <charconv>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/http.hpp"
#include "control/redfish/names.hpp"

namespace weft::control::infiniband {
namespace {

constexpr std::size_t max_hosts_file_bytes = 16U << 20;
constexpr unsigned keys_in_block = IB_SMP_DATA_SIZE / 2;

char* name_or_null(std::string& adapter) { return adapter.empty() ? nullptr : adapter.data(); }

[[noreturn]] void fail_to_reach() {
  base::fail(Errc::no_path,
             "cannot reach the InfiniBand subnet; run as root with the module ib_umad, and see `ibstat` and "
             "`adapter` "
             "under [infiniband]");
}

/// Throws if the port cannot be opened. The libraries leave it to the kernel to end their registrations when
/// they close it, which ibsim does for only one, and it has room for few.
void prepare_port(const base::InfinibandConfig& config) {
  std::string adapter = config.adapter;
  const int port = umad_open_port(name_or_null(adapter), static_cast<int>(config.port));
  if (port < 0) fail_to_reach();
  for (int registration = 0; registration < UMAD_CA_MAX_AGENTS; ++registration)
    umad_unregister(port, registration);
  umad_close_port(port);
}

LinkState state_of(ibnd_port_t& port) {
  return static_cast<LinkState>(std::clamp(mad_get_field(port.info, 0, IB_PORT_STATE_F), 1U, 4U));
}

/// rdma-ndd makes it "HOST ADAPTER". A maker's own has more words, and is the same on many hosts.
std::string host_in(const std::string& description) {
  const std::vector<std::string> words = base::words_of(description);
  return words.empty() || words.size() > 2 ? "" : host_key(words.front());
}

/// Lines of a port's GUID and its host.
std::map<Guid, std::string> read_hosts(const std::string& file) {
  std::map<Guid, std::string> hosts;
  std::istringstream lines(base::read_text_file(file, max_hosts_file_bytes));
  unsigned number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::vector<std::string> words = base::words_of(base::trimmed(line.substr(0, line.find('#'))));
    if (words.empty()) continue;
    const std::string digits = words[0].substr(lower_case(words[0]).starts_with("0x") ? 2 : 0);
    Guid guid = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), guid, 16);
    if (error != std::errc() || *end != '\0' || words.size() != 2 || host_key(words[1]).empty() ||
        !hosts.emplace(guid, host_key(words[1])).second) {
      base::fail(Errc::bad_configuration,
                 "{}:{}: write each port's GUID once, and then its host, as in 0x2c90300f1a2b1 node7", file,
                 number);
    }
  }
  return hosts;
}

Switch switch_of(ibnd_node_t& node) {
  Switch found{base::printable(node.nodedesc), node.smalid};
  for (int number = 1; number <= node.numports; ++number) {
    SwitchPort& port = found.ports[number];
    if (node.ports[number] == nullptr) continue;
    port.state = state_of(*node.ports[number]);
    if (const ibnd_port_t* const peer = node.ports[number]->remoteport) {
      port.peer = peer->node->type == IB_NODE_SWITCH ? peer->node->guid : peer->guid;
      port.peer_port = peer->portnum;
    }
  }
  return found;
}

Endpoint endpoint_of(ibnd_port_t& port) {
  const std::string description = base::printable(port.node->nodedesc);
  return {description,
          host_in(description),
          port.base_lid,
          state_of(port),
          mad_get_field(port.node->info, 0, IB_NODE_PARTITION_CAP_F),
          port.base_lid != 0 && port.base_lid == mad_get_field(port.info, 0, IB_PORT_SMLID_F)};
}

}  // namespace

std::string host_key(std::string_view name) {
  std::string key = lower_case(name.substr(0, name.find('.')));
  return is_identifier(key) ? key : "";
}

Subnet discover(const base::InfinibandConfig& config, Subnet known) {
  prepare_port(config);
  std::string adapter = config.adapter;
  ibnd_config_t settings{};
  const detail::Handle<ibnd_fabric_t, ibnd_destroy_fabric> fabric(
      ibnd_discover_fabric(name_or_null(adapter), static_cast<int>(config.port), nullptr, &settings));
  if (!fabric) fail_to_reach();

  for (auto& [guid, gone] : known.switches) {
    gone.present = false;
    for (auto& [number, port] : gone.ports) port = {};
  }
  for (auto& [guid, gone] : known.endpoints) gone.state = LinkState::down;
  for (ibnd_node_t* node = fabric->nodes; node != nullptr; node = node->next) {
    if (node->type == IB_NODE_SWITCH) known.switches[node->guid] = switch_of(*node);
    for (int number = 1; node->type == IB_NODE_CA && number <= node->numports; ++number) {
      if (node->ports[number] != nullptr)
        known.endpoints[node->ports[number]->guid] = endpoint_of(*node->ports[number]);
    }
  }
  if (config.hosts_file.empty()) return known;
  for (auto& [guid, endpoint] : known.endpoints) endpoint.host.clear();
  for (const auto& [guid, host] : read_hosts(config.hosts_file)) known.endpoints[guid].host = host;
  return known;
}

std::map<Guid, std::set<std::uint16_t>> read_keys(const base::InfinibandConfig& config,
                                                  const std::map<Guid, Endpoint>& ports) {
  prepare_port(config);
  std::string adapter = config.adapter;
  std::array<int, 2> classes{IB_SMI_CLASS, IB_SMI_DIRECT_CLASS};
  const detail::Handle<ibmad_port, mad_rpc_close_port> source(mad_rpc_open_port(
      name_or_null(adapter), static_cast<int>(config.port), classes.data(), classes.size()));
  if (!source) fail_to_reach();

  std::map<Guid, std::set<std::uint16_t>> tables;
  for (const auto& [guid, endpoint] : ports) {
    ib_portid_t address{.lid = static_cast<int>(endpoint.lid)};
    std::set<std::uint16_t> keys;
    unsigned slot = 0;
    for (std::array<std::uint8_t, IB_SMP_DATA_SIZE> block{}; slot < endpoint.key_slots; ++slot) {
      const std::size_t place = std::size_t{2} * (slot % keys_in_block);
      if (place == 0 && smp_query_via(block.data(), &address, IB_ATTR_PKEY_TBL, slot / keys_in_block, 0,
                                      source.get()) == nullptr)
        break;
      if (const auto key = static_cast<std::uint16_t>(block.at(place) << 8 | block.at(place + 1));
          (key & 0x7fff) != 0)
        keys.insert(key);
    }
    if (slot == endpoint.key_slots) tables.emplace(guid, std::move(keys));
  }
  return tables;
}

}  // namespace weft::control::infiniband
