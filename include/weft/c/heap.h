/* Heaps: pointers into leased memory. Thread-safe. A heap never reads or writes the memory that it hands out.
 * In a forked child that memory is still the parent's: allocating fails, and the other calls do nothing. */
#pragma once

#include <weft/c/region.h>

typedef struct weft_heap weft_heap;

typedef struct weft_heap_options {
  size_t struct_size;
  uint64_t limit;   /* the most bytes to hold in leases; 0 for no limit */
  const char* pool; /* only this pool */
  weft_tier tier;
} weft_heap_options;

/* A heap that takes mappable leases as it needs them, and none before. `options` may be NULL. */
WEFT_API weft_status weft_heap_create(weft_runtime* runtime, const weft_heap_options* options,
                                      weft_heap** heap);

/* A heap over all of one mappable, writable region, which must outlive it. */
WEFT_API weft_status weft_heap_create_in(weft_region* region, weft_heap** heap);

/* Frees every block and returns the heap's leases. No other call on the heap may be running. */
WEFT_API void weft_heap_destroy(weft_heap* heap);

/* `alignment` is a power of two, or 0; a block is always aligned to 16 at least. On failure the result is
 * NULL, weft_last_error names the cause, and the heap stays usable. */
WEFT_API void* weft_heap_allocate(weft_heap* heap, size_t size, size_t alignment);

/* From any thread. `block` is NULL, or came from this heap and is not yet freed. */
WEFT_API void weft_heap_free(weft_heap* heap, void* block);

/* Empties the calling thread's cache of free blocks, and returns every empty lease. */
WEFT_API void weft_heap_trim(weft_heap* heap);

typedef struct weft_heap_stats {
  size_t struct_size;
  uint64_t size; /* bytes that it holds: its leases, or its region */
  uint64_t used; /* bytes in blocks, as rounded up, that are handed out or wait in a thread's cache */
} weft_heap_stats;

WEFT_API void weft_heap_query(weft_heap* heap, weft_heap_stats* stats);
