#include "transports/verbs/port.hpp"

#include <filesystem>
#include <fstream>
#include <optional>

#include "base/error.hpp"
#include "transports/tether/socket.hpp"
#include "transports/verbs/library.hpp"
#include "transports/verbs/partition.hpp"

namespace weft::verbs {
namespace {

namespace fs = std::filesystem;

const char* const devices = "/sys/class/infiniband";

std::string name_of(const std::string& device, const std::string& number) {
  return fmt::format("port {} of {}", number, device);
}

// The file reads like "4: ACTIVE".
bool is_active(const fs::path& port) {
  unsigned state = 0;
  std::ifstream(port / "state") >> state;
  return state == IBV_PORT_ACTIVE;
}

std::optional<Port> active_port_at(const EventChannel& channel, const tether::Interface& interface) {
  const Id id = open_id(channel);
  if (!bind_to(*id, interface) || id->verbs == nullptr) return std::nullopt;
  const std::string device = id->verbs->device->name;
  const std::string number = std::to_string(id->port_num);
  if (!is_active(fs::path(devices) / device / "ports" / number)) return std::nullopt;
  return Port{interface, id->verbs->device, id->port_num, name_of(device, number)};
}

// A RoCE port that is down has no address any more, so it cannot be found by one.
std::string ports_that_are_down() {
  std::string names;
  std::error_code ignored;
  for (const fs::path& device : fs::directory_iterator(devices, ignored)) {
    for (const fs::path& port : fs::directory_iterator(device / "ports", ignored)) {
      if (!is_active(port))
        names += (names.empty() ? "" : ", ") + name_of(device.filename(), port.filename());
    }
  }
  return names;
}

}  // namespace

bool bind_to(rdma_cm_id& id, const tether::Interface& interface) {
  const tether::Address address(tether::ip_rail(interface.address, 0));
  return Library::get().rdma_bind_addr(&id, const_cast<sockaddr*>(address.raw())) == 0;
}

bool has_adapters() {
  std::error_code ignored;
  return fs::directory_iterator(devices, ignored) != fs::directory_iterator();
}

std::optional<std::uint16_t> index_of(std::uint16_t partition, const ibv_device& adapter, unsigned port) {
  return partition_index(fs::path(devices) / adapter.name / "ports" / std::to_string(port), partition);
}

Port find_port(const std::string& address, std::uint16_t partition) {
  if (!has_adapters()) base::fail(Errc::no_path, "the host has no RDMA adapter");
  const EventChannel channel = open_event_channel();
  const tether::Interface given = tether::interface_at(address);
  std::string foreign;
  for (const tether::Interface& interface : given.loopback ? tether::interfaces() : std::vector{given}) {
    std::optional<Port> port = interface.loopback ? std::nullopt : active_port_at(channel, interface);
    if (!port) continue;
    // iWARP connects its queue pairs in another way, and reads only into memory that the peer may write.
    if (port->adapter->transport_type != IBV_TRANSPORT_IB) {
      foreign = port->name;
      continue;
    }
    port->partition_index = index_of(partition, *port->adapter, port->number);
    if (port->partition_index) port->partition = partition;
    return std::move(*port);
  }
  if (!foreign.empty()) {
    base::fail(Errc::no_path,
               "{} is neither InfiniBand nor RoCE; switch it to RoCE, or reach memory through it with "
               "FI_PROVIDER=verbs",
               foreign);
  }
  const std::string lack = given.loopback ? "no active RDMA port has an IP address"
                                          : fmt::format("no active RDMA port has the address {}", address);
  if (const std::string down = ports_that_are_down(); !down.empty())
    base::fail(Errc::no_path, "{}, and {} is down; check its cable, `ip link` and the subnet manager", lack,
               down);
  base::fail(Errc::no_path, "{}; see `rdma link` and `ibv_devices`, which needs ibverbs-providers", lack);
}

}  // namespace weft::verbs
