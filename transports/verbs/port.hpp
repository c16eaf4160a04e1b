// Finding the RDMA port behind an IP address.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "transports/tether/ports.hpp"

struct ibv_device;
struct rdma_cm_id;

namespace weft::verbs {

/// Stands for this path where a tether names a provider. libfabric has one that is called "verbs".
inline constexpr std::string_view provider = "weft-verbs";

struct Port {
  tether::Interface interface;
  ibv_device* adapter;
  unsigned number;
  std::string name;             ///< "port 1 of mlx5_0"
  std::uint16_t partition = 0;  ///< the key that its connections are to have; zero for that of the interface
  std::optional<std::uint16_t> partition_index{};  ///< where its table has that key
};

/// At a free port number. False if it fails, with errno set.
bool bind_to(rdma_cm_id& id, const tether::Interface& interface);

/// Whether the kernel has any RDMA device. It loads no library.
bool has_adapters();

/// The active InfiniBand or RoCE port that has this address of the host. No adapter has a loopback address,
/// so for one of those any such port will do. Throws Errc::no_path, naming the ports that are down, or if it
/// is not in the partition.
Port find_port(const std::string& address, std::uint16_t partition = 0);

/// As `partition_index`, for a port of an adapter.
std::optional<std::uint16_t> index_of(std::uint16_t partition, const ibv_device& adapter, unsigned port);

}  // namespace weft::verbs
