#include "runtime/links.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "transports/fabric/session.hpp"
#include "transports/verbs/port.hpp"
#include "transports/verbs/session.hpp"

namespace weft::runtime {

link::Rails& Links::rails_for(const tether::Attachments& attachments) {
  for (const auto& rails : servers_) {
    if (rails->reaches(attachments)) return *rails;
  }
  std::erase_if(servers_, [](const auto& rails) { return rails->is_obsolete(); });
  sleep_set_.reserve((servers_.size() + 1) * tether::Attachments::max_rails);
  const auto open = [&runtime = runtime_](link::Link& link) -> std::unique_ptr<link::Carrier> {
    if (link.provider() == verbs::provider)
      return std::make_unique<verbs::Session>(link, runtime.config().verbs, runtime.domains(),
                                              runtime.pins());
    return std::make_unique<fabric::Session>(link, runtime.config().fabric, runtime.pins());
  };
  return *servers_.emplace_back(std::make_unique<link::Rails>(attachments, open, context_));
}

base::Status Links::start(program::Task& task) noexcept {
  if (latest_ == nullptr || !latest_->reaches(*task.attachments)) {
    latest_ = nullptr;
    try {
      latest_ = &rails_for(*task.attachments);
    } catch (const std::exception&) {
      return WEFT_ERROR_OUT_OF_MEMORY;
    }
  }
  latest_->start(task);
  return WEFT_OK;
}

void Links::flush() noexcept {
  if (birth_.inherited()) return;
  for (const auto& rails : servers_) rails->flush();
}

bool Links::poll() noexcept {
  bool moved = false;
  for (const auto& rails : servers_) {
    if (birth_.inherited()) {
      rails->abandon();
    } else {
      moved |= rails->poll();
    }
  }
  return moved;
}

void Links::sleep(Clock::duration limit) noexcept {
  sleep_set_.clear();
  each_link([&](link::Link& link) {
    if (!link.busy()) return;
    limit = std::min(limit, link.prepare_to_sleep());
    sleep_set_.push_back({.fd = link.wait_fd(), .events = POLLIN});
  });
  const timespec time = to_timespec(limit);
  ppoll(sleep_set_.data(), sleep_set_.size(), &time, nullptr);
}

bool Links::open_alarm() noexcept {
  base::Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  base::Fd timer(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  epoll_event event{.events = EPOLLIN};
  if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, timer.get(), &event) != 0) return false;
  epoll_ = std::move(epoll);
  timer_ = std::move(timer);
  return true;
}

int Links::arm(bool ready) noexcept {
  if (birth_.inherited() || (!epoll_ && !open_alarm())) return -1;
  context_.event_driven = true;
  std::optional<Clock::duration> limit;
  if (ready) limit.emplace();
  each_link([&](link::Link& link) {
    // An idle link's descriptor would stay readable after its server had gone. Adding twice is harmless.
    epoll_event event{.events = EPOLLIN};
    if (link.wait_fd() >= 0)
      epoll_ctl(epoll_.get(), link.busy() ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, link.wait_fd(), &event);
    if (link.busy()) limit = std::min(limit.value_or(Clock::duration::max()), link.prepare_to_sleep());
  });
  // Setting the timer also clears it, and a time of zero stops it.
  const itimerspec alarm{.it_value = to_timespec(limit ? *limit + Clock::duration(1) : Clock::duration())};
  timerfd_settime(timer_.get(), 0, &alarm, nullptr);
  return epoll_.get();
}

}  // namespace weft::runtime
