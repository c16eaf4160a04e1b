#include "control/agents/infiniband/subnet.hpp"

#include <infiniband/mad.h>
#include <infiniband/umad.h>

#include <charconv>
#include <deque>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/http.hpp"
#include "control/redfish/names.hpp"

namespace weft::control::infiniband {
namespace {

constexpr std::size_t max_hosts_file_bytes = 16U << 20;
constexpr unsigned keys_in_block = IB_SMP_DATA_SIZE / 2;

/// The data of a management datagram.
struct Attribute {
  unsigned operator[](MAD_FIELDS field) { return mad_get_field(bytes.data(), 0, field); }
  Guid guid(MAD_FIELDS field) { return mad_get_field64(bytes.data(), 0, field); }
  LinkState state() { return static_cast<LinkState>(std::clamp((*this)[IB_PORT_STATE_F], 1U, 4U)); }
  std::string text() const {
    return base::printable(std::string(bytes.begin(), std::find(bytes.begin(), bytes.end(), 0)));
  }

  std::array<std::uint8_t, IB_SMP_DATA_SIZE> bytes{};
};

/// This host's way to ask the subnet's nodes.
class Source {
 public:
  explicit Source(const base::InfinibandConfig& config) {
    std::string adapter = config.adapter;
    port_.reset(mad_rpc_open_port(adapter.empty() ? nullptr : adapter.data(), static_cast<int>(config.port),
                                  classes_.data(), static_cast<int>(classes_.size())));
    if (port_) return;
    base::fail(Errc::no_path,
               "cannot reach the InfiniBand subnet; run as root with the module ib_umad, and see `ibstat` "
               "and `adapter` under [infiniband]");
  }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  /// The kernel would do this by itself, but ibsim does not.
  ~Source() {
    for (const int kind : classes_)
      umad_unregister(mad_rpc_portid(port_.get()), mad_rpc_class_agent(port_.get(), kind));
  }

  /// None if the node does not answer.
  std::optional<Attribute> ask(ib_portid_t node, unsigned attribute, unsigned modifier = 0) const {
    Attribute answer;
    if (smp_query_via(answer.bytes.data(), &node, attribute, modifier, 0, port_.get()) == nullptr)
      return std::nullopt;
    return answer;
  }

 private:
  std::array<int, 2> classes_{IB_SMI_CLASS, IB_SMI_DIRECT_CLASS};
  detail::Handle<ibmad_port, mad_rpc_close_port> port_;
};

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

/// Follows every link by directed routes, which work before there are LIDs. libibnetdisc does that too, but
/// leaks memory for each port of a switch at each sweep.
class Walk {
 public:
  Walk(const base::InfinibandConfig& config, Subnet& subnet) : source_(config), subnet_(subnet) {}

  void run() {
    for (steps_.emplace_back(); !steps_.empty(); steps_.pop_front()) visit(steps_.front());
  }

 private:
  static constexpr unsigned physically_up = 5;

  struct Step {
    ib_portid_t route{};
    SwitchPort* from = nullptr;
  };

  void visit(const Step& step) {
    std::optional<Attribute> node = source_.ask(step.route, IB_ATTR_NODE_INFO);
    if (!node) return;
    const bool is_switch = (*node)[IB_NODE_TYPE_F] == IB_NODE_SWITCH;
    const Guid guid = node->guid(is_switch ? IB_NODE_GUID_F : IB_NODE_PORT_GUID_F);
    const unsigned entrance = (*node)[IB_NODE_LOCAL_PORT_F];
    if (step.from != nullptr) *step.from = {step.from->state, guid, entrance};
    if (!seen_.insert(guid).second) return;

    const std::string description = source_.ask(step.route, IB_ATTR_NODE_DESC).value_or(Attribute()).text();
    std::optional<Attribute> own = source_.ask(step.route, IB_ATTR_PORT_INFO, is_switch ? 0 : entrance);
    if (!own) return;
    const unsigned lid = (*own)[IB_PORT_LID_F];
    if (is_switch)
      return visit_ports(step, subnet_.switches[guid] = {description, lid}, (*node)[IB_NODE_NPORTS_F]);
    subnet_.endpoints[guid] = {description,
                               host_in(description),
                               lid,
                               own->state(),
                               (*node)[IB_NODE_PARTITION_CAP_F],
                               lid != 0 && lid == (*own)[IB_PORT_SMLID_F]};
    if (step.route.drpath.cnt == 0) go_on(step, entrance, nullptr);
  }

  void visit_ports(const Step& step, Switch& found, unsigned count) {
    for (unsigned number = 1; number <= count; ++number) {
      Attribute port = source_.ask(step.route, IB_ATTR_PORT_INFO, number).value_or(Attribute());
      found.ports[number].state = port.state();
      if (port[IB_PORT_PHYS_STATE_F] == physically_up) go_on(step, number, &found.ports[number]);
    }
  }

  void go_on(const Step& step, unsigned port, SwitchPort* from) {
    ib_portid_t route = step.route;
    if (++route.drpath.cnt == IB_SUBNET_PATH_HOPS_MAX) return;
    route.drpath.p[route.drpath.cnt] = static_cast<std::uint8_t>(port);
    steps_.push_back({route, from});
  }

  const Source source_;
  Subnet& subnet_;
  std::deque<Step> steps_;
  std::set<Guid> seen_;
};

}  // namespace

std::string host_key(std::string_view name) {
  std::string key = lower_case(name.substr(0, name.find('.')));
  return is_identifier(key) ? key : "";
}

Subnet discover(const base::InfinibandConfig& config, Subnet known) {
  for (auto& [guid, gone] : known.switches) {
    gone.present = false;
    for (auto& [number, port] : gone.ports) port = {};
  }
  for (auto& [guid, gone] : known.endpoints) gone.state = LinkState::down;
  Walk(config, known).run();
  if (config.hosts_file.empty()) return known;
  for (auto& [guid, endpoint] : known.endpoints) endpoint.host.clear();
  for (const auto& [guid, host] : read_hosts(config.hosts_file)) known.endpoints[guid].host = host;
  return known;
}

std::map<Guid, std::set<std::uint16_t>> read_keys(const base::InfinibandConfig& config,
                                                  const std::map<Guid, Endpoint>& ports) {
  const Source source(config);
  std::map<Guid, std::set<std::uint16_t>> tables;
  for (const auto& [guid, endpoint] : ports) {
    std::set<std::uint16_t> keys;
    unsigned slot = 0;
    for (std::optional<Attribute> block; slot < endpoint.key_slots; ++slot) {
      const std::size_t place = std::size_t{2} * (slot % keys_in_block);
      if (place == 0)
        block = source.ask({.lid = static_cast<int>(endpoint.lid)}, IB_ATTR_PKEY_TBL, slot / keys_in_block);
      if (!block) break;
      const auto key = static_cast<std::uint16_t>(block->bytes.at(place) << 8 | block->bytes.at(place + 1));
      if ((key & 0x7fff) != 0) keys.insert(key);
    }
    if (slot == endpoint.key_slots) tables.emplace(guid, std::move(keys));
  }
  return tables;
}

}  // namespace weft::control::infiniband
