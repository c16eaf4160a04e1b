// Operations that failed because their region has left its server. They wait until it is found, and go again.
#include "runtime/queue.hpp"
#include "transports/program/primary.hpp"

namespace weft::runtime {
namespace {

using namespace std::chrono_literals;
using program::Task;

// The service needs up to one time-out to notice a silent server, and may then have to wait for another.
constexpr int timeouts_of_patience = 2;
// Between two tries, if the service sees nothing wrong with the server.
constexpr auto pause = 10ms;

// A put that came twice could undo what another holder did in between, such as take a lock that it had freed.
// One of this size is never cut in two, so one receipt covers it.
constexpr std::size_t max_stamped_put_bytes = 4096;

bool needs_receipt(const Task& task) noexcept {
  const weft_op& op = task.op;
  if (op.kind == WEFT_OP_PUT) return op.region_layout == nullptr && task.size <= max_stamped_put_bytes;
  return (op.kind == WEFT_OP_ATOMIC || op.kind == WEFT_OP_CHAIN) && program::writes(op);
}

// A larger put is not atomic in any case, and a mirror knows what else it has run.
bool can_repeat(const Task& task, Clock::time_point now) noexcept {
  return !task.touched || task.is_transfer() ||
         (task.once.queue != 0 && now - task.once_since < program::receipt_lifetime / 2);
}

}  // namespace

void Queue::stamp(Task& task) noexcept {
  if (task.once.queue != 0 || !needs_receipt(task)) return;
  const bool prepared =
      !std::less<>()(&task, tasks_.data()) && std::less<>()(&task, tasks_.data() + tasks_.size());
  task.once = {identity_, ++last_serial_,
               static_cast<std::uint32_t>(prepared ? &task - tasks_.data() + 1 : 0), 0};
  task.once_since = Clock::now();
}

bool Queue::keep_as_stray(Task& task) noexcept {
  if (task.attachments == nullptr) return false;
  const Region& region = region_of(task.op.region);
  const bool cut_off = task.status == WEFT_ERROR_LEASE_ENDED || task.status == WEFT_ERROR_PEER_LOST ||
                       task.status == WEFT_ERROR_TIMED_OUT;
  // A server that gives up a moved copy ends its holds, and its refusal can overtake the news on the tether.
  const bool copy_given_up = task.status == WEFT_ERROR_LEASE_ENDED && task.attachments->is_ordered();
  const bool may_have_left = task.status == WEFT_ERROR_STALE_EPOCH || copy_given_up ||
                             (cut_off && (region.is_mirrored() || task.attachments->outdated()));
  if (!may_have_left || !region.can_move() || region.ended() || links_.inherited()) return false;

  const Clock::time_point now = Clock::now();
  const bool first = task.gives_up == Clock::time_point();
  if (first) task.gives_up = now + timeouts_of_patience * links_.timeout();
  if (task.turn == region.turn()) region.pursue(first ? 0ms : pause);
  if (!can_repeat(task, now)) return false;
  strays_.push(task);
  return true;
}

void Queue::send_strays() noexcept {
  const Clock::time_point now = Clock::now();
  for (program::TaskList waiting = std::exchange(strays_, {}); !waiting.empty();) {
    Task& task = waiting.pop();
    const Region& region = region_of(task.op.region);
    if (region.ended() || links_.inherited()) {
      task.status = region.ended() ? WEFT_ERROR_LEASE_ENDED : WEFT_ERROR_FORKED;
    } else if (now >= task.gives_up || !can_repeat(task, now)) {
      if (task.status != WEFT_ERROR_TIMED_OUT) task.status = WEFT_ERROR_PEER_LOST;
    } else if (task.turn == region.turn()) {
      strays_.push(task);
      continue;
    } else {
      task.status = WEFT_OK;
      task.rails_tried = 0;
      task.rewind();
      if (set_out(task)) continue;
    }
    task.attachments = nullptr;
    links_.ended().push(task);
  }
  links_.flush();
}

// Nothing wakes the queue when a region is found.
Clock::duration Queue::longest_sleep() const noexcept {
  return strays_.empty() ? Clock::duration::max() : 250us;
}

}  // namespace weft::runtime
