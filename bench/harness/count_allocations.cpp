#include <malloc.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "base/error.hpp"
#include "bench/harness/counters.hpp"
#include "bench/harness/work.hpp"

namespace {

__attribute__((tls_model("initial-exec"))) thread_local std::uint64_t allocations = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are not ours
#ifdef WEFT_SANITIZED

// A sanitizer owns malloc, and reports to a hook.
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, std::size_t),
                                                         void (*)(const volatile void*));
[[maybe_unused]] static const int hooked = __sanitizer_install_malloc_and_free_hooks(
    [](const volatile void*, std::size_t) { ++allocations; }, [](const volatile void*) {});

#else

// A program's own definitions come before the C library's for every library that it loads.
#pragma GCC visibility push(default)
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  ++allocations;
  return __libc_calloc(count, size);
}

void* realloc(void* block, std::size_t size) noexcept {
  ++allocations;
  return __libc_realloc(block, size);
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  void* block = memalign(alignment, size);
  if (block == nullptr) return errno;
  *result = block;
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop

#endif
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace weft::bench {

std::uint64_t count_allocations(const std::function<void()>& body) {
  const auto count = [](const std::function<void()>& counted) {
    const std::uint64_t before = allocations;
    clobber();
    counted();
    clobber();
    return allocations - before;
  };
  // This one is made inside libstdc++.
  if (count([] { opaque(std::make_unique<int>().get()); }) != 1) {
    base::fail(Errc::unsupported, "cannot count allocations: another allocator is loaded; unset LD_PRELOAD");
  }
  return count(body);
}

}  // namespace weft::bench
