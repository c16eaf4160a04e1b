// A task's course on a block region, where its holder runs a chain step by step.
#pragma once

#include "transports/program/task.hpp"

namespace weft::nvme {

/// Runs a chain up to its next step that needs the namespace, and makes that the transfer in hand. False if
/// the chain has ended.
bool resume_chain(program::Task& task, const program::Bounds& bounds) noexcept;
/// The transfer in hand has succeeded.
void end_step(program::Task& task) noexcept;

/// Puts a task in line if it has more to cut, and else moves it on once none of its parts is out. True if it
/// has ended.
inline bool move_on(program::Task& task, program::TaskList& line, const program::Bounds& bounds) noexcept {
  if (task.queued) return false;
  while (task.status != WEFT_OK || task.issued >= task.size) {
    if (task.parts != 0) return false;
    if (task.status != WEFT_OK || !task.bulk) return true;
    end_step(task);
    if (!resume_chain(task, bounds)) return true;
  }
  task.queued = true;
  line.push(task);
  return false;
}
/// The same for a new task.
inline bool take_up(program::Task& task, program::TaskList& line, const program::Bounds& bounds) noexcept {
  return (task.op.kind == WEFT_OP_CHAIN && !resume_chain(task, bounds)) || move_on(task, line, bounds);
}
/// Of what is in hand.
bool is_persist(const program::Task& task) noexcept;

}  // namespace weft::nvme
