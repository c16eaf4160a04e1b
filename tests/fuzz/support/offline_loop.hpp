// control::Loop without a network or a clock. A program that links offline_loop.cpp gets it in place of the
// real one. One thread then runs the tasks of every loop, and a call reaches only a handler in this process,
// whatever address it names.
#pragma once

#include <chrono>

namespace weft::fuzz {

/// Runs tasks until there is none left but timers.
void run_tasks();
/// The same, with the timers that fall in this time.
void pass_time(std::chrono::nanoseconds time);
/// Forgets every task, timer and listener. Call it before their owners go.
void reset_loops();

}  // namespace weft::fuzz
