// A mapping that can be made durable. libpmem2, loaded on first need, knows the flush rule of DAX media.
#pragma once

#include <atomic>
#include <string_view>

#include "transports/program/medium.hpp"

struct pmem2_map;

namespace weft::mapped {

/// The size and the alignment of a regular file, a DAX device or a block device.
struct Geometry {
  std::uint64_t size_bytes = 0;
  std::uint64_t alignment = 0;
};

/// Throws weft::Error, in which `name` stands for the file.
Geometry measure(int fd, std::string_view name);

class PmemMapping final : public program::Persistence {
 public:
  /// `offset` and `length` are multiples of the file's alignment. Throws weft::Error.
  PmemMapping(int fd, std::uint64_t offset, std::uint64_t length, bool writable);
  PmemMapping(const PmemMapping&) = delete;
  PmemMapping& operator=(const PmemMapping&) = delete;
  ~PmemMapping();

  std::span<std::byte> bytes() const noexcept { return bytes_; }
  /// Whether the page cache stands between the mapping and the medium.
  bool cached() const noexcept { return flush_ == nullptr; }
  /// What a persist does here, in a few words.
  std::string_view rule() const noexcept { return rule_; }

  base::Status persist(program::Range range) const noexcept override;
  /// The same for set-up, which throws.
  void commit(program::Range range) const;

 private:
  pmem2_map* map_ = nullptr;
  std::span<std::byte> bytes_;
  void (*flush_)(const void*, std::size_t) = nullptr;
  std::string_view rule_ = "writes pages back";
  mutable std::atomic<int> failure_ = 0;
};

}  // namespace weft::mapped
