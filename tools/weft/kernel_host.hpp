// Block regions through Linux's own NVMe host.
#pragma once

#include <filesystem>

#include "tools/weft/commands.hpp"

namespace weft::cli {

/// A named block region as a device of this host, for as long as this object lives. Needs root. Throws.
class KernelDisk {
 public:
  static constexpr const char* control_file = "/dev/nvme-fabrics";

  KernelDisk(const base::Config& config, const std::string& name);
  KernelDisk(const KernelDisk&) = delete;
  KernelDisk& operator=(const KernelDisk&) = delete;
  ~KernelDisk() { disconnect(); }

  const std::string& device() const noexcept { return device_; }

 private:
  void disconnect() noexcept;

  std::filesystem::path controller_;  // in sysfs
  std::string device_;
};

}  // namespace weft::cli
