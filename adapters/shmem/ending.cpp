#include "adapters/shmem/ending.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <thread>

#include "adapters/shmem/heaps.hpp"
#include "base/text.hpp"

namespace weft::shmem {
namespace {

using namespace std::chrono_literals;

constexpr auto reader_patience = 1s;

Launcher* launcher = nullptr;
bool owns_launcher = false;
std::atomic<bool> ending = false;
thread_local std::optional<int> status_to_end_with;

void wait_unless_ending_here() noexcept {
  while (!status_to_end_with) pause();
}

bool is_unread_pipe(int fd) noexcept {
  struct stat file {};
  int unread_bytes = 0;
  return fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode) && ioctl(fd, FIONREAD, &unread_bytes) == 0 &&
         unread_bytes > 0;
}

// A launcher that is asked to abort may drop what it has not yet read, as MPICH's does.
void wait_for_output_to_be_read() noexcept {
  poll_until(std::chrono::steady_clock::now() + reader_patience,
             [] { return !is_unread_pipe(STDOUT_FILENO) && !is_unread_pipe(STDERR_FILENO); });
}

}  // namespace

Launcher& adopt_launcher(std::unique_ptr<Launcher> found) noexcept {
  owns_launcher = true;
  return *(launcher = found.release());
}

Launcher& the_launcher() noexcept { return *launcher; }

void disown_launcher() noexcept { owns_launcher = false; }

void say(std::string_view line) noexcept {
  const std::string who = owns_launcher ? fmt::format("PE {}: ", launcher->rank()) : "";
  const std::string text = fmt::format("weft: {}{}\n", who, base::printable(line));
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

void begin_ending(int status) noexcept {
  if (!ending.exchange(true)) status_to_end_with = status;
  wait_unless_ending_here();
}

bool is_ending_here() noexcept {
  if (!ending) return false;
  wait_unless_ending_here();
  return true;
}

void cut_short_if_ending() noexcept {
  if (!status_to_end_with) return;
  flush_streams();
  if (owns_launcher) launcher->leave();
  _exit(*status_to_end_with);
}

void flush_streams() noexcept {
  // Streams that are not tied to C's have buffers of their own. A tied one would take C's lock.
  for (std::ostream* stream : {&std::cout, &std::clog}) {
    if (dynamic_cast<std::filebuf*>(stream->rdbuf()) != nullptr) stream->rdbuf()->pubsync();
  }
  // Unlike fflush, and like exit, it takes no stream's lock.
  fcloseall();
}

void fail_job(std::string_view call, const std::exception& error) noexcept {
  cut_short_if_ending();
  // The PE that knows the cause must get to name it before the launcher kills it.
  if (dynamic_cast<const FailedElsewhere*>(&error) != nullptr) std::this_thread::sleep_for(1s);
  begin_ending(EXIT_FAILURE);
  flush_streams();
  say(fmt::format("{}: {}", call, error.what()));
  if (owns_launcher) {
    wait_for_output_to_be_read();
    launcher->abort(EXIT_FAILURE);
  }
  _exit(EXIT_FAILURE);
}

}  // namespace weft::shmem
