#include "runtime/events.hpp"

#include "transports/clock.hpp"

namespace weft::runtime {

void Events::post(weft_event_kind kind, std::uint64_t region_id, std::string_view text) {
  weft_event event{.region_id = region_id, .kind = kind};
  text.copy(event.text, sizeof event.text - 1);
  const std::scoped_lock lock(mutex_);
  if (events_.size() == capacity) events_.pop_front();
  events_.push_back(event);
  waiting_.ring();
  posted_.notify_one();
}

std::optional<weft_event> Events::next(std::uint64_t timeout_ns) {
  std::unique_lock lock(mutex_);
  if (!posted_.wait_for(lock, from_ns(timeout_ns), [this] { return !events_.empty(); })) return std::nullopt;
  const weft_event event = events_.front();
  events_.pop_front();
  if (events_.empty()) waiting_.clear();
  return event;
}

}  // namespace weft::runtime
