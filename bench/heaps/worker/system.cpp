#include "bench/heaps/worker/system.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace weft::bench::heaps {
namespace {

/// The number that follows the first `key` in a file, or 0.
std::uint64_t number_after(const char* key, const char* file) {
  std::array<char, 4096> text{};
  const int input = open(file, O_RDONLY | O_CLOEXEC);
  if (input < 0) return 0;
  const char* found = read(input, text.data(), text.size() - 1) > 0 ? std::strstr(text.data(), key) : nullptr;
  close(input);
  return found != nullptr ? std::strtoull(found + std::strlen(key), nullptr, 10) : 0;
}

}  // namespace

void quit(int status, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
  std::fputc('\n', stderr);
  _exit(status);
}

std::uint64_t now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::uint64_t waited_ns() { return number_after(" ", "/proc/thread-self/schedstat"); }

std::uint64_t status_bytes(const char* key) {
  const std::uint64_t kibibytes = number_after(key, "/proc/self/status");
  if (kibibytes == 0) quit(1, "/proc/self/status has no line %s", key);
  return 1024 * kibibytes;
}

void** map_table(std::size_t count) {
  void* table = mmap(nullptr, count * sizeof(void*), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (table == MAP_FAILED) quit(1, "no memory for a table of %zu blocks", count);
  return static_cast<void**>(table);
}

}  // namespace weft::bench::heaps
