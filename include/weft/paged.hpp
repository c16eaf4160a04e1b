#pragma once

#include <weft/c/paged.h>

#include <weft/region.hpp>

namespace weft {

struct PagedOptions {
  std::uint64_t cache_size = 64_MiB;  ///< the most bytes that are resident; at least 1 MiB
  /// The region holds nothing of value, and nobody else writes to it, so no page is fetched before it has
  /// been written.
  bool blank = false;
};

using PagedStats = weft_paged_stats;

/// An ordinary pointer to any region, with a cache of its pages in this process. Thread-safe. The destructor
/// flushes. <weft/c/paged.h> says what other holders see, and what happens if the region is lost.
class PagedView {
 public:
  /// The region must outlive the view.
  explicit PagedView(const Region& region, PagedOptions options = {}) {
    auto raw = detail::sized<weft_paged_options>();
    raw.cache_size = options.cache_size;
    raw.flags = options.blank ? WEFT_BLANK : 0;
    weft_paged* view = nullptr;
    detail::check(weft_paged_open(region.handle(), &raw, &view));
    handle_.reset(view);
    bytes_ = {static_cast<std::byte*>(weft_paged_data(view)), region.size()};
  }
  explicit PagedView(const Region&&, PagedOptions = {}) = delete;

  std::byte* data() const noexcept { return bytes_.data(); }
  std::uint64_t size() const noexcept { return bytes_.size(); }

  // Each acts on every page that the range touches, and throws weft::Error.

  /// Starts to fetch as much as fills half of the cache, and returns.
  void prefetch(std::uint64_t offset, std::uint64_t size) const { hint(WEFT_HINT_PREFETCH, offset, size); }
  /// Writes back, and drops what is not pinned.
  void evict(std::uint64_t offset, std::uint64_t size) const { hint(WEFT_HINT_EVICT, offset, size); }
  /// Keeps resident, up to half of the cache. The pages count as written. It does not nest.
  void pin(std::uint64_t offset, std::uint64_t size) const { hint(WEFT_HINT_PIN, offset, size); }
  void unpin(std::uint64_t offset, std::uint64_t size) const { hint(WEFT_HINT_UNPIN, offset, size); }
  /// Writes back, and persists where the region can.
  void flush(std::uint64_t offset, std::uint64_t size) const { hint(WEFT_HINT_FLUSH, offset, size); }
  void flush() const { flush(0, size()); }

  PagedStats stats() const {
    auto stats = detail::sized<PagedStats>();
    detail::check(weft_paged_query(handle(), &stats));
    return stats;
  }

  weft_paged* handle() const noexcept { return handle_.get(); }

 private:
  void hint(weft_hint what, std::uint64_t offset, std::uint64_t size) const {
    detail::check(weft_paged_hint(handle(), what, offset, size));
  }

  detail::Handle<weft_paged, weft_paged_close> handle_;
  std::span<std::byte> bytes_;
};

}  // namespace weft
