#include "control/service/replicas/seat.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "control/redfish/quiet_thread.hpp"

namespace weft::control {

using namespace std::chrono_literals;

Succession::Succession(std::chrono::nanoseconds timeout)
    : beat(std::chrono::ceil<std::chrono::milliseconds>(
          std::clamp<std::chrono::nanoseconds>(timeout, 1s, 5s) / 20)),
      idle(8 * beat),
      trust(6 * beat) {}

Seat::Seat(std::unique_ptr<Database> database, std::chrono::milliseconds trust, const Succession& times)
    : database_(std::move(database)),
      times_(times),
      free_from_(Clock::now() + trust),
      heart_(start_quiet_thread([this] { beat(); })) {}

Seat::~Seat() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  heart_.join();
  try {
    if (begun_ && !lost_) database_->set_trust(0ms);
  } catch (const Error&) {
    // The successor then waits.
  }
}

void Seat::begin() {
  use([&] { database_->set_trust(times_.trust); });
  begun_ = true;
}

void Seat::announce(const Leader& leader) {
  use([&] { database_->announce(leader); });
}

/// The lock was held when the server answered, which was after the call began.
void Seat::use(const std::function<void()>& call) try {
  const Clock::time_point start = Clock::now();
  call();
  trusted_until_ = start + times_.trust;
} catch (const Error& error) {
  if (!lost_.exchange(true))
    base::log(base::LogLevel::warning, "this replica no longer leads: {}", error.what());
  throw;
}

void Seat::confirm() noexcept try {
  use([&] { database_->ping(); });
} catch (const std::exception&) {
  lost_ = true;
}

bool Seat::held() noexcept {
  while (!lost_ && Clock::now() >= trusted_until_.load()) confirm();
  return !lost_;
}

void Seat::beat() {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, times_.beat, [&] { return stopping_; }) && !lost_) confirm();
}

std::map<std::string, std::string> Seat::load(Kind kind) {
  std::map<std::string, std::string> documents;
  use([&] { documents = database_->load(kind); });
  return documents;
}

Store::Changes Seat::dump() {
  Changes records;
  use([&] { records = database_->dump(); });
  return records;
}

void Seat::commit(const Changes& changes) {
  use([&] { database_->commit(changes); });
}

}  // namespace weft::control
