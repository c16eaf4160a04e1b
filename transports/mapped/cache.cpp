#include "transports/mapped/cache.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace weft::mapped {

#if defined(__x86_64__)

namespace {

template <class Visit>
void for_each_line(program::Range range, Visit visit) noexcept {
  if (range.empty()) return;
  const auto start = reinterpret_cast<std::uintptr_t>(range.data());
  for (std::uintptr_t line = start & ~(line_bytes - 1); line < start + range.size(); line += line_bytes)
    visit(line);
}

bool find_clflushopt() noexcept {
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &features, &unused, &unused) != 0 &&
         (features & bit_CLFLUSHOPT) != 0;
}

}  // namespace

void evict(program::Range range) noexcept {
  static const bool has_clflushopt = find_clflushopt();
  asm volatile("mfence" ::: "memory");
  if (has_clflushopt) {
    for_each_line(range, [](std::uintptr_t line) { asm volatile("clflushopt (%0)" ::"r"(line) : "memory"); });
  } else {
    for_each_line(range, [](std::uintptr_t line) { asm volatile("clflush (%0)" ::"r"(line) : "memory"); });
  }
  asm volatile("mfence" ::: "memory");
}

bool can_evict() noexcept { return true; }

#else

void evict(program::Range /*range*/) noexcept {}

bool can_evict() noexcept { return false; }

#endif

}  // namespace weft::mapped
