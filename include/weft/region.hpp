#pragma once

#include <weft/c/region.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <weft/error.hpp>
#include <weft/types.hpp>

namespace weft {

/// A lease and the best path to it. Any thread may use it. The destructor returns the lease, and no
/// operation on the region may be outstanding then. A moved-from region may only be destroyed or assigned.
class Region {
 public:
  /// Takes over a handle from the C interface.
  explicit Region(weft_region* handle) noexcept : handle_(handle) {}

  /// Unique in this process; events name regions by it.
  std::uint64_t id() const noexcept { return info().id; }
  std::uint64_t size() const noexcept { return info().size; }
  bool read_only() const noexcept { return (info().flags & WEFT_READ_ONLY) != 0; }
  bool persistent() const noexcept { return (info().flags & WEFT_PERSISTENT) != 0; }
  bool mirrored() const noexcept { return (info().flags & WEFT_MIRRORED) != 0; }
  /// If not, loads and stores through `data()` need `refresh` and `publish`.
  bool coherent() const noexcept { return (info().flags & WEFT_NOT_COHERENT) == 0; }
  /// 0 unless it is a block region. Two queues must not write one block at the same time.
  std::uint32_t block_size() const noexcept { return info().block_size; }
  /// Null unless the region was asked for as mappable, or is exposed by this process.
  std::byte* data() const noexcept { return static_cast<std::byte*>(info().data); }

  Path path() const noexcept { return static_cast<Path>(info().path); }
  /// What carries the traffic, and why no better path was open.
  std::string path_reason() const { return info().path_reason; }
  /// Empty if the region came from no pool.
  std::string pool() const { return info().pool; }
  /// Of the memory behind the region; 0 if unknown.
  std::uint64_t page_size() const noexcept { return info().page_size; }
  /// The NUMA node that the memory is bound to on its own host.
  std::optional<unsigned> node() const noexcept {
    const int node = info().node;
    return node < 0 ? std::nullopt : std::optional(static_cast<unsigned>(node));
  }

  /// A secret text for Runtime::redeem in another process, good for as long as this holder keeps the region.
  /// A leased region stays in its pool from then on. A mirror has no ticket.
  std::string ticket() const {
    const char* text = nullptr;
    detail::check(weft_region_ticket(handle(), &text));
    return text;
  }

  /// Lets other hosts see what this one has stored in the range through `data()`.
  std::error_code publish(std::uint64_t offset, std::uint64_t size) const noexcept {
    return detail::to_error(weft_publish(handle(), offset, size));
  }
  /// Lets loads through `data()` see what other hosts have published in the range.
  std::error_code refresh(std::uint64_t offset, std::uint64_t size) const noexcept {
    return detail::to_error(weft_refresh(handle(), offset, size));
  }

  static constexpr std::size_t max_message = WEFT_MAX_MESSAGE;

  /// Takes the oldest message sent to a region that this process exposes, or gives Errc::timed_out.
  /// `buffer` has room for `max_message` bytes.
  std::error_code receive(std::span<std::byte> buffer, std::size_t& size,
                          std::chrono::nanoseconds timeout = forever) const noexcept {
    return detail::to_error(
        weft_receive(handle(), buffer.data(), buffer.size(), detail::to_ns(timeout), &size));
  }

  weft_region* handle() const noexcept { return handle_.get(); }

 private:
  weft_region_info info() const noexcept {
    auto info = detail::sized<weft_region_info>();
    weft_region_query(handle(), &info);
    return info;
  }

  detail::Handle<weft_region, weft_release> handle_;
};

}  // namespace weft
