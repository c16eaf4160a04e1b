// How a driver gets an I/O queue, how it loses one, and how it makes up for that.
#include <algorithm>

#include "transports/nvme/host/controller.hpp"
#include "transports/nvme/host/driver.hpp"

namespace weft::nvme {
namespace {

using namespace std::chrono_literals;
using program::Task;

// A task that is in flight at so many losses may well be their cause.
constexpr unsigned max_attempts = 16;

}  // namespace

Driver::Driver(std::shared_ptr<Controller> controller, const program::Bounds& bounds, link::Context& context,
               program::TaskList& ended) noexcept
    : controller_(std::move(controller)),
      bounds_(bounds),
      context_(context),
      ended_(ended),
      cache_losses_seen_(controller_->cache_losses_told) {}

Driver::~Driver() {
  if (queue_.wire) controller_->give_back(std::move(queue_));
}

bool Driver::connect() noexcept {
  if (controller_->is_haunted() && !controller_->lease_has_ended()) return false;
  base::Status refusal = WEFT_OK;
  queue_ = controller_->take_queue(refusal);
  if (refusal != WEFT_OK) fail_backlog(refusal);
  if (!queue_.wire) return false;

  idle_ = {};
  idle_stages_ = {};
  for (std::size_t id = limits().depth; id-- > 0;) idle_.push(&slots_[id]);
  for (std::size_t index = 1; index <= IoQueue::large_stages; ++index)
    idle_stages_.push(queue_.wire->memory().last(index * IoQueue::large_stage_bytes).data());
  return true;
}

void Driver::watch(bool heard) noexcept {
  if (heard) silence_.restart();
  if (queue_.wire) {
    const Fault fault = queue_.wire->fault() ? queue_.wire->fault() : blamed_;
    if (fault) return drop(fault, fault.kind == Fault::Kind::malformed ? WEFT_ERROR_MALFORMED : WEFT_OK);
    // The target may yet finish these writes, which ends the doubt about them.
    if (queue_.bond->ended) {
      if (haunted_until_ == Clock::time_point{}) haunted_until_ = Clock::now() + limits().afterlife;
      if (writes_ == 0 || Clock::now() >= haunted_until_) return drop({Fault::Kind::broken}, WEFT_OK);
    }
  }
  if (heard || !silence_.has_lasted(context_.timeout)) return;
  if (!queue_.wire) return fail_backlog(controller_->absence());
  drop({Fault::Kind::broken, "it has left commands unanswered"}, WEFT_ERROR_TIMED_OUT);
}

// With a verdict, that is the end of every task. Else they wait for the next I/O queue.
void Driver::drop(const Fault& fault, base::Status verdict) noexcept {
  const Clock::time_point until = std::exchange(haunted_until_, {});
  if (writes_ != 0 && !(fault.kind == Fault::Kind::closed && limits().drains_first))
    controller_->haunt(until != Clock::time_point{} ? until : Clock::now() + limits().afterlife);
  controller_->report(*queue_.bond, fault);
  queue_ = {};
  take_back(base::status_of(fault.code()));
  if (verdict != WEFT_OK) fail_backlog(verdict);
}

void Driver::take_back(base::Status if_hopeless) noexcept {
  for (Slot& slot : slots_) {
    const Slot lost = std::exchange(slot, {});
    if (lost.task == nullptr) continue;
    Task& task = *lost.task;
    task.touched |= lost.writes && !lost.reading_edges;
    // A discard is only advice.
    if (task.op.kind != WEFT_OP_DISCARD) owe(lost);
    --task.parts;
    const bool last =
        std::none_of(slots_.begin(), slots_.end(), [&](const Slot& other) { return other.task == &task; });
    if (last && ++task.rails_tried == max_attempts) task.fail(if_hopeless);
    review(task);
  }
  writes_ = 0;
  blocked_ = false;
  blamed_ = {};
}

void Driver::owe(const Slot& slot) noexcept {
  if (slot.debt != nullptr) {
    slot.debt->in_flight = false;
    return;
  }
  Debt& debt =
      *std::find_if(debts_.begin(), debts_.end(), [](const Debt& one) { return one.task == nullptr; });
  debt = {slot.task, {slot.cut.rank, slot.cut.rank + slot.cut.length}};
  ++slot.task->parts;
  ++owed_;
}

void Driver::repay() noexcept {
  for (Debt& debt : debts_) {
    while (debt.task != nullptr && !debt.in_flight) {
      if (debt.task->status != WEFT_OK || debt.ranks.size() == 0) {
        settle(debt);
      } else if (idle_.empty() || !cut_next(*debt.task, &debt)) {
        break;
      }
    }
  }
  blocked_ = owed_ != 0;
}

void Driver::settle(Debt& debt) noexcept {
  Task& task = *std::exchange(debt, {}).task;
  --task.parts;
  --owed_;
  review(task);
}

// Nothing is in flight.
void Driver::fail_backlog(base::Status status) noexcept {
  for (Debt& debt : debts_) {
    if (debt.task == nullptr) continue;
    debt.task->fail(status);
    settle(debt);
  }
  while (!backlog_.empty()) {
    Task& task = backlog_.pop();
    task.queued = false;
    task.fail(status);
    review(task);
  }
}

void Driver::abandon() noexcept {
  if (!busy()) return;
  [[maybe_unused]] const Wire* const parents = queue_.wire.release();
  take_back(WEFT_ERROR_FORKED);
  fail_backlog(WEFT_ERROR_FORKED);
}

Clock::duration Driver::prepare_to_sleep() noexcept {
  if (!queue_.wire || queue_.bond->ended) return silence_.tick();
  if ((!backlog_.empty() || owed_ != 0) && !blocked_) return {};
  switch (queue_.wire->prepare_to_sleep()) {
    case Wire::Sleep::never: return {};
    case Wire::Sleep::briefly: return silence_.tick();
    default: return std::min<Clock::duration>(context_.timeout / 8, 50ms);
  }
}

}  // namespace weft::nvme
