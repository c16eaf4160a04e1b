// Ending the process, which only one of its threads gets to do.
#pragma once

#include <chrono>
#include <exception>
#include <string_view>
#include <thread>

#include "adapters/shmem/launchers/launcher.hpp"

namespace weft::shmem {

/// It is kept until the process ends.
Launcher& adopt_launcher(std::unique_ptr<Launcher> launcher) noexcept;
Launcher& the_launcher() noexcept;
/// In a forked child, whose failure is not the job's.
void disown_launcher() noexcept;

/// Writes a line on stderr, after this PE's number.
void say(std::string_view line) noexcept;

/// Returns to the first thread that calls it, and never to another.
void begin_ending(int status) noexcept;
/// Whether this thread is ending the process. If another is, it never returns, so that the program cannot
/// exit first with a status of its own.
bool is_ending_here() noexcept;
/// On the thread that ends the process, where an exit handler would wait for PEs that are gone: exits now.
void cut_short_if_ending() noexcept;

/// A wait of a process that is ending, which gives up at the deadline.
template <class Done>
void poll_until(std::chrono::steady_clock::time_point deadline, Done done) {
  while (!done() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

/// Writes what the program has buffered. Another thread may be blocked in stdio meanwhile.
void flush_streams() noexcept;

/// Names the call and the error, and ends the whole job with status 1.
[[noreturn, gnu::cold]] void fail_job(std::string_view call, const std::exception& error) noexcept;

}  // namespace weft::shmem
