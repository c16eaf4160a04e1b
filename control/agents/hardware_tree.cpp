#include "control/agents/hardware_tree.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "control/redfish/resources.hpp"

namespace weft::control {
namespace {

std::string name_of(const FarNode& node) { return fmt::format("node{}", node.index); }
std::string serial_of(const CxlDevice& device) { return fmt::format("{:#x}", device.serial); }

Json status(bool enabled) { return {{"State", enabled ? "Enabled" : "Disabled"}, {"Health", "OK"}}; }

Json memory_resource(const std::string& path, std::string_view name, std::uint64_t persistent_bytes,
                     std::uint64_t volatile_bytes, bool enabled) {
  Json body = resource(path, "Memory.v1_23_0", name);
  body["CapacityMiB"] = (persistent_bytes + volatile_bytes) / 1_MiB;
  body["NonVolatileSizeMiB"] = persistent_bytes / 1_MiB;
  body["VolatileSizeMiB"] = volatile_bytes / 1_MiB;
  Json& modes = body["OperatingMemoryModes"] = Json::array();
  if (persistent_bytes != 0) modes.push_back("PMEM");
  if (volatile_bytes != 0) modes.push_back("Volatile");
  body["Status"] = status(enabled);
  return body;
}

}  // namespace

Json HardwareTree::get(const std::string& path) const {
  std::vector<std::string> memories;
  std::vector<std::string> devices;
  for (const CxlDevice& device : hardware_.cxl) {
    if (path == memories.emplace_back(memory(device.name))) return show(device);
    if (Json body = show_pcie(device, path); !body.is_null()) return body;
    devices.push_back(pcie(device.name));
  }
  for (const DaxDevice& device : hardware_.dax) {
    if (path == memories.emplace_back(memory(device.name))) return show(device);
  }
  for (const FarNode& node : hardware_.nodes) {
    if (path == memories.emplace_back(memory(name_of(node)))) return show(node);
  }
  if (path == chassis_ + "/Memory" && !memories.empty())
    return collection(path, "MemoryCollection", memories);
  if (path == chassis_ + "/PCIeDevices" && !devices.empty())
    return collection(path, "PCIeDeviceCollection", devices);
  return {};
}

void HardwareTree::link_chassis(Json& chassis) const {
  for (const char* name : {"Memory", "PCIeDevices"}) {
    if (const std::string path = chassis_ + "/" + name; !get(path).is_null()) chassis[name] = link_to(path);
  }
}

void HardwareTree::link_domain(const Offer& pool, Json& domain) const {
  Json set = Json::array();
  if (const DaxDevice* dax = hardware_.dax_at(pool.device)) set.push_back(link_to(memory(dax->name)));
  for (const FarNode& node : hardware_.nodes) {
    if (pool.node == node.index) set.push_back(link_to(memory(name_of(node))));
  }
  if (!set.empty()) domain["InterleavableMemorySets"].push_back({{"MemorySet", std::move(set)}});
  for (const std::string& name : cxl_behind(pool))
    domain["Links"]["CXLLogicalDevices"].push_back(link_to(logical(name)));
}

std::vector<std::string> HardwareTree::cxl_behind(const Offer& pool) const {
  std::vector<std::string> names;
  const DaxDevice* const opened = hardware_.dax_at(pool.device);
  for (const DaxDevice& dax : hardware_.dax) {
    if (&dax == opened || (dax.system_ram && pool.node && dax.node == pool.node))
      names.insert(names.end(), dax.cxl.begin(), dax.cxl.end());
  }
  return names;
}

Json HardwareTree::show(const CxlDevice& device) const {
  Json body = memory_resource(memory(device.name), "CXL memory", device.persistent_bytes,
                              device.volatile_bytes, device.enabled);
  body["SerialNumber"] = serial_of(device);
  body["FirmwareRevision"] = device.firmware;
  return body;
}

Json HardwareTree::show(const DaxDevice& device) const {
  const std::uint64_t persistent_bytes = device.persistent ? device.size_bytes : 0;
  Json body = memory_resource(memory(device.name), "DAX device", persistent_bytes,
                              device.size_bytes - persistent_bytes, device.enabled);
  Json oem = {{"Device", device.path()},
              {"Mode", device.system_ram ? "system-ram" : "devdax"},
              {"AlignmentBytes", device.alignment}};
  if (device.node) oem["Node"] = *device.node;
  body["Oem"] = weft_oem("Memory", std::move(oem));
  for (const std::string& name : device.cxl)
    body["Links"]["MemoryMediaSources"].push_back(link_to(memory(name)));
  return body;
}

Json HardwareTree::show(const FarNode& node) const {
  Json body = memory_resource(memory(name_of(node)), "NUMA node without CPUs", 0, node.size_bytes, true);
  body["Oem"] = weft_oem("Memory", {{"Node", node.index}, {"NonVolatileMedia", node.persistent}});
  return body;
}

Json HardwareTree::show_pcie(const CxlDevice& device, const std::string& path) const {
  const std::string logicals = pcie(device.name) + "/CXLLogicalDevices";
  if (path == logicals) return collection(path, "CXLLogicalDeviceCollection", {logical(device.name)});
  Json body;
  if (path == pcie(device.name)) {
    body = resource(path, "PCIeDevice.v1_21_0", "CXL device");
    body["SerialNumber"] = serial_of(device);
    body["FirmwareVersion"] = device.firmware;
    body["CXLDevice"]["DeviceType"] = "Type3";
    body["CXLLogicalDevices"] = link_to(logicals);
    body["Links"]["Chassis"].push_back(link_to(chassis_));
  } else if (path == logical(device.name)) {
    body = resource(path, "CXLLogicalDevice.v1_3_0", "CXL logical device");
    body["SemanticsSupported"] = Json::array({"CXLio", "CXLmem"});
    body["MemorySizeMiB"] = (device.persistent_bytes + device.volatile_bytes) / 1_MiB;
    for (const auto& [name, pool] : pools_) {
      const std::vector<std::string> behind = cxl_behind(pool);
      if (std::find(behind.begin(), behind.end(), device.name) == behind.end()) continue;
      body["Links"]["MemoryDomains"].push_back(link_to(chassis_ + "/MemoryDomains/" + name));
    }
  } else {
    return {};
  }
  body["Status"] = status(device.enabled);
  return body;
}

}  // namespace weft::control
