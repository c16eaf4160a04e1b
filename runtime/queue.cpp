#include "runtime/queue.hpp"

#include "transports/patience.hpp"

namespace weft::runtime {
namespace {

using namespace std::chrono_literals;
using base::Status;
using program::Task;

// Longer than a large transfer's part takes, so that a stream never pays for a wake-up.
constexpr auto polling_limit = 2ms;

[[gnu::always_inline]] inline Status admit(const weft_op& op, std::uint64_t& size) noexcept {
  if (op.region == nullptr) return WEFT_ERROR_INVALID_ARGUMENT;
  const Region& region = region_of(op.region);
  return region.ended() ? WEFT_ERROR_LEASE_ENDED : program::admit(op, region.memory().bounds, size);
}

weft_completion completion_of(const Task& task) noexcept {
  if (task.status == WEFT_OK) return {task.op.tag, WEFT_OK, WEFT_APPLIED, 0};
  const weft_outcome outcome = task.touched ? WEFT_OUTCOME_UNKNOWN : WEFT_NOT_APPLIED;
  return {task.op.tag, task.status, static_cast<std::uint16_t>(outcome), task.step};
}

void aim(Task& task) noexcept {
  const weft_op& op = task.op;
  task.offset = op.offset;
  task.buffer = static_cast<std::byte*>(op.buffer);
  task.write = op.kind != WEFT_OP_CHAIN && program::writes(op);
}

std::uint32_t depth_of(const weft_queue_options& options) {
  if (options.depth > WEFT_MAX_DEPTH) {
    base::fail(Errc::limit_exceeded, "a queue's depth is at most {}, not {}", WEFT_MAX_DEPTH, options.depth);
  }
  return options.depth == 0 ? Queue::default_depth : options.depth;
}

}  // namespace

Queue::Queue(std::shared_ptr<Runtime> runtime, const weft_queue_options& options)
    : runtime_(std::move(runtime)),
      links_(*runtime_, options.timeout_ns == 0 ? runtime_->config().timeout : from_ns(options.timeout_ns)),
      tasks_(depth_of(options)) {
  for (auto task = tasks_.rbegin(); task != tasks_.rend(); ++task)
    task->next = std::exchange(unused_, &*task);
}

Queue::~Queue() {
  advance_until([this] { return !outstanding(); });
}

template <class Done>
void Queue::advance_until(Done done) noexcept {
  Patience patience(polling_limit);
  while (!done()) {
    if (advance()) {
      patience.renew();
    } else if (!patience.keep_polling(Clock::now())) {
      links_.sleep(longest_sleep());
    }
  }
}

bool Queue::advance() noexcept {
  const bool moved = links_.poll();
  if (!strays_.empty()) [[unlikely]]
    send_strays();
  return collect() || moved;
}

// Ends what the links have finished, and starts what that lets through a fence.
bool Queue::collect() noexcept {
  if (links_.ended().empty()) return false;
  do {
    while (!links_.ended().empty()) {
      Task& task = links_.ended().pop();
      if (task.status != WEFT_OK && keep_as_stray(task)) continue;
      if (&task == blocking_) {
        blocking_ = nullptr;
      } else {
        --running_;
        end(task);
      }
    }
    if (!submitted_.empty()) launch();
  } while (!links_.ended().empty());
  return true;
}

Status Queue::execute(const weft_op& op) noexcept {
  std::uint64_t size = 0;
  if (const Status status = admit(op, size)) return refuse(status);
  {
    const Region& region = region_of(op.region);
    const Visit visit(*this, region.view);
    if (const Route& route = region.route(); route.is_mapped()) {
      std::uint16_t step = 0;
      const Status status = program::execute(op, size, route.memory, step);
      return status == WEFT_OK ? status : fail_in_place(status, step);
    }
  }
  return execute_remotely(op, size);
}

Status Queue::run(const weft_region* region, weft_chain* chain) noexcept {
  auto* const built = static_cast<program::Chain*>(chain);
  // An open view stands for a mapped region whose lease has not ended.
  if (region != nullptr && built != nullptr && built->complete() &&
      weft_view_covers(&region->view, 0, 0, 1)) {
    const Visit visit(*this, region->view);
    if (const Route& route = region_of(region).route(); route.is_mapped()) [[likely]] {
      built->reset();
      std::uint16_t step = 0;
      const Status status = program::run(*built, route.memory, step);
      return status == WEFT_OK ? status : fail_in_place(status, step);
    }
  }
  return execute({.kind = WEFT_OP_CHAIN, .region = region, .chain = chain});
}

Status Queue::fail_in_place(Status status, std::uint16_t step) noexcept {
  refuse(status, step);
  if (program::leaves_doubt(status)) last_failure_.outcome = WEFT_OUTCOME_UNKNOWN;
  return status;
}

inline link::Express Queue::take_lane(std::uint64_t offset, void* buffer, std::size_t size,
                                      weft_op_kind kind) noexcept {
  link::Shortcut& shortcut = *links_.lane().shortcut;
  if (kind == WEFT_OP_PUT) [[likely]]
    return shortcut.put(offset, buffer, size);
  return kind == WEFT_OP_GET ? shortcut.get(offset, buffer, size) : link::Express::declined;
}

// A small transfer on an idle link needs no task, unless it turns out slow or fails.
Status Queue::transfer(const weft_region* region, std::uint64_t offset, void* buffer, std::size_t size,
                       weft_op_kind kind) noexcept {
  link::Express outcome = link::Express::declined;
  if (region != nullptr && buffer != nullptr && region_of(region).id() == links_.lane().region_id &&
      !region_of(region).ended() && !links_.inherited()) [[likely]] {
    outcome = take_lane(offset, buffer, size, kind);
    if (outcome == link::Express::done) [[likely]]
      return WEFT_OK;
  }
  return transfer_slowly({.kind = kind, .region = region, .offset = offset, .buffer = buffer, .size = size},
                         outcome);
}

[[gnu::noinline]] Status Queue::transfer_slowly(const weft_op& op, link::Express so_far) noexcept {
  if (so_far == link::Express::declined && op.region != nullptr && op.buffer != nullptr) {
    const Region& region = region_of(op.region);
    const Route& route = region.route();
    link::Link* link = route.is_mapped() || route.path == Path::nvme || region.ended()
                           ? nullptr
                           : links_.latest_for(*route.attachments);
    if (link != nullptr && link->open_lane(region.id(), *route.attachments))
      so_far = take_lane(op.offset, op.buffer, op.size, op.kind);
  }
  if (so_far == link::Express::done) return WEFT_OK;
  return so_far == link::Express::declined ? execute(op) : finish_express(op);
}

Status Queue::finish_express(const weft_op& op) noexcept {
  Task task(op, 0);
  task.size = op.size;
  aim(task);
  task.attachments = links_.lane().attachments;
  // The route may have changed since the lane was opened.
  task.turn = region_of(op.region).turn() - 1;
  task.attachment = &(*task.attachments)[0];
  links_.lane().link->adopt(task);
  return block_on(task);
}

[[gnu::noinline]] Status Queue::execute_remotely(const weft_op& op, std::uint64_t size) noexcept {
  Task task(op, 0);
  task.size = size;
  aim(task);
  if (set_out(task)) return block_on(task);
  if (task.status != WEFT_OK) last_failure_ = completion_of(task);
  return task.status;
}

inline Status Queue::block_on(Task& task) noexcept {
  blocking_ = &task;
  links_.flush();
  advance_until([this] { return blocking_ == nullptr; });
  if (task.status != WEFT_OK) last_failure_ = completion_of(task);
  return task.status;
}

bool Queue::set_out(Task& task) noexcept {
  const Region& region = region_of(task.op.region);
  task.turn = region.turn();
  const Route* route = nullptr;
  {
    const Visit visit(*this, region.view);
    route = &region.route();
    if (route->is_mapped()) {
      task.status = program::execute(task.op, task.size, route->memory, task.step);
      task.touched = program::leaves_doubt(task.status);
      return false;
    }
  }
  return hand_to_link(task, region, *route);
}

bool Queue::hand_to_link(Task& task, const Region& region, const Route& route) noexcept {
  if (region.birth().inherited() || birth().inherited()) {
    task.status = WEFT_ERROR_FORKED;
    return false;
  }
  // Another runtime's tether could be gone before this queue's link to it.
  if (&region.runtime() != runtime_.get()) {
    task.status = WEFT_ERROR_INVALID_ARGUMENT;
    return false;
  }
  if (task.is_transfer() && task.size == 0) return false;

  if (region.is_mirrored()) stamp(task);
  const Status status = route.controller ? links_.start(task, route.controller, route.memory.bounds)
                        : route.stripes  ? links_.start(task, route.stripes, route.memory.bounds)
                                         : links_.start(task, *route.attachments);
  task.fail(status);
  return status == WEFT_OK;
}

Status Queue::prepare(const weft_op& op) noexcept {
  if (unused_ == nullptr) return WEFT_ERROR_BUSY;
  Task& task = *std::exchange(unused_, unused_->next);
  std::construct_at(&task, op, failures_reaped_);
  prepared_.push(task);
  return WEFT_OK;
}

void Queue::submit() noexcept {
  submitted_.splice(prepared_);
  launch();
  collect();
}

void Queue::launch() noexcept {
  while (!submitted_.empty()) {
    Task& task = submitted_.front();
    const bool fenced = (task.op.flags & WEFT_FENCED) != 0;
    if (fenced && running_ != 0) break;
    submitted_.pop();

    // At a fence every earlier task has ended and no later one has started, so the count is of those before.
    task.status =
        fenced && failures_ != task.failures_reaped ? WEFT_ERROR_CANCELLED : admit(task.op, task.size);
    if (task.status == WEFT_OK) {
      aim(task);
      if (set_out(task)) {
        ++running_;
        continue;
      }
    }
    end(task);
  }
  links_.flush();
}

void Queue::end(Task& task) noexcept {
  weft_counter* const counter = task.op.counter;
  if (task.status != WEFT_OK) {
    ++failures_;
    if (counter != nullptr) ++counter->failed;
  } else if (counter != nullptr) {
    ++counter->succeeded;
    task.next = std::exchange(unused_, &task);
    return;
  }
  unreaped_.push(task);
}

std::size_t Queue::reap(std::span<weft_completion> completions, std::size_t at_least) noexcept {
  if (running_ != 0) advance();
  std::size_t count = 0;
  advance_until([&] {
    for (; count < completions.size() && !unreaped_.empty(); ++count) {
      Task& task = unreaped_.pop();
      completions[count] = completion_of(task);
      failures_reaped_ += task.status != WEFT_OK;
      task.next = std::exchange(unused_, &task);
    }
    return count >= std::min(at_least, completions.size()) || !outstanding();
  });
  return count;
}

void Queue::wait(const weft_counter* counter, std::uint64_t total) noexcept {
  submit();
  advance_until([&] {
    return !outstanding() || (counter != nullptr && counter->succeeded + counter->failed >= total);
  });
}

// A plain store wakes nobody, so this polls: at full speed at first, and then ever more rarely.
Status Queue::wait_until(const weft_op& load, const std::uint64_t& seen, weft_compare compare,
                         std::uint64_t value, std::uint64_t timeout_ns) noexcept {
  Patience patience(polling_limit);
  std::optional<Clock::time_point> deadline;
  for (;;) {
    if (const Status status = execute(load)) return status;
    if (program::holds_as(load.type, seen, compare, value)) return WEFT_OK;

    const Clock::time_point now = Clock::now();
    if (!deadline) deadline = now + from_ns(timeout_ns);
    if (now >= *deadline) return refuse(WEFT_ERROR_TIMED_OUT);
    if (running_ != 0 && advance()) {
      patience.renew();
    } else if (!patience.keep_polling(now)) {
      links_.sleep(std::min<Clock::duration>({patience.waited(now) / 16, 1ms, *deadline - now}));
    }
  }
}

}  // namespace weft::runtime
