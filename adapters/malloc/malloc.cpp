// glibc's allocation functions. What the heap does not serve, glibc still does, and the page map tells the
// two kinds of block apart.
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "adapters/malloc/glibc.hpp"
#include "adapters/malloc/process.hpp"

namespace weft::adapter {
namespace {

using allocator::Failure;
using allocator::PageMap;
using allocator::Roster;

/// Until glibc has served a block, a checked heap knows that any pointer but its own is foreign.
constinit std::atomic<bool> glibc_has_served = false;

bool leaves_to_glibc(std::size_t size, const void* caller) noexcept {
  const bool leaves = process.heap == nullptr || size < process.min_bytes ||
                      (size <= allocator::max_small_bytes && process.spares(caller));
  if (leaves && !glibc_has_served) glibc_has_served = true;
  return leaves;
}

/// Runs one of the heap's calls, which sets errno only if it fails. The first failure's cause is told.
template <class Call>
void* attempt(std::size_t size, Call call) noexcept {
  const int saved = errno;
  Failure failure;
  void* block = call(failure);
  static constinit std::atomic_flag told;
  if (block == nullptr && size <= allocator::Heap::max_request_bytes && !told.test_and_set()) {
    tell("%s", failure.sentence());
  }
  errno = block != nullptr ? saved : ENOMEM;
  return block;
}

[[gnu::noinline]] void* allocate_zeroed_slowly(std::size_t size, const void* caller) noexcept {
  if (leaves_to_glibc(size, caller)) return glibc::calloc(1, size);
  return attempt(size, [&](Failure& failure) { return process.heap->allocate_zeroed(size, failure); });
}

[[gnu::noinline]] void* allocate(std::size_t size, const void* caller) noexcept {
  void* block = nullptr;
  if (!process.spares(caller) && Roster::peek_only().pop(allocator::class_of(size), block)) [[likely]]
    return block;
  return allocate_slowly(size, 1, caller);
}

inline void release(void* block) noexcept {
  if (!Roster::peek_only().push(block)) [[unlikely]]
    free_slowly(block);
}

void* allocate_aligned(std::size_t alignment, std::size_t size) noexcept {
  if (alignment > SIZE_MAX / 2 + 1) {
    errno = EINVAL;
    return nullptr;
  }
  alignment = std::bit_ceil(alignment);
  void* block = nullptr;
  if (Roster::peek_only().pop(allocator::class_of(size, alignment), block)) return block;
  return allocate_slowly(size, alignment, nullptr);
}

void check_not_foreign(const void* block) noexcept {
  if (process.checked && (!glibc_has_served || process.heap->holds(block))) {
    allocator::refuse_free(block, "it is not from this heap, or is free already");
  }
}

void* reallocate_from_glibc(void* block, std::size_t size, const void* caller) noexcept {
  check_not_foreign(block);
  if (leaves_to_glibc(size, caller)) return glibc::realloc(block, size);
  void* moved = allocate(size, nullptr);
  // Only glibc knows how much there is to copy.
  void* grown = moved != nullptr ? glibc::realloc(block, size) : nullptr;
  if (grown == nullptr) {
    release(moved);
    return nullptr;
  }
  std::memcpy(moved, grown, size);
  glibc::free(grown);
  return moved;
}

void* reallocate(void* block, std::size_t size, const void* caller) noexcept {
  if (block == nullptr) return allocate(size, caller);
  if (size == 0) {
    release(block);
    return nullptr;
  }
  if (void* moved = nullptr; size >= process.min_bytes && Roster::peek_only().resize(block, size, moved)) {
    if (moved != block) release(block);
    return moved;
  }
  const allocator::Span* span = PageMap::span_at(block);
  if (span == nullptr) return reallocate_from_glibc(block, size, caller);
  if (!leaves_to_glibc(size, nullptr)) {
    return attempt(size, [&](Failure& failure) { return process.heap->reallocate(block, size, failure); });
  }
  void* moved = glibc::malloc(size);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(size, span->slot_bytes()));
  release(block);
  return moved;
}

/// A function of the library that `glibc::malloc` is in, which a later preload may have replaced.
template <class Function>
Function* beside_glibc_malloc(const char* name) noexcept {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&glibc::malloc), &library);
  return reinterpret_cast<Function*>(::dlsym(::dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name));
}

allocator::HeapStats stats() noexcept {
  return process.heap != nullptr ? process.heap->stats() : allocator::HeapStats{};
}

std::size_t saturated_product(std::size_t count, std::size_t size) noexcept {
  return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

}  // namespace

[[gnu::noinline]] void* allocate_slowly(std::size_t size, std::size_t alignment,
                                        const void* caller) noexcept {
  if (leaves_to_glibc(size, caller)) {
    return alignment <= allocator::min_alignment ? glibc::malloc(size) : glibc::memalign(alignment, size);
  }
  return attempt(size, [&](Failure& failure) { return process.heap->allocate(size, alignment, failure); });
}

