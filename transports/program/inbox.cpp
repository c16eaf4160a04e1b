#include "transports/program/inbox.hpp"

#include <algorithm>
#include <thread>

#include "transports/clock.hpp"

namespace weft::program {

Inbox::Inbox() noexcept {
  for (std::size_t index = 0; index < capacity; ++index) slots_[index].turn = index;
  sem_init(&waiting_, 0, 0);
}

Inbox::~Inbox() { sem_destroy(&waiting_); }

base::Status Inbox::push(std::span<const std::byte> message) noexcept {
  if (message.size() > WEFT_MAX_MESSAGE) return WEFT_ERROR_LIMIT_EXCEEDED;
  std::uint64_t number = pushed_;
  do {
    if (slots_[number % capacity].turn < number) return WEFT_ERROR_BUSY;
  } while (!pushed_.compare_exchange_weak(number, number + 1));

  Slot& slot = slots_[number % capacity];
  slot.size = message.size();
  std::copy(message.begin(), message.end(), slot.bytes.begin());
  slot.turn = number + 1;
  sem_post(&waiting_);
  return WEFT_OK;
}

bool Inbox::await_message(std::uint64_t timeout_ns) noexcept {
  if (sem_trywait(&waiting_) == 0) return true;
  if (timeout_ns == 0) return false;
  const timespec deadline = to_timespec(deadline_after(timeout_ns).time_since_epoch());
  int result = 0;
  do {
    result = sem_clockwait(&waiting_, CLOCK_MONOTONIC, &deadline);
  } while (result != 0 && errno == EINTR);
  return result == 0;
}

base::Status Inbox::pop(std::byte* buffer, std::uint64_t timeout_ns, std::size_t& size) noexcept {
  if (!await_message(timeout_ns)) return WEFT_ERROR_TIMED_OUT;
  const std::uint64_t number = popped_++;
  Slot& slot = slots_[number % capacity];
  // A later sender may have posted while this message's sender is still copying.
  while (slot.turn != number + 1) std::this_thread::yield();
  size = slot.size;
  std::copy_n(slot.bytes.begin(), size, buffer);
  slot.turn = number + capacity;
  return WEFT_OK;
}

}  // namespace weft::program
