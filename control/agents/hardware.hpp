// A host's memory beyond its ordinary DRAM, as libcxl, libdaxctl and the kernel show it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/config.hpp"

namespace weft::control {

struct CxlDevice {
  std::string name;  ///< such as mem0, which can change between boots
  std::uint64_t serial = 0;
  std::string firmware{};
  std::uint64_t persistent_bytes = 0;
  std::uint64_t volatile_bytes = 0;
  bool enabled = false;
};

struct DaxDevice {
  std::string name;  ///< such as dax0.0
  std::uint64_t size_bytes = 0;
  std::uint64_t alignment = 0;
  std::uint64_t address = 0;  ///< physical; only root can tell
  bool persistent = false;
  bool enabled = false;
  bool system_ram = false;  ///< it has become part of `node`, and cannot be opened
  std::optional<unsigned> node{};
  std::vector<std::string> cxl{};  ///< the devices behind that address

  std::string path() const { return "/dev/" + name; }
};

/// A NUMA node with memory and no CPU.
struct FarNode {
  unsigned index = 0;
  std::uint64_t size_bytes = 0;
  bool persistent = false;
};

struct Hardware {
  std::vector<CxlDevice> cxl{};
  std::vector<DaxDevice> dax{};
  std::vector<FarNode> nodes{};

  /// Null if the path leads to anything else.
  const DaxDevice* dax_at(const std::string& path) const;
};

/// Changes nothing.
Hardware find_hardware();

/// Gives each pool that lists a CXL device its `device`, bringing that online if need be, and checks each
/// device against its pool. Returns the hardware as it is then. Throws weft::Error.
Hardware prepare_devices(std::vector<base::PoolConfig>& pools);

}  // namespace weft::control
