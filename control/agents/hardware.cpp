#include "control/agents/hardware.hpp"

#include <daxctl/libdaxctl.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/topology.hpp"
#include "control/agents/cxl.hpp"

namespace weft::control {
namespace {

DaxDevice describe(daxctl_region* region, daxctl_dev* device) {
  DaxDevice dax{
      .name = daxctl_dev_get_devname(device),
      .size_bytes = daxctl_dev_get_size(device),
      .alignment = daxctl_dev_get_align(device),
      .address = daxctl_dev_get_resource(device),
      // Only persistent memory hangs from an NVDIMM bus, be it on CXL or not.
      .persistent = std::string_view(daxctl_region_get_path(region)).find("/ndbus") != std::string_view::npos,
      .enabled = daxctl_dev_is_enabled(device) != 0,
      .system_ram = daxctl_dev_get_memory(device) != nullptr};
  if (const int node = daxctl_dev_get_target_node(device); node >= 0) dax.node = node;
  return dax;
}

std::vector<DaxDevice> find_dax() {
  daxctl_ctx* raw = nullptr;
  if (const int result = daxctl_new(&raw)) base::fail_system("start libdaxctl", -result);
  const detail::Handle<daxctl_ctx, daxctl_unref> context(raw);
  std::vector<DaxDevice> devices;
  for (daxctl_region* region = daxctl_region_get_first(raw); region != nullptr;
       region = daxctl_region_get_next(region)) {
    for (daxctl_dev* device = daxctl_dev_get_first(region); device != nullptr;
         device = daxctl_dev_get_next(device)) {
      // Each region has an empty device from which the next is made.
      if (daxctl_dev_get_size(device) != 0) devices.push_back(describe(region, device));
    }
  }
  return devices;
}

const CxlDevice& listed_by(const base::PoolConfig& pool, const Hardware& hardware) {
  const std::string wanted = base::folded(pool.cxl);
  const auto matches = [&](const CxlDevice& device) {
    return wanted == device.name || wanted == fmt::format("{:#x}", device.serial) ||
           wanted == std::to_string(device.serial);
  };
  const auto count = std::count_if(hardware.cxl.begin(), hardware.cxl.end(), matches);
  if (count == 1) return *std::find_if(hardware.cxl.begin(), hardware.cxl.end(), matches);
  base::fail(Errc::bad_configuration,
             "pool {} lists the CXL device {}, and this host has {} of that name or serial number; see `cxl "
             "list -M`",
             pool.name, base::cited(pool.cxl), count);
}

const DaxDevice* dax_on(const std::string& cxl, const Hardware& hardware) {
  const auto found = std::find_if(hardware.dax.begin(), hardware.dax.end(), [&](const DaxDevice& dax) {
    return std::find(dax.cxl.begin(), dax.cxl.end(), cxl) != dax.cxl.end();
  });
  return found == hardware.dax.end() ? nullptr : &*found;
}

void check_device(const base::PoolConfig& pool, const DaxDevice& dax) {
  if (dax.system_ram) {
    base::fail(
        Errc::bad_configuration,
        "{} is in use as system RAM, and is left so; give pool {} `node = {}` in its place, or run `daxctl "
        "reconfigure-device --mode=devdax {}`",
        dax.path(), pool.name, dax.node.value_or(0), dax.name);
  }
  if (!dax.enabled)
    base::fail(Errc::bad_configuration, "{} is disabled; run `daxctl enable-device {}`", dax.path(),
               dax.name);
  if (pool.persistent && !dax.persistent) {
    base::fail(Errc::bad_configuration, "{} is volatile memory; leave `persistent` out of pool {}",
               dax.path(), pool.name);
  }
}

}  // namespace

const DaxDevice* Hardware::dax_at(const std::string& path) const {
  std::error_code ignored;
  const auto found = std::find_if(dax.begin(), dax.end(), [&](const DaxDevice& device) {
    return !path.empty() && std::filesystem::weakly_canonical(path, ignored) == device.path();
  });
  return found == dax.end() ? nullptr : &*found;
}

Hardware find_hardware() {
  Hardware hardware{.dax = find_dax()};
  find_cxl(hardware);
  for (const base::Node& node : base::Topology::host().rank(Tier::any)) {
    const std::string cpus = fmt::format("/sys/devices/system/node/node{}/cpulist", node.index);
    if (std::filesystem::exists(cpus) && base::trimmed(base::read_text_file(cpus, 1_MiB)).empty())
      hardware.nodes.push_back({node.index, node.size_bytes, node.persistent});
  }
  return hardware;
}

Hardware prepare_devices(std::vector<base::PoolConfig>& pools) {
  Hardware hardware = find_hardware();
  for (base::PoolConfig& pool : pools) {
    if (!pool.cxl.empty()) {
      const CxlDevice listed = listed_by(pool, hardware);
      const std::string& name = listed.name;
      if (listed.serial == 0 && pool.persistent) {
        base::log(base::LogLevel::warning,
                  "the CXL device {} has no serial number, so Linux may not find its data after a boot",
                  name);
      }
      if (dax_on(name, hardware) == nullptr) {
        bring_online(name);
        hardware = find_hardware();
      }
      const DaxDevice* const dax = dax_on(name, hardware);
      if (dax == nullptr) {
        base::fail(Errc::bad_configuration,
                   "the CXL device {} yields no DAX device; load dax_pmem and device_dax, and run as root",
                   name);
      }
      pool.device = dax->path();
    }
    if (const DaxDevice* dax = hardware.dax_at(pool.device)) check_device(pool, *dax);
  }
  return hardware;
}

}  // namespace weft::control
