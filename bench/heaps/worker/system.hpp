// What the worker needs of the system. Nothing here allocates, or needs the C++ library.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::bench::heaps {

/// Prints a line and ends the process.
[[noreturn, gnu::format(printf, 2, 3)]] void quit(int status, const char* format, ...);

std::uint64_t now_ns();
/// How long the calling thread has waited for a core; 0 if the kernel does not say.
std::uint64_t waited_ns();
/// A line of /proc/self/status, such as "VmHWM:".
std::uint64_t status_bytes(const char* key);

/// Room for so many pointers, outside every allocator.
void** map_table(std::size_t count);

}  // namespace weft::bench::heaps
