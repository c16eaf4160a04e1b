// Where the records for one peer are written.
#pragma once

#include "transports/courier/record.hpp"

namespace weft::courier {

class Outlet {
 public:
  Outlet(Way its_way, std::size_t payload_bytes) noexcept : way(its_way), max_payload_bytes(payload_bytes) {}
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  virtual ~Outlet() = default;

  /// Returns where the record's payload goes, or null if there is no room now. `commit` follows.
  virtual std::byte* reserve(std::size_t payload_bytes) noexcept = 0;
  virtual void commit(const Record& record) = 0;
  /// Whether all that was committed is now on its way.
  virtual bool flush() noexcept { return true; }
  /// Whether a descriptor of the courier will poll readable when there is room, if there is none now.
  virtual bool ask_for_room() noexcept { return false; }

  /// Whether records wait for `flush`.
  bool batches() const noexcept { return way != Way::ring; }

  const Way way;
  /// Of the user's bytes. An Access fits beside them.
  const std::size_t max_payload_bytes;
};

}  // namespace weft::courier
