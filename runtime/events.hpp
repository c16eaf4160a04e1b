// Domain events that the application has not taken yet.
#pragma once

#include <weft/c/runtime.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string_view>

#include "transports/background.hpp"

namespace weft::runtime {

/// Thread-safe.
class Events {
 public:
  /// Beyond this the oldest are dropped, so that an application that never looks pays a bounded price.
  static constexpr std::size_t capacity = 4096;

  void post(weft_event_kind kind, std::uint64_t region_id, std::string_view text);
  std::optional<weft_event> next(std::uint64_t timeout_ns);

  /// Readable exactly while an event waits.
  int fd() const noexcept { return waiting_.fd(); }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<weft_event> events_;
  Bell waiting_;
};

}  // namespace weft::runtime
