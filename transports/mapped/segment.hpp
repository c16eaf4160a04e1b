// The memory behind one lease, on the serving side.
#pragma once

#include "base/config.hpp"
#include "base/fd.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::mapped {

/// A file with no name, zeroed, bound to its pool's node, and with every page committed, so that no
/// access to it can raise SIGBUS. If the pool is not `mappable`, it may be private memory instead.
class Segment {
 public:
  /// Throws Errc::out_of_memory, with the cause, if what is behind the pool cannot give that much.
  Segment(const base::PoolConfig& pool, std::uint64_t size_bytes);

  std::byte* data() const noexcept { return mapping_.data(); }
  std::uint64_t page_bytes() const noexcept { return page_bytes_; }

  bool has_file() const noexcept { return static_cast<bool>(fd_); }
  /// A descriptor for a holder. A read-only one cannot be made writable, unless by root or the owner.
  base::Fd share(bool writable) const;

 private:
  bool commit_hugetlb(const base::PoolConfig& pool, std::uint64_t size_bytes);
  void commit_ordinary(const base::PoolConfig& pool, std::uint64_t size_bytes);
  void commit_private(const base::PoolConfig& pool, std::uint64_t size_bytes);
  void map(const base::PoolConfig& pool, std::uint64_t size_bytes);

  base::Fd fd_;
  Mapping mapping_;
  std::uint64_t page_bytes_ = 0;
};

}  // namespace weft::mapped
