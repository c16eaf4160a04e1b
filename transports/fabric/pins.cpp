#include "transports/fabric/pins.hpp"

#include <algorithm>
#include <functional>

#include "base/log.hpp"

namespace weft::fabric {

PinTable::Id PinTable::add(std::span<std::byte> memory) {
  const std::scoped_lock lock(mutex_);
  const Id id = ++changes_;
  pins_.emplace(id, memory);
  return id;
}

void PinTable::remove(Id id) noexcept {
  const std::scoped_lock lock(mutex_);
  pins_.erase(id);
  ++changes_;
}

void PinCache::refresh() {
  const std::scoped_lock lock(table_.mutex_);
  const PinTable::Id newest_known = std::exchange(changes_seen_, table_.changes_);
  std::erase_if(entries_, [&](const Entry& entry) { return !table_.pins_.contains(entry.id); });
  for (auto pin = table_.pins_.upper_bound(newest_known); pin != table_.pins_.end(); ++pin) {
    try {
      entries_.push_back({pin->first, pin->second, endpoint_.register_buffers(pin->second)});
    } catch (const std::exception& error) {
      base::log(base::LogLevel::warning, "a pinned buffer will be copied: {}", error.what());
    }
  }
}

const Registration* PinCache::find(std::span<const std::byte> buffer) noexcept {
  if (changes_seen_ != table_.changes_) refresh();
  const auto covers = [&](const Entry& entry) {
    const std::less_equal<> not_after;
    return not_after(entry.memory.data(), buffer.data()) &&
           not_after(buffer.data() + buffer.size(), entry.memory.data() + entry.memory.size());
  };
  const auto found = std::find_if(entries_.begin(), entries_.end(), covers);
  return found == entries_.end() ? nullptr : &found->registration;
}

}  // namespace weft::fabric
