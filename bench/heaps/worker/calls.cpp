#include "bench/heaps/worker/calls.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <weft/c/heap.h>

#include <cstdio>
#include <cstring>

#include "bench/heaps/worker/system.hpp"

namespace weft::bench::heaps {
namespace {

void load(const char* library) {
  if (dlopen(library, RTLD_NOW | RTLD_GLOBAL) == nullptr) quit(status_absent, "%s", dlerror());
}

template <class T>
T* find(const char* name) {
  return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
}

template <class T>
T* need(const char* name) {
  T* found = find<T>(name);
  if (found == nullptr) quit(status_absent, "no library defines %s", name);
  return found;
}

#define NEED(function) need<decltype(function)>(#function)

HandleCalls handle_calls(const char* malloc, const char* free, void* handle) {
  return {need<void*(void*, std::size_t)>(malloc), need<void(void*, void*)>(free), handle};
}

template <class... Arguments>
void describe(Greeting& greeting, const char* format, Arguments... arguments) {
  std::snprintf(greeting.allocator.data(), greeting.allocator.size(), format, arguments...);
}

void describe_malloc(Greeting& greeting, const char* file) {
  const char* version = nullptr;
  std::size_t size = sizeof version;
  auto* mallctl = find<int(const char*, void*, std::size_t*, void*, std::size_t)>("mallctl");
  if (auto* mi_version = find<int()>("mi_version")) {
    const int number = mi_version();
    describe(greeting, "malloc of mimalloc %d.%d.%d", number / 100, number / 10 % 10, number % 10);
  } else if (mallctl != nullptr && mallctl("version", &version, &size, nullptr, 0) == 0) {
    describe(greeting, "malloc of jemalloc %.*s", static_cast<int>(std::strcspn(version, "-")), version);
  } else if (std::strstr(file, "libc.so") == file) {
    describe(greeting, "malloc of glibc %s", gnu_get_libc_version());
  } else {
    describe(greeting, "malloc of %s", file);
  }
}

}  // namespace

PlainCalls find_malloc(const char* library, Greeting& greeting) {
  // The loader carries on without a library that it cannot preload, and glibc would race under its name.
  Dl_info origin{};
  if (dladdr(need<void>("malloc"), &origin) == 0) quit(1, "cannot tell which library defines malloc");
  const char* file = basename(origin.dli_fname);
  if (std::strstr(file, library) != file) quit(status_absent, "malloc comes from %s, not %s", file, library);
  describe_malloc(greeting, file);
  return {need<void*(std::size_t)>("malloc"), need<void(void*)>("free")};
}

HandleCalls open_memkind(const char* library, Greeting& greeting) {
  load(library);
  // MEMKIND_DEFAULT places nothing, so it is no peer.
  for (const char* kind : {"MEMKIND_HIGHEST_CAPACITY", "MEMKIND_REGULAR"}) {
    const HandleCalls calls = handle_calls("memkind_malloc", "memkind_free", *need<void*>(kind));
    void* trial =
        need<int(void*)>("memkind_check_available")(calls.handle) == 0 ? calls.allocate(1) : nullptr;
    if (trial == nullptr) continue;
    calls.release(trial);
    const int version = need<int()>("memkind_get_version")();
    describe(greeting, "memkind_malloc of memkind %d.%d, on %s", version / 1'000'000, version / 1000 % 1000,
             kind);
    return calls;
  }
  quit(status_absent, "none of memkind's NUMA kinds gives memory here");
}

HandleCalls open_heap(const char* library, Greeting& greeting) {
  load(library);
  weft_runtime* runtime = nullptr;
  weft_heap* heap = nullptr;
  const weft_heap_options options{.struct_size = sizeof options, .tier = WEFT_TIER_CAPACITY};
  if (NEED(weft_runtime_open)(nullptr, &runtime) != WEFT_OK ||
      NEED(weft_heap_create)(runtime, &options, &heap) != WEFT_OK) {
    quit(1, "%s", NEED(weft_last_error)());
  }
  NEED(weft_runtime_close)(runtime);
  describe(greeting, "weft_malloc of %s, on a Heap of the tier capacity", basename(library));
  return handle_calls("weft_malloc", "weft_free", heap);
}

std::uint64_t peak_size_of_heap(void* heap) {
  weft_heap_stats stats{.struct_size = sizeof stats};
  NEED(weft_heap_query)(static_cast<weft_heap*>(heap), &stats);
  return stats.peak_size;
}

void destroy_heap(void* heap) { NEED(weft_heap_destroy)(static_cast<weft_heap*>(heap)); }

void quit_exhausted(std::size_t size) {
  auto* reason = find<decltype(weft_last_error)>("weft_last_error");
  quit(1, "cannot allocate %zu bytes: %s", size, reason != nullptr ? reason() : "out of memory");
}

}  // namespace weft::bench::heaps
