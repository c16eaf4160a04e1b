// The one heap of a program that runs under `weft run`.
#pragma once

#include "adapters/malloc/pool_memory.hpp"
#include "allocator/heap.hpp"

namespace weft::adapter {

/// Set before any other library starts, and never destroyed.
struct Process {
  /// What the C library allocates for itself stays out of leases. In a forked child it resets its streams'
  /// locks and its threads' data before any handler can give the child a copy, and would reset the parent's.
  allocator::Range spared_callers{};
  std::size_t plain_bytes = 0;      ///< smaller requests are small, and need no look at their caller
  allocator::Heap* heap = nullptr;  ///< null while the loader is still at work
  PoolMemory* pool = nullptr;       ///< null unless the heap is on leases
  std::size_t min_bytes = 0;        ///< smaller blocks come from glibc
  bool checked = false;

  bool spares(const void* caller) const noexcept {
    return reinterpret_cast<std::uintptr_t>(caller) - spared_callers.start < spared_callers.size;
  }
};

[[gnu::visibility("hidden")]] extern constinit Process process;

/// One line on stderr, with no stream involved.
[[gnu::format(printf, 1, 2)]] void tell(const char* format, ...) noexcept;

void register_fork_handlers() noexcept;

/// `malloc` and `free`, when the thread's cache cannot serve. `caller` may be null.
void* allocate_slowly(std::size_t size, std::size_t alignment, const void* caller) noexcept;
void free_slowly(void* block) noexcept;

}  // namespace weft::adapter
