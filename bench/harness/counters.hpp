// What a piece of code asks of the allocator and of the kernel. Each counter first proves that it counts.
#pragma once

#include <cstdint>
#include <functional>

namespace weft::bench {

/// Calls of malloc and its kin by this thread during `body`, from any library.
std::uint64_t count_allocations(const std::function<void()>& body);

/// Runs `body` on a thread of its own, and counts that thread's system calls meanwhile.
std::uint64_t count_system_calls(const std::function<void()>& body);

}  // namespace weft::bench
