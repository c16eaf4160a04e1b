// A job's scratch as a file system.
#pragma once

#include <list>

#include "tools/weft/child.hpp"
#include "tools/weft/kernel_host.hpp"

namespace weft::cli {

/// A new ext4, which only this process and its children see, and which so goes with the last of them. Throws.
class Mount {
 public:
  /// Before anything is composed, and before any thread starts.
  static void prepare(const std::string& directory);

  Mount(const base::Config& config, const std::string& scratch, std::uint64_t size_bytes,
        const std::string& directory, const Signals& signals);
  Mount(const Mount&) = delete;
  Mount& operator=(const Mount&) = delete;
  ~Mount();

 private:
  void run(const std::vector<std::string>& words) const;
  std::string join_disks(std::uint64_t size_bytes);
  void part_disks() noexcept;

  const Signals& signals_;
  std::string directory_;
  std::list<KernelDisk> disks_;
  std::string mapping_;  // the device mapper's name for several disks as one
};

}  // namespace weft::cli
