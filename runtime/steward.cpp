#include "runtime/steward.hpp"

#include <poll.h>

#include "allocator/host/stripes.hpp"

namespace weft::runtime {

Steward::Holding::~Holding() { allocator::release_stripes(stripe_count); }

Steward::Squeeze::Squeeze(Steward& steward) noexcept : steward_(steward) {
  const Lock lock(steward_.mutex_);
  ++steward_.squeezes_;
}

Steward::Squeeze::~Squeeze() {
  const Lock lock(steward_.mutex_);
  if (--steward_.squeezes_ == 0 && !steward_.wishing_.empty()) steward_.wake();
}

void Steward::Squeeze::make_room(const std::function<bool(const Region&)>& in_the_way) {
  Lock lock(steward_.mutex_);
  steward_.progress_.wait(lock, [&] { return steward_.fetching_ == nullptr; });
  for (auto next = steward_.stocked_.begin(); next != steward_.stocked_.end();) {
    Account& account = *next++;
    const auto& leases = account.ready_->leases;
    if (std::none_of(leases.begin(), leases.end(), [&](const auto& lease) { return in_the_way(*lease); }))
      continue;
    steward_.send_back(account, steward_.withdraw(account));
    account.refused_ = true;
  }
  steward_.await_returns(steward_.given_, lock);
}

void Steward::wish(Account& account, const allocator::Growth& growth) noexcept {
  const Lock lock(mutex_);
  if (fetching_ == &account) called_off_ = false;
  if (account.ready_ || account.refused_ || fetching_ == &account) return;
  if (!std::exchange(account.wish_, growth)) {
    wishing_.push_back(account);
    wake();
  }
}

void Steward::call_off(Account& account) noexcept {
  const Lock lock(mutex_);
  if (fetching_ == &account) called_off_ = true;
  if (auto ready = withdraw(account)) {
    send_back(account, std::move(ready));
    wake();
  }
}

std::unique_ptr<Steward::Holding> Steward::collect(Account& account, bool& waited) noexcept {
  Lock lock(mutex_);
  waited = fetching_ == &account;
  if (waited) called_off_ = false;
  progress_.wait(lock, [&] { return fetching_ != &account; });
  account.refused_ = false;
  return withdraw(account);
}

void Steward::give(Account& account, std::unique_ptr<Holding> holding) noexcept {
  const Lock lock(mutex_);
  account.refused_ = false;
  send_back(account, std::move(holding));
  wake();
}

void Steward::settle(Account& account) noexcept {
  Lock lock(mutex_);
  progress_.wait(lock, [&] { return fetching_ != &account; });
  if (auto ready = withdraw(account)) send_back(account, std::move(ready));
  await_returns(account.last_return_, lock);
}

std::unique_ptr<Steward::Holding> Steward::withdraw(Account& account) noexcept {
  account.unlink();
  account.wish_.reset();
  account.ready_bytes_ = 0;
  return std::move(account.ready_);
}

void Steward::send_back(Account& account, std::unique_ptr<Holding> holding) noexcept {
  returning_.push_back(*holding.release());
  account.last_return_ = ++given_;
}

/// The caller does the work if nobody is at it, since the thread may be in a long fetch or may not exist.
void Steward::await_returns(std::uint64_t count, Lock& lock) noexcept {
  while (returned_ < count) {
    if (returning_one_) {
      progress_.wait(lock);
    } else {
      return_next(lock);
    }
  }
  if (!returning_.empty()) wake();
}

/// One at a time, so that `returned_` tells which are done.
void Steward::return_next(Lock& lock) noexcept {
  std::unique_ptr<Holding> holding(&returning_.front());
  returning_.pop_front();
  returning_one_ = true;
  lock.unlock();
  holding.reset();
  lock.lock();
  returning_one_ = false;
  ++returned_;
  progress_.notify_all();
}

void Steward::fetch_next(Lock& lock) noexcept {
  Account& account = wishing_.front();
  const allocator::Growth growth = account.wish_.value_or(allocator::Growth{});
  withdraw(account);
  fetching_ = &account;
  called_off_ = false;
  lock.unlock();
  std::unique_ptr<Holding> holding = account.fetch(growth);
  lock.lock();
  fetching_ = nullptr;
  account.refused_ = !holding;
  if (holding && called_off_) {
    send_back(account, std::move(holding));
  } else if (holding) {
    account.ready_bytes_ = holding->bytes.size();
    account.ready_ = std::move(holding);
    stocked_.push_back(account);
  }
  progress_.notify_all();
}

void Steward::wake() noexcept {
  thread_.bell().ring();
  if (started_) return;
  try {
    thread_.start("weft-steward", [this] { run(); });
    started_ = true;
  } catch (const std::exception&) {
    // The work keeps until the next try, or until a heap needs it done and does it.
    return;
  }
}

void Steward::run() noexcept {
  while (!thread_.stopping()) {
    pollfd bell{.fd = thread_.bell().fd(), .events = POLLIN};
    ::poll(&bell, 1, -1);
    thread_.bell().clear();
    // Returns come first, because they make room for what is wished.
    for (Lock lock(mutex_);;) {
      if (!returning_.empty() && !returning_one_) {
        return_next(lock);
      } else if (!wishing_.empty() && squeezes_ == 0) {
        fetch_next(lock);
      } else {
        break;
      }
    }
  }
}

}  // namespace weft::runtime
