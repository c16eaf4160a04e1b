#include "allocator/arena.hpp"

#include <weft/c/arena.h>

#include <weft/types.hpp>

#include "runtime/api/boundary.hpp"

struct weft_arena : weft::allocator::Arena {
  using Arena::Arena;
};

using namespace weft::runtime::api;

weft_status weft_arena_create(const weft_region* region, weft_arena** arena) {
  return guard([&] {
    weft_arena*& result = required(arena, "arena");
    auto info = weft::detail::sized<weft_region_info>();
    weft_region_query(&required(region, "region"), &info);
    result = new weft_arena(info.size);
  });
}

void weft_arena_destroy(weft_arena* arena) { delete arena; }

weft_status weft_arena_allocate(weft_arena* arena, uint64_t size, uint64_t alignment, uint64_t* offset) {
  return guard([&] {
    uint64_t& result = required(offset, "offset");
    result = required(arena, "arena").allocate(size, alignment == 0 ? 8 : alignment);
  });
}

weft_status weft_arena_free(weft_arena* arena, uint64_t offset) {
  return guard([&] { required(arena, "arena").free(offset); });
}

uint64_t weft_arena_used(const weft_arena* arena) { return arena->used_bytes(); }
