// A queue's links, and the ways to sleep until one of them has work.
#pragma once

#include <poll.h>

#include "runtime/runtime.hpp"
#include "transports/fabric/link.hpp"

namespace weft::runtime {

class Links {
 public:
  Links(Runtime& runtime, Clock::duration timeout) noexcept
      : birth_(runtime.birth()), context_{runtime.config().fabric, runtime.pins(), timeout} {}

  /// Gives the task to the link that reaches its region, making that if need be.
  base::Status start(program::Task& task) noexcept;
  void flush() noexcept;
  /// False if nothing happened.
  bool poll() noexcept;

  program::TaskList& ended() noexcept { return context_.ended; }
  const weft_queue_stats& stats() const noexcept { return context_.stats; }

  /// Until it is time to poll, or for `limit`.
  void sleep(Clock::duration limit) noexcept;
  /// Returns a descriptor that is readable when it is time to poll, or at once if `ready`; -1 if it
  /// cannot make one.
  int arm(bool ready) noexcept;

 private:
  fabric::Link& link_for(const tether::Attachment& attachment);
  bool open_alarm() noexcept;

  const Birth& birth_;
  fabric::LinkContext context_;
  std::vector<std::unique_ptr<fabric::Link>> links_;
  fabric::Link* latest_ = nullptr;
  std::vector<pollfd> sleep_set_;
  base::Fd epoll_;
  base::Fd timer_;
};

}  // namespace weft::runtime
