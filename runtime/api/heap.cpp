#include "allocator/heap.hpp"

#include <weft/c/heap.h>

#include <weft/region.hpp>

#include "runtime/api/boundary.hpp"

struct weft_heap : weft::allocator::Heap {
  using Heap::Heap;
};

namespace weft::runtime::api {
namespace {

allocator::ExtentSource leases_from(weft_runtime runtime, weft_tier tier, std::string pool) {
  return [runtime = std::move(runtime), tier, pool = std::move(pool)](std::uint64_t size_bytes) mutable {
    auto request = detail::sized<weft_request>();
    request.size = size_bytes;
    request.pool = pool.c_str();
    request.flags = WEFT_MAPPABLE;
    request.tier = tier;
    weft_region* handle = nullptr;
    detail::check(weft_acquire(&runtime, &request, &handle));
    const auto region = std::make_shared<Region>(Region(handle));
    return allocator::Extent{{region->data(), size_bytes}, region};
  };
}

// Out of line, so that the fast path needs no stack frame.
[[gnu::noinline]] void* allocate_slowly(weft_heap* heap, std::size_t size, std::size_t alignment) noexcept {
  void* block = nullptr;
  guard([&] { block = heap->allocate(size, alignment); });
  return block;
}

}  // namespace
}  // namespace weft::runtime::api

using namespace weft::runtime::api;

weft_status weft_heap_create(weft_runtime* runtime, const weft_heap_options* options, weft_heap** heap) {
  return guard([&] {
    weft_heap*& result = required(heap, "heap");
    const weft_heap_options given = read_struct(options);
    if (given.tier > WEFT_TIER_CAPACITY) {
      weft::base::fail(weft::Errc::invalid_argument, "`tier` is none of the WEFT_TIER_* values");
    }
    result =
        new weft_heap(leases_from(required(runtime, "runtime"), given.tier, given.pool ? given.pool : ""),
                      given.limit == 0 ? UINT64_MAX : given.limit);
  });
}

weft_status weft_heap_create_in(weft_region* region, uint32_t /*flags*/, weft_heap** heap) {
  return guard([&] {
    weft_heap*& result = required(heap, "heap");
    auto info = weft::detail::sized<weft_region_info>();
    weft_region_query(&required(region, "region"), &info);
    if (info.data == nullptr) {
      weft::base::fail(weft::Errc::unsupported,
                       "a heap needs a region with a pointer; ask for it as mappable, or use an Arena");
    }
    if ((info.flags & WEFT_READ_ONLY) != 0) {
      weft::base::fail(weft::Errc::read_only,
                       "a heap needs a region that it may write; this one is read-only");
    }
    result = new weft_heap(std::span(static_cast<std::byte*>(info.data), info.size));
  });
}

void weft_heap_destroy(weft_heap* heap) {
  if (heap != nullptr && !heap->forked()) delete heap;
}

void* weft_malloc(weft_heap* heap, size_t size) { return weft_aligned_alloc(heap, 1, size); }

void* weft_aligned_alloc(weft_heap* heap, size_t alignment, size_t size) {
  void* block = heap->allocate_cached(size, alignment);
  return block != nullptr ? block : allocate_slowly(heap, size, alignment);
}

void weft_free(weft_heap* heap, void* block) { heap->free(block); }

void weft_heap_trim(weft_heap* heap) { heap->trim(); }

void weft_heap_query(weft_heap* heap, weft_heap_stats* stats) {
  const weft::allocator::HeapStats now = heap->stats();
  write_struct(stats, {.size = now.size_bytes, .used = now.used_bytes});
}
