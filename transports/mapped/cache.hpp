// The processor's caches, as memory that is not coherent between hosts has to manage them.
#pragma once

#include "transports/program/medium.hpp"

namespace weft::mapped {

inline constexpr std::size_t line_bytes = 64;

/// Writes back each line that the range touches if it is dirty, and drops it. Earlier accesses come before
/// that, and later ones after. libpmem2's flush will not do: it prefers CLWB, which may leave a line cached.
void evict(program::Range range) noexcept;

inline void prefetch_to_write(const std::byte* line) noexcept {
#if defined(__x86_64__)
  // For the baseline instruction set the compiler would ask only to read. Older processors ignore this one.
  asm("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

/// Whether `evict` knows this kind of processor.
bool can_evict() noexcept;

}  // namespace weft::mapped
