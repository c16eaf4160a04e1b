// Buffers that the application has promised to keep mapped, so that they may stay registered.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/log.hpp"

namespace weft::link {

struct Pin {
  std::span<std::byte> memory;
  /// Registrations that several queues share, by their domain. They end with the pin.
  std::map<const void*, std::shared_ptr<void>> shared{};
};

/// A runtime's pins. Thread-safe.
class PinTable {
 public:
  /// Never used twice, so that a new pin at an old address is not taken for the old one.
  using Id = std::uint64_t;

  Id add(std::span<std::byte> memory) {
    const std::scoped_lock lock(mutex_);
    return pins_.emplace(++changes_, Pin{memory}).first->first;
  }
  void remove(Id id) noexcept {
    const std::scoped_lock lock(mutex_);
    pins_.erase(id);
    ++changes_;
  }

 private:
  template <class Registration>
  friend class PinCache;

  std::mutex mutex_;
  std::map<Id, Pin> pins_;
  std::atomic<std::uint64_t> changes_ = 0;
};

/// One carrier's registrations of them. It takes the table's lock only after the table has changed.
template <class Registration>
class PinCache {
 public:
  /// `make` throws weft::Error.
  PinCache(PinTable& table, std::function<Registration(Pin&)> make) noexcept
      : table_(table), make_(std::move(make)) {}

  /// The registration that covers the buffer, or null.
  const Registration* find(std::span<const std::byte> buffer) noexcept {
    if (changes_seen_ != table_.changes_) refresh();
    const auto covers = [&](const Entry& entry) {
      const std::less_equal<> not_after;
      return not_after(entry.memory.data(), buffer.data()) &&
             not_after(buffer.data() + buffer.size(), entry.memory.data() + entry.memory.size());
    };
    const auto found = std::find_if(entries_.begin(), entries_.end(), covers);
    return found == entries_.end() ? nullptr : &found->registration;
  }

  void clear() noexcept { entries_.clear(); }

 private:
  struct Entry {
    PinTable::Id id;
    std::span<std::byte> memory;
    Registration registration;
  };

  [[gnu::cold]] void refresh() noexcept {
    const std::scoped_lock lock(table_.mutex_);
    const PinTable::Id newest_known = std::exchange(changes_seen_, table_.changes_);
    std::erase_if(entries_, [&](const Entry& entry) { return !table_.pins_.contains(entry.id); });
    for (auto pin = table_.pins_.upper_bound(newest_known); pin != table_.pins_.end(); ++pin) {
      try {
        entries_.push_back({pin->first, pin->second.memory, make_(pin->second)});
      } catch (const std::exception& error) {
        base::log(base::LogLevel::warning, "a pin has no effect: {}", error.what());
      }
    }
  }

  PinTable& table_;
  const std::function<Registration(Pin&)> make_;
  std::uint64_t changes_seen_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace weft::link
