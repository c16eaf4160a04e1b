/* Arenas: offsets within any region. Thread-safe. An arena never touches its region, and its bookkeeping is
 * this process's own: arenas on one region know nothing of each other. */
#pragma once

#include <weft/c/region.h>

typedef struct weft_arena weft_arena;

/* All of the region starts out free. */
WEFT_API weft_status weft_arena_create(const weft_region* region, weft_arena** arena);
WEFT_API void weft_arena_destroy(weft_arena* arena);

/* `alignment` is a power of two, or 0 for 8. Zero is an offset like any other. Answers
 * WEFT_ERROR_OUT_OF_MEMORY only if no free range can hold the block. */
WEFT_API weft_status weft_arena_allocate(weft_arena* arena, uint64_t size, uint64_t alignment,
                                         uint64_t* offset);

/* Answers WEFT_ERROR_INVALID_ARGUMENT, and changes nothing, unless a block starts at `offset`. */
WEFT_API weft_status weft_arena_free(weft_arena* arena, uint64_t offset);

/* The bytes in blocks that are handed out. */
WEFT_API uint64_t weft_arena_used(const weft_arena* arena);
