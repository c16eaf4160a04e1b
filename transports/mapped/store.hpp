// Where the leases of a persistent pool or a device lie, on the serving side. docs/persistence.md has the
// formats.
#pragma once

#include <memory>
#include <vector>

#include "base/config.hpp"
#include "base/fd.hpp"
#include "base/label.hpp"
#include "transports/mapped/pmem.hpp"
#include "transports/mapped/terms.hpp"

namespace weft::mapped {

/// One lease's part of a store. Its room is free again when it is destroyed, unless it is kept. Its calls
/// throw weft::Error.
class Plot {
 public:
  Plot(const Plot&) = delete;
  Plot& operator=(const Plot&) = delete;
  virtual ~Plot() = default;

  const Terms& terms() const noexcept { return terms_; }

  PmemMapping map() const { return {fd_, terms_.offset, terms_.length, true}; }

  /// A descriptor for a holder.
  virtual base::Fd share(bool writable) const = 0;
  /// Each takes effect whole or not at all, and has survived a loss of power when it returns.
  virtual void keep(const base::Label& label) = 0;
  virtual void erase() = 0;

 protected:
  Plot(int fd, const Terms& terms) : fd_(fd), terms_(terms) {}

 private:
  int fd_;
  Terms terms_;
};

/// Thread-safe, and locked against other processes while it or one of its plots lives.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// Zeroed, and really there. Throws Errc::out_of_memory.
  virtual std::unique_ptr<Plot> create(std::uint64_t size_bytes) = 0;
};

struct OpenStore {
  std::shared_ptr<Store> store;
  std::uint64_t size_bytes = 0;
  std::uint64_t granule_bytes = 0;
  std::vector<std::pair<std::unique_ptr<Plot>, base::Label>> kept{};
};

/// These throw weft::Error, and then have changed nothing that was kept.
OpenStore open_store(const base::PoolConfig& pool);
OpenStore open_directory(const base::PoolConfig& pool);
OpenStore open_device(const base::PoolConfig& pool);

/// The same file, with its own offset, rights and locks.
base::Fd reopen(int fd, bool writable);
/// Of a file or a block device. The range keeps its blocks. Returns 0 or an errno.
int write_zeros(int fd, std::uint64_t offset, std::uint64_t size) noexcept;
/// Throws Errc::busy if another process has the pool's directory or device.
void lock_store(int fd, const std::string& path);

}  // namespace weft::mapped
