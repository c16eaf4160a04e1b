// Buffers that the application has promised to keep mapped, so that they may stay registered.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "transports/fabric/endpoint.hpp"

namespace weft::fabric {

/// A runtime's pins. Thread-safe.
class PinTable {
 public:
  /// Never used twice, so that a new pin at an old address is not taken for the old one.
  using Id = std::uint64_t;

  Id add(std::span<std::byte> memory);
  void remove(Id id) noexcept;

 private:
  friend class PinCache;

  mutable std::mutex mutex_;
  std::map<Id, std::span<std::byte>> pins_;
  std::atomic<std::uint64_t> changes_ = 0;
};

/// One endpoint's registrations of them. It takes the table's lock only after the table has changed.
class PinCache {
 public:
  PinCache(const PinTable& table, Endpoint& endpoint) noexcept : table_(table), endpoint_(endpoint) {}

  /// The registration that covers the buffer, or null.
  const Registration* find(std::span<const std::byte> buffer) noexcept;

  void clear() noexcept { entries_.clear(); }

 private:
  struct Entry {
    PinTable::Id id;
    std::span<std::byte> memory;
    Registration registration;
  };

  void refresh();

  const PinTable& table_;
  Endpoint& endpoint_;
  std::uint64_t changes_seen_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace weft::fabric
