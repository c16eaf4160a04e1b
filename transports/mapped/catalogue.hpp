// The start of a device that a pool has taken over: a header, and a slot for each kept region.
#pragma once

#include <vector>

#include "base/config.hpp"
#include "base/label.hpp"
#include "transports/mapped/pmem.hpp"

namespace weft::mapped {

/// Its calls throw weft::Error. Each change is one aligned store, so a crash leaves the old or the new.
class Catalogue {
 public:
  static constexpr std::uint64_t size_bytes = std::uint64_t{2} << 20;

  struct Entry {
    std::size_t slot;
    std::uint64_t offset;
    base::Label label;
  };

  /// Makes an empty one if the device is blank, or holds foreign data that the pool may overwrite.
  Catalogue(const base::PoolConfig& pool, int fd, std::uint64_t granule_bytes);

  std::vector<Entry> entries() const;
  /// Returns the slot.
  std::size_t add(std::uint64_t offset, const base::Label& label);
  void remove(std::size_t slot);

 private:
  struct Image;

  Image& image() const noexcept;
  void commit(std::uint64_t& word, std::uint64_t value);

  std::string device_;
  PmemMapping mapping_;
};

}  // namespace weft::mapped
