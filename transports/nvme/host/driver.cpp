// Turning tasks into commands, and taking their completions.
#include "transports/nvme/host/driver.hpp"

#include "transports/nvme/host/controller.hpp"
#include "transports/nvme/host/steps.hpp"

namespace weft::nvme {
namespace {

using program::Task;

constexpr std::uint64_t max_discard_bytes = std::uint64_t{1} << 30;

base::Status status_of(const Completion& completion) noexcept {
  if (completion.code() == Code::write_protected) return WEFT_ERROR_READ_ONLY;
  return completion.succeeded() ? WEFT_OK : WEFT_ERROR_DEVICE;
}

}  // namespace

void Driver::start(Task& task) noexcept {
  if (tasks_++ == 0) {
    context_.lane.region_id = 0;
    silence_.restart();
    if (queue_.wire && queue_.bond->ended) queue_ = {};
  }
  if (take_up(task, backlog_, bounds_)) end(task);
}

void Driver::review(Task& task) noexcept {
  if (move_on(task, backlog_, bounds_)) end(task);
}

void Driver::end(Task& task) noexcept {
  --tasks_;
  ended_.push(task);
}

void Driver::flush() noexcept {
  if (!busy() || (!queue_.wire && !connect())) return;
  if (owed_ != 0 && !blocked_ && !queue_.bond->ended) repay();
  while (!backlog_.empty() && !blocked_ && !queue_.bond->ended) {
    Task& task = backlog_.front();
    if (task.status == WEFT_OK && task.issued < task.size) {
      blocked_ = idle_.empty() || !cut_next(task, nullptr);
    } else {
      backlog_.pop().queued = false;
      review(task);
    }
  }
  if (queue_.wire->flush()) ++context_.stats.doorbells;
}

// False if it has to wait for a completion.
bool Driver::cut_next(Task& task, Debt* debt) noexcept {
  Slot& slot = *idle_.top() = {.debt = debt};
  if (task.op.kind == WEFT_OP_DISCARD) return cut_discard(task, slot);
  if (!is_persist(task)) return cut_transfer(task, slot);

  // What was written before the target lost its cache cannot be flushed any more.
  if (const unsigned losses = controller_->cache_losses;
      std::exchange(cache_losses_seen_, losses) != losses) {
    controller_->cache_losses_told = losses;
    task.touched = true;
    task.fail(WEFT_ERROR_PEER_LOST);
    return true;
  }
  slot = {.task = &task, .cut = {.length = task.size}, .debt = debt};
  post(slot, {.opcode = io::flush});
  return true;
}

bool Driver::cut_transfer(Task& task, Slot& slot) noexcept {
  Wire& wire = *queue_.wire;
  const bool zeros = task.op.kind == WEFT_OP_ZERO;
  const bool in_place = zeros ? limits().has_write_zeroes && !zeroing_fails_ : !task.copied;
  const Span ranks = slot.debt != nullptr ? slot.debt->ranks : Span{task.issued, task.size};
  const Cut cut = plan(task, ranks,
                       {limits().block_bytes, limits().max_transfer_bytes, IoQueue::large_stage_bytes,
                        !in_place ? UINT64_MAX
                        : zeros   ? 0
                                  : wire.min_borrowed_bytes()});
  if (task.write && is_written(cut.blocks)) return false;
  if (cut.direct) {
    // Other loans may be what keeps this one from being made.
    if (!zeros && !wire.borrow(id_of(slot), {cut.data, cut.length}, !task.write))
      return task.copied = in_flight() == 0;
  } else if (cut.blocks.size() <= IoQueue::small_stage_bytes) {
    slot.stage = small_stage(slot);
  } else if (idle_stages_.empty()) {
    return false;
  } else {
    slot.stage = idle_stages_.pop();
  }
  slot = {&task, cut, task.write, task.write && cut.edges.size() != 0, slot.stage, slot.debt};
  post_transfer(slot);
  return true;
}

// Only whole blocks can be given up, and a target may ignore even those.
bool Driver::cut_discard(Task& task, Slot& slot) noexcept {
  const std::uint64_t block = limits().block_bytes;
  const std::uint64_t begin = (task.offset + task.issued + block - 1) / block * block;
  const std::uint64_t end = std::min((task.offset + task.size) / block * block, begin + max_discard_bytes);
  if (begin >= end || !limits().has_deallocate) return task.issued = task.size, true;
  if (is_written({begin, end})) return false;
  const BlockRange range{.blocks = static_cast<std::uint32_t>((end - begin) / block), .first = begin / block};
  slot = {&task, {task.issued, end - task.offset - task.issued, {begin, end}}, true};
  std::memcpy(small_stage(slot), &range, sizeof range);
  post(slot, {.opcode = io::dataset_management, .dword11 = io::deallocate},
       {small_stage(slot), sizeof range});
  return true;
}

// Two writes of one block would each put back what they had read of the other's bytes.
bool Driver::is_written(const Span& blocks) const noexcept {
  std::size_t left = writes_;
  for (const Slot* slot = slots_.data(); left != 0; ++slot) {
    if (!slot->writes) continue;
    if (slot->cut.blocks.meets(blocks)) return true;
    --left;
  }
  return false;
}

std::byte* Driver::small_stage(const Slot& slot) const noexcept {
  return queue_.wire->memory().data() + id_of(slot) * IoQueue::small_stage_bytes;
}

void Driver::post_transfer(Slot& slot) noexcept {
  const Cut& cut = slot.cut;
  const Span& blocks = slot.reading_edges ? cut.edges : cut.blocks;
  const bool write = slot.writes && !slot.reading_edges;
  if (write && !cut.direct) copy_staged(*slot.task, cut, slot.stage);
  std::byte* const data = cut.direct ? cut.data : slot.stage + (blocks.begin - cut.blocks.begin);
  const int shift = std::countr_zero(limits().block_bytes);
  const std::uint64_t first = blocks.begin >> shift;
  post(slot,
       {.opcode = data == nullptr ? io::write_zeroes
                  : write         ? io::write
                                  : io::read,
        .dword10 = static_cast<std::uint32_t>(first),
        .dword11 = static_cast<std::uint32_t>(first >> 32),
        .dword12 = static_cast<std::uint32_t>((blocks.size() >> shift) - 1)},
       {data, data == nullptr ? 0 : blocks.size()});
}

// The slot is the top of the idle ones, unless it is in flight already and has just read its edges.
void Driver::post(Slot& slot, Command command, std::span<std::byte> data) noexcept {
  const bool fresh = !idle_.empty() && idle_.top() == &slot;
  if (fresh) {
    idle_.pop();
    ++slot.task->parts;
    if (slot.debt != nullptr) {
      slot.debt->in_flight = true;
    } else {
      slot.task->issued += slot.cut.length;
    }
    writes_ += slot.writes;
  }
  context_.stats.round_trips += in_flight() == 1;
  ++context_.stats.messages;
  context_.count_bytes(data.size());
  command.id = id_of(slot);
  command.space = limits().space;
  queue_.wire->post(command, data);
}

bool Driver::poll() noexcept {
  if (!busy()) return false;
  bool heard = false;
  if (queue_.wire) {
    for (const Completion& completion : queue_.wire->poll(heard)) complete(completion);
  }
  watch(heard);
  flush();
  return heard;
}

void Driver::complete(const Completion& completion) noexcept {
  Slot& slot = slots_[completion.id];
  Task& task = *slot.task;
  if (completion.blames_path()) {
    blamed_ = {Fault::Kind::broken, "it says that the namespace cannot be reached this way"};
    return;
  }
  base::Status status = status_of(completion);
  // A target may offer these commands over a device that has neither, as Linux's does.
  if (status == WEFT_ERROR_DEVICE && task.op.kind == WEFT_OP_DISCARD) status = WEFT_OK;
  if (status == WEFT_ERROR_DEVICE && task.op.kind == WEFT_OP_ZERO && slot.cut.direct) {
    zeroing_fails_ = true;
    task.touched = true;
    owe(slot);
    return release(slot);
  }
  if (std::exchange(slot.reading_edges, false)) {
    if (status == WEFT_OK && task.status == WEFT_OK) return post_transfer(slot);
  } else if (slot.writes) {
    task.touched |= status != WEFT_ERROR_READ_ONLY;
  } else if (status == WEFT_OK && slot.stage != nullptr) {
    copy_staged(task, slot.cut, slot.stage);
  }
  if (Debt* const debt = slot.debt) *debt = {&task, {slot.cut.rank + slot.cut.length, debt->ranks.end}};
  task.fail(status);
  release(slot);
  review(task);
}

void Driver::release(Slot& slot) noexcept {
  --slot.task->parts;
  writes_ -= slot.writes;
  if (slot.stage != nullptr && slot.stage != small_stage(slot)) idle_stages_.push(slot.stage);
  slot = {};
  idle_.push(&slot);
  blocked_ = false;
}

}  // namespace weft::nvme
