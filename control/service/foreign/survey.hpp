// What can be leased or attached in other vendors' trees. No I/O.
#pragma once

#include "base/descriptor.hpp"
#include "control/service/agents/atlas.hpp"

namespace weft::control {

/// A MemoryDomain, or an NVMe subsystem.
struct Offering {
  std::string domain{};
  std::string endpoint{};  ///< its target
  bool block = false;
  bool degraded = false;
  std::uint64_t size_bytes = 0;
  std::uint64_t taken_bytes = 0;
  /// The initiator of each host, by each of the host's names in lower case.
  std::map<std::string, std::string> initiators{};

  // Of memory.
  std::uint64_t granule_bytes = 0;
  std::uint64_t min_bytes = 0;
  std::string logical_device{};
  std::string serial{};
  /// The offsets and sizes of its chunks, in bytes. Those without an offset are taken to fill it from the
  /// start.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> occupied{};

  // Of a subsystem.
  std::string nqn{};
  std::vector<base::Rail> rails{};

  std::string fabric() const { return uri::parent(uri::parent(endpoint)); }
  std::string chunks() const { return uri::child(domain, block ? "Volumes" : "MemoryChunks"); }
};

std::vector<Offering> find_offerings(const Atlas& atlas);

/// A PCIe device or a processor behind a target endpoint, which is no pool's.
struct Device {
  std::string resource;
  std::string endpoint;
  bool processor;
};

std::vector<Device> find_devices(const Atlas& atlas);

/// The initiator endpoint of each ComputerSystem on a fabric. An adapter may stand in a system's chassis, and
/// then counts only if no other system does.
std::map<std::string, std::string> initiators_of_systems(const Atlas& atlas, const std::string& fabric);

}  // namespace weft::control
