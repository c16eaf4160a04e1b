// A chain on a block region, which its holder runs step by step.
#pragma once

#include "transports/program/task.hpp"

namespace weft::nvme {

/// Runs a chain up to its next step that needs the namespace, and makes that the transfer in hand. False if
/// the chain has ended.
bool resume_chain(program::Task& task, const program::Bounds& bounds) noexcept;
/// The transfer in hand has succeeded.
void end_step(program::Task& task) noexcept;

/// Of what is in hand.
bool is_persist(const program::Task& task) noexcept;

}  // namespace weft::nvme
