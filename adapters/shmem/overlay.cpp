#include "adapters/shmem/overlay.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>

#include "base/error.hpp"
#include "transports/background.hpp"

namespace weft::shmem {
namespace {

struct Overlay {
  std::span<std::byte> pages;
  int file;
};

std::array<Overlay, max_overlays> overlays;
std::atomic<std::size_t> overlay_count = 0;

// Of the fork that this thread is making.
thread_local std::array<void*, max_overlays> snapshots;
thread_local std::size_t snapshot_count;

// The kernel copies, since a sanitizer would object to reading what lies between the variables.
bool copy(long call, int file, std::byte* memory, std::size_t size) noexcept {
  for (std::size_t done = 0; done < size;) {
    const long count = TEMP_FAILURE_RETRY(syscall(call, file, memory + done, size - done, done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

void* snapshot_of(const Overlay& overlay) noexcept {
  const std::size_t size = overlay.pages.size();
  void* const room = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED || copy(SYS_pread64, overlay.file, static_cast<std::byte*>(room), size)) return room;
  munmap(room, size);
  return MAP_FAILED;
}

// In the child it would be too late: the parent runs on.
void before_fork() noexcept {
  snapshot_count = overlay_count;
  for (std::size_t i = 0; i < snapshot_count; ++i) snapshots[i] = snapshot_of(overlays[i]);
}

void in_parent() noexcept {
  for (std::size_t i = 0; i < snapshot_count; ++i) {
    if (snapshots[i] != MAP_FAILED) munmap(snapshots[i], overlays[i].pages.size());
  }
}

void in_child() noexcept {
  for (std::size_t i = 0; i < snapshot_count; ++i) {
    const auto& [pages, file] = overlays[i];
    if (snapshots[i] == MAP_FAILED || mremap(snapshots[i], pages.size(), pages.size(),
                                             MREMAP_MAYMOVE | MREMAP_FIXED, pages.data()) == MAP_FAILED) {
      constexpr std::string_view line = "weft: fork: there is no memory for the child's global variables\n";
      [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
      _exit(127);
    }
    close(file);
  }
  overlay_count = 0;
}

// Before the program can register any, so that its own handlers already see the child's copy.
[[gnu::constructor]] void handle_forks() noexcept { pthread_atfork(before_fork, in_parent, in_child); }

}  // namespace

void overlay(std::span<std::byte> pages, const base::Fd& file) {
  // Never closed, since a fork may come at any time.
  const int kept = fcntl(file.get(), F_DUPFD_CLOEXEC, 0);
  overlays.at(overlay_count) = {pages, kept};
  const SignalsBlocked no_handler_writes;
  if (kept < 0 || !copy(SYS_pwrite64, kept, pages.data(), pages.size()) ||
      mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, kept,
           0) == MAP_FAILED) {
    base::fail_system("share the global variables");
  }
  ++overlay_count;
}

}  // namespace weft::shmem
