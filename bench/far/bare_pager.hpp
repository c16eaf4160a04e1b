// The least that a pager must do: it copies pages from memory of its own.
#pragma once

#include "base/fd.hpp"
#include "transports/background.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::bench::far {

class BarePager {
 public:
  /// A fault is answered with all of `batch`, write-protected. With `cache_bytes`, it also drops what lies
  /// that far behind, as it must to run through more than it has room for.
  BarePager(std::size_t size_bytes, std::span<const std::byte> batch, std::size_t cache_bytes = 0);

  std::span<std::byte> bytes() const noexcept { return mapping_.bytes(); }
  void drop_all() const noexcept;

 private:
  void run() const noexcept;

  const mapped::Mapping mapping_;
  const std::span<const std::byte> batch_;
  const std::size_t cache_bytes_;
  const base::Fd faults_;
  Background thread_;
};

}  // namespace weft::bench::far
