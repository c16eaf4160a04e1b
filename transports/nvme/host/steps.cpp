#include "transports/nvme/host/steps.hpp"

namespace weft::nvme {
namespace {

using program::Task;

const program::Step& step_of(const Task& task) noexcept {
  return program::chain_of(task.op).steps()[task.step];
}

// The executor has found that the step it stopped at is in bounds.
void begin_step(Task& task) noexcept {
  using enum program::Code;
  const program::Step& step = step_of(task);
  const std::span values = program::chain_of(task.op).values();
  const std::uint64_t operand = values[step.value_b] + step.b;
  task.bulk = true;
  task.write = step.code == put || step.code == store;
  task.offset = values[step.value_a] + step.a;
  task.word = step.code == store ? operand : 0;
  task.buffer =
      step.has_buffer() ? reinterpret_cast<std::byte*>(step.c) : reinterpret_cast<std::byte*>(&task.word);
  task.size = step.has_buffer() ? step.b : step.code == persist ? operand : step.type;
  task.issued = 0;
}

}  // namespace

bool resume_chain(Task& task, const program::Bounds& bounds) noexcept {
  program::Chain& chain = program::chain_of(task.op);
  program::Run run{.steps = chain.steps(), .values = chain.values().data(), .next = task.step};
  for (; (task.status = program::run({.bounds = bounds}, run)) == WEFT_OK && run.next != run.steps.size();
       ++run.next) {
    task.step = static_cast<std::uint16_t>(run.next);
    begin_step(task);
    if (task.size != 0) return true;
  }
  task.step = static_cast<std::uint16_t>(run.next);
  return false;
}

void end_step(Task& task) noexcept {
  const program::Step& step = step_of(task);
  if (step.code == program::Code::load) program::chain_of(task.op).values()[step.result] = task.word;
  task.bulk = task.touched = false;
  ++task.step;
}

bool is_persist(const Task& task) noexcept {
  return task.bulk ? step_of(task).code == program::Code::persist : task.op.kind == WEFT_OP_PERSIST;
}

}  // namespace weft::nvme
