#include "control/client/renewer.hpp"

#include "base/error.hpp"
#include "base/log.hpp"
#include "control/redfish/quiet_thread.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds retry_interval = 200ms;

/// Renewals also bring the news, so even a long term is renewed often.
std::chrono::milliseconds interval_for(std::chrono::milliseconds term) {
  return std::clamp<std::chrono::milliseconds>(term / 4, 10ms, 2s);
}

/// A call that is never answered must leave time for another, which takes a new connection and so needs
/// long enough for a handshake.
std::chrono::milliseconds timeout_for(std::chrono::milliseconds term) {
  return std::max<std::chrono::milliseconds>(term / 3, 100ms);
}

const char* text_of(LeaseNews news) noexcept {
  switch (news) {
    case LeaseNews::lost:
      return "the service has ended the lease: it expired, its name was released, or its agent restarted";
    case LeaseNews::pool_degraded:
      return "the lease's pool is being drained, or its agent does not answer the service or doubts the "
             "pool's health";
    case LeaseNews::moved: return "the region has moved";
    case LeaseNews::copy_lost:
      return "a server of the mirror has failed, and it goes on with one copy until another is built";
    case LeaseNews::copy_rebuilt: break;
  }
  return "the mirror has two copies again";
}

}  // namespace

Renewer::Renewer(Renew renew, LeaseListener listener)
    : renew_(std::move(renew)),
      listener_(std::move(listener)),
      thread_(start_quiet_thread([this] { run(); })) {}

Renewer::~Renewer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Renewer::hold(const LeaseId& lease, std::chrono::milliseconds term, const History& history) {
  const Clock::time_point due = Clock::now() + interval_for(term);
  const std::lock_guard lock(mutex_);
  held_.emplace(lease, Known{history});
  term_ = term;
  if (due_ && *due_ <= due) return;
  due_ = due;
  changed_.notify_one();
}

bool Renewer::drop(const LeaseId& lease) {
  const std::lock_guard lock(mutex_);
  return held_.erase(lease) != 0;
}

void Renewer::lose(const LeaseId& lease, const std::string& reason) {
  if (drop(lease) && listener_) listener_(lease, LeaseNews::lost, reason);
}

void Renewer::hurry() {
  const std::lock_guard lock(mutex_);
  if (held_.empty()) return;
  due_ = Clock::now();
  changed_.notify_one();
}

void Renewer::run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!due_) {
      changed_.wait(lock);
    } else if (const Clock::time_point due = *due_; Clock::now() < due) {
      changed_.wait_until(lock, due);
    } else {
      due_.reset();
      lock.unlock();
      const Clock::duration pause = renew_all();
      lock.lock();
      if (!held_.empty()) due_ = std::min(due_.value_or(Clock::time_point::max()), Clock::now() + pause);
    }
  }
}

Renewer::Clock::duration Renewer::renew_all() {
  try {
    for (std::vector<LeaseId> batch = batch_after({}); !batch.empty(); batch = batch_after(batch.back())) {
      const Renewal renewal = renew_(batch, timeout_for(term_));
      term_ = renewal.term;
      refused_ = false;
      report(batch, renewal);
    }
  } catch (const std::exception& error) {
    complain(error);
    return std::min(retry_interval, interval_for(term_));
  }
  return interval_for(term_);
}

/// No lease expires while the service is down, so that is no news for the holder. A refusal is, since it
/// comes from a service that is up and counting.
void Renewer::complain(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  if (known != nullptr && known->code() == Errc::denied && !std::exchange(refused_, true)) {
    base::log(base::LogLevel::warning, "this process's leases cannot be renewed and will expire: {}",
              error.what());
  } else {
    base::log(base::LogLevel::debug, "cannot renew leases yet: {}", error.what());
  }
}

std::vector<LeaseId> Renewer::batch_after(const LeaseId& last) {
  const std::lock_guard lock(mutex_);
  std::vector<LeaseId> batch;
  for (auto at = held_.upper_bound(last); at != held_.end() && batch.size() < max_renewals_per_request;
       ++at) {
    batch.push_back(at->first);
  }
  return batch;
}

void Renewer::report(const std::vector<LeaseId>& batch, const Renewal& renewal) {
  std::vector<std::pair<LeaseId, LeaseNews>> news;
  {
    const std::lock_guard lock(mutex_);
    for (const LeaseId& lease : batch) {
      const auto found = held_.find(lease);
      if (found == held_.end()) continue;
      if (renewal.ended.contains(lease)) {
        held_.erase(found);
        news.emplace_back(lease, LeaseNews::lost);
        continue;
      }
      const bool degraded = renewal.degraded.contains(lease);
      if (!std::exchange(found->second.degraded, degraded) && degraded)
        news.emplace_back(lease, LeaseNews::pool_degraded);
      const auto told = renewal.histories.find(lease);
      if (told == renewal.histories.end()) continue;
      const History &now = told->second, before = std::exchange(found->second.history, now);
      const bool lost_copy = now.copies_lost > before.copies_lost;
      if (now.epoch > before.epoch) news.emplace_back(lease, LeaseNews::moved);
      if (lost_copy) news.emplace_back(lease, LeaseNews::copy_lost);
      if ((lost_copy || before.lacks_copy) && !now.lacks_copy)
        news.emplace_back(lease, LeaseNews::copy_rebuilt);
    }
  }
  if (!listener_) return;
  for (const auto& [lease, kind] : news) listener_(lease, kind, text_of(kind));
}

}  // namespace weft::control
