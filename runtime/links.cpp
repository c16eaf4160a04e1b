#include "runtime/links.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "transports/fabric/session.hpp"
#include "transports/nvme/host/controller.hpp"
#include "transports/verbs/port.hpp"
#include "transports/verbs/session.hpp"

namespace weft::runtime {

// For one more server, driver or striper.
void Links::make_room_to_sleep() {
  sleep_set_.reserve((servers_.size() + 1) * tether::Attachments::max_rails + drivers_.size() +
                     (stripers_.size() + 1) * base::Striping::max_count);
}

link::Rails& Links::rails_for(const tether::Attachments& attachments) {
  for (const auto& rails : servers_) {
    if (rails->reaches(attachments)) return *rails;
  }
  std::erase_if(servers_, [](const auto& rails) { return rails->is_obsolete(); });
  make_room_to_sleep();
  const auto open = [&runtime = runtime_](link::Link& link) -> std::unique_ptr<link::Carrier> {
    if (link.provider() == verbs::provider)
      return std::make_unique<verbs::Session>(link, runtime.config().verbs, runtime.domains(),
                                              runtime.pins());
    return std::make_unique<fabric::Session>(link, runtime.config().fabric, runtime.pins());
  };
  return *servers_.emplace_back(std::make_unique<link::Rails>(attachments, open, context_));
}

base::Status Links::start(program::Task& task, const tether::Attachments& attachments) noexcept {
  task.attachments = &attachments;
  if (latest_ == nullptr || !latest_->reaches(attachments)) {
    latest_ = nullptr;
    try {
      latest_ = &rails_for(attachments);
    } catch (const std::exception&) {
      return WEFT_ERROR_OUT_OF_MEMORY;
    }
  }
  latest_->start(task);
  return WEFT_OK;
}

base::Status Links::start(program::Task& task, const std::shared_ptr<nvme::Controller>& controller,
                          const program::Bounds& bounds) noexcept try {
  for (const auto& driver : drivers_) {
    if (&driver->controller() == controller.get()) return driver->start(task), WEFT_OK;
  }
  std::erase_if(drivers_, [](const auto& driver) { return driver->controller().closed(); });
  make_room_to_sleep();
  drivers_.emplace_back(std::make_unique<nvme::Driver>(controller, bounds, context_, context_.ended))
      ->start(task);
  return WEFT_OK;
} catch (const std::bad_alloc&) {
  return WEFT_ERROR_OUT_OF_MEMORY;
}

base::Status Links::start(program::Task& task, const std::shared_ptr<const nvme::Stripes>& stripes,
                          const program::Bounds& bounds) noexcept try {
  for (const auto& striper : stripers_) {
    if (&striper->stripes() == stripes.get()) return striper->start(task), WEFT_OK;
  }
  std::erase_if(stripers_, [](const auto& striper) { return striper->stripes().front()->closed(); });
  make_room_to_sleep();
  stripers_.emplace_back(std::make_unique<nvme::Striper>(stripes, bounds, context_))->start(task);
  return WEFT_OK;
} catch (const std::bad_alloc&) {
  return WEFT_ERROR_OUT_OF_MEMORY;
}

void Links::flush() noexcept {
  if (birth_.inherited()) return;
  for (const auto& rails : servers_) rails->flush();
  for (const auto& driver : drivers_) driver->flush();
  for (const auto& striper : stripers_) striper->flush();
}

bool Links::poll() noexcept {
  bool moved = false;
  const auto advance = [&](auto& way) {
    if (birth_.inherited()) return way.abandon();
    moved |= way.poll();
  };
  for (const auto& rails : servers_) advance(*rails);
  for (const auto& driver : drivers_) advance(*driver);
  for (const auto& striper : stripers_) advance(*striper);
  return moved;
}

void Links::sleep(Clock::duration limit) noexcept {
  sleep_set_.clear();
  each_link([&](auto& link) {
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

int Links::arm(Clock::duration most) noexcept {
  if (birth_.inherited() || (!epoll_ && !open_alarm())) return -1;
  context_.event_driven = true;
  std::optional<Clock::duration> limit;
  if (most != Clock::duration::max()) limit = most;
  each_link([&](auto& link) {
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