[[gnu::noinline]] void free_slowly(void* block) noexcept {
  if (block == nullptr) return;
  if (PageMap::span_at(block) != nullptr) return process.heap->free(block);
  check_not_foreign(block);
  glibc::free(block);
}

}  // namespace weft::adapter

using namespace weft::adapter;

extern "C" {

WEFT_FAST_PAIR WEFT_EXPORT void* malloc(size_t size) noexcept {
  if (void* block = nullptr;
      size < process.plain_bytes && Roster::peek_only().pop(weft::allocator::small_class_of(size), block))
      [[likely]] {
    return block;
  }
  return allocate(size, __builtin_return_address(0));
}

WEFT_FAST_PAIR WEFT_EXPORT void free(void* block) noexcept { release(block); }
WEFT_EXPORT void cfree(void* block) noexcept { release(block); }
WEFT_EXPORT void free_sized(void* block, size_t /*size*/) noexcept { release(block); }
WEFT_EXPORT void free_aligned_sized(void* block, size_t /*alignment*/, size_t /*size*/) noexcept {
  release(block);
}

WEFT_EXPORT void* calloc(size_t count, size_t size) noexcept {
  size = saturated_product(count, size);
  const void* caller = __builtin_return_address(0);
  void* block = nullptr;
  if (!process.spares(caller) && Roster::peek_only().pop(weft::allocator::class_of(size), block)) {
    return weft::allocator::zero(block, size);
  }
  return allocate_zeroed_slowly(size, caller);
}

WEFT_EXPORT void* realloc(void* block, size_t size) noexcept {
  return reallocate(block, size, __builtin_return_address(0));
}

WEFT_EXPORT void* reallocarray(void* block, size_t count, size_t size) noexcept {
  return reallocate(block, saturated_product(count, size), __builtin_return_address(0));
}

WEFT_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return allocate_aligned(alignment, size);
}
WEFT_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate_aligned(alignment, size);
}
WEFT_EXPORT void* valloc(size_t size) noexcept { return allocate_aligned(::getpagesize(), size); }

WEFT_EXPORT void* pvalloc(size_t size) noexcept {
  const size_t page = ::getpagesize();
  return allocate_aligned(page, size > SIZE_MAX - page ? size : weft::allocator::align_up(size, page));
}

WEFT_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (!weft::allocator::is_power_of_two(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* block = allocate_aligned(alignment, size);
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

WEFT_EXPORT size_t malloc_usable_size(void* block) noexcept {
  if (block == nullptr) return 0;
  if (const auto* span = PageMap::span_at(block)) return span->slot_bytes();
  static constinit std::atomic<size_t (*)(void*)> of_glibc = nullptr;
  if (of_glibc == nullptr) of_glibc = beside_glibc_malloc<size_t(void*)>("malloc_usable_size");
  return of_glibc.load()(block);
}

WEFT_EXPORT int malloc_trim(size_t pad) noexcept {
  const std::uint64_t before = stats().size_bytes;
  if (process.heap != nullptr) process.heap->trim();
  auto* of_glibc = glibc_has_served ? beside_glibc_malloc<int(size_t)>("malloc_trim") : nullptr;
  const bool by_glibc = of_glibc != nullptr && of_glibc(pad) != 0;
  return by_glibc || stats().size_bytes < before ? 1 : 0;
}

WEFT_EXPORT struct mallinfo2 mallinfo2() noexcept {
  const auto now = stats();
  return {.arena = now.size_bytes,
          .usmblks = now.peak_bytes,
          .fsmblks = now.cached_bytes,
          .uordblks = now.used_bytes,
          .fordblks = now.size_bytes - std::min(now.size_bytes, now.used_bytes)};
}

WEFT_EXPORT struct mallinfo mallinfo() noexcept {
  const struct mallinfo2 wide = mallinfo2();
  const auto narrow = [](size_t bytes) { return static_cast<int>(std::min<size_t>(bytes, INT_MAX)); };
  return {.arena = narrow(wide.arena),
          .usmblks = narrow(wide.usmblks),
          .fsmblks = narrow(wide.fsmblks),
          .uordblks = narrow(wide.uordblks),
          .fordblks = narrow(wide.fordblks)};
}

WEFT_EXPORT void malloc_stats() noexcept {
  using weft::allocator::SizeText;
  const auto now = stats();
  tell("the heap holds %s, and has held %s at most; %s are in use", SizeText(now.size_bytes).c_str(),
       SizeText(now.peak_bytes).c_str(), SizeText(now.used_bytes).c_str());
}

}  // extern "C"
