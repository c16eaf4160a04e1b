// A queue's links, and the ways to sleep until one of them has work.
#pragma once

#include <poll.h>

#include "runtime/runtime.hpp"
#include "transports/link/rails.hpp"
#include "transports/nvme/host/striper.hpp"

namespace weft::runtime {

class Links {
 public:
  Links(Runtime& runtime, Clock::duration timeout)
      : runtime_(runtime), birth_(runtime.birth()), context_{timeout} {
    runtime.traffic().add(context_.stats.wire_bytes);
  }
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  ~Links() { runtime_.traffic().remove(context_.stats.wire_bytes); }

  /// The link that was used last, if it is the one for this region and this is the process that made it.
  link::Link* latest_for(const tether::Attachments& attachments) const noexcept {
    return latest_ != nullptr && latest_->reaches(attachments) && !birth_.inherited() ? &latest_->first()
                                                                                      : nullptr;
  }

  /// Gives the task to the links that reach its region, making those if need be.
  base::Status start(program::Task& task, const tether::Attachments& attachments) noexcept;
  /// The same on a block region.
  base::Status start(program::Task& task, const std::shared_ptr<nvme::Controller>& controller,
                     const program::Bounds& bounds) noexcept;
  base::Status start(program::Task& task, const std::shared_ptr<const nvme::Stripes>& stripes,
                     const program::Bounds& bounds) noexcept;
  void flush() noexcept;
  /// False if nothing happened.
  bool poll() noexcept;

  program::TaskList& ended() noexcept { return context_.ended; }
  const link::Lane& lane() const noexcept { return context_.lane; }
  weft_queue_stats stats() const noexcept {
    weft_queue_stats all = context_.stats;
    for (std::uint64_t* count : {&all.one_sided, &all.round_trips, &all.doorbells})
      *count += lane().transfers;
    return all;
  }
  bool inherited() const noexcept { return birth_.inherited(); }
  Clock::duration timeout() const noexcept { return context_.timeout; }

  /// Until it is time to poll, or for `limit`.
  void sleep(Clock::duration limit) noexcept;
  /// Returns a descriptor that is readable when it is time to poll, or after `most`; -1 if it cannot make
  /// one.
  int arm(Clock::duration most) noexcept;

 private:
  link::Rails& rails_for(const tether::Attachments& attachments);
  void make_room_to_sleep();
  bool open_alarm() noexcept;

  template <class Visit>
  void each_link(Visit visit) const noexcept {
    for (const auto& rails : servers_) rails->each_link(visit);
    for (const auto& driver : drivers_) visit(*driver);
    for (const auto& striper : stripers_) {
      for (nvme::Driver& driver : striper->drivers()) visit(driver);
    }
  }

  Runtime& runtime_;
  const Birth birth_;
  link::Context context_;
  std::vector<std::unique_ptr<link::Rails>> servers_;
  std::vector<std::unique_ptr<nvme::Driver>> drivers_;
  std::vector<std::unique_ptr<nvme::Striper>> stripers_;
  link::Rails* latest_ = nullptr;
  std::vector<pollfd> sleep_set_;
  base::Fd epoll_;
  base::Fd timer_;
};

}  // namespace weft::runtime
