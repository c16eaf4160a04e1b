// How a host's CXL devices, DAX devices and far nodes look in Redfish.
#pragma once

#include "control/agents/hardware.hpp"
#include "control/agents/pool_tree.hpp"

namespace weft::control {

/// Each is a Memory of the chassis. A CXL device is also a PCIeDevice with one CXLLogicalDevice, as in the
/// DMTF's mock-up of a type 3 module. This is a view, and its arguments must outlive it.
class HardwareTree {
 public:
  HardwareTree(const Hardware& hardware, const std::string& chassis,
               const std::map<std::string, Offer>& pools) noexcept
      : hardware_(hardware), chassis_(chassis), pools_(pools) {}

  /// Null if there is nothing at the path.
  Json get(const std::string& path) const;

  void link_chassis(Json& chassis) const;
  void link_domain(const Offer& pool, Json& domain) const;

 private:
  std::string memory(const std::string& name) const { return chassis_ + "/Memory/" + name; }
  std::string pcie(const std::string& name) const { return chassis_ + "/PCIeDevices/" + name; }
  std::string logical(const std::string& name) const { return pcie(name) + "/CXLLogicalDevices/1"; }

  Json show(const CxlDevice& device) const;
  Json show(const DaxDevice& device) const;
  Json show(const FarNode& node) const;
  Json show_pcie(const CxlDevice& device, const std::string& path) const;
  std::vector<std::string> cxl_behind(const Offer& pool) const;

  const Hardware& hardware_;
  const std::string& chassis_;
  const std::map<std::string, Offer>& pools_;
};

}  // namespace weft::control
