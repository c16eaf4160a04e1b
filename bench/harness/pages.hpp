// A local buffer that is placed the same way in every run.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::bench {

/// Zeroed, and on huge pages where the kernel gives them.
class Pages {
 public:
  explicit Pages(std::size_t size) : size_(size) {
    const std::size_t whole = base::round_up(skew + size, huge_page);
    start_.reset(static_cast<std::byte*>(std::aligned_alloc(huge_page, whole)));
    if (!start_) base::fail(Errc::out_of_memory, "cannot allocate a buffer of {}", base::format_size(size));
    madvise(start_.get(), whole, MADV_HUGEPAGE);
    std::memset(start_.get(), 0, whole);
  }

  std::span<std::byte> bytes() const { return {start_.get() + skew, size_}; }

 private:
  static constexpr std::size_t huge_page = 2 << 20;
  // Regions start on a page. A CPU holds back a load whose low 12 bits match those of a recent store.
  static constexpr std::size_t skew = 2048;

  struct Free {
    void operator()(std::byte* start) const { std::free(start); }
  };

  std::unique_ptr<std::byte, Free> start_;
  std::size_t size_;
};

}  // namespace weft::bench
