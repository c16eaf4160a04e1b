/* Heaps: pointers into memory of a chosen kind. Thread-safe. A heap keeps no bookkeeping in the memory that
 * it hands out. In a forked child it is still the parent's: allocating fails, and the other calls do nothing.
 */
#pragma once

#include <weft/c/place.h>

typedef struct weft_heap weft_heap;

enum {
  WEFT_CHECKED = 2048 /* a double or foreign free aborts the process at once, with the reason */
};

typedef struct weft_heap_options {
  size_t struct_size;
  uint64_t limit; /* the most bytes to hold; 0 for no limit */
  uint32_t flags; /* WEFT_CHECKED, WEFT_ON_NODE */
  /* One place, */
  weft_tier tier;
  const char* pool;
  uint32_t node;
  /* or several. */
  weft_policy policy;
  const weft_place* places;
  size_t place_count;
} weft_heap_options;

/* A heap that grows as it needs to, and holds nothing before. `options` may be NULL. */
WEFT_API weft_status weft_heap_create(weft_runtime* runtime, const weft_heap_options* options,
                                      weft_heap** heap);

/* A heap over all of one mappable, writable region, which must outlive it. Flags: WEFT_CHECKED. */
WEFT_API weft_status weft_heap_create_in(weft_region* region, uint32_t flags, weft_heap** heap);

/* Frees every block and returns the heap's memory. No other call on the heap may be running. */
WEFT_API void weft_heap_destroy(weft_heap* heap);

/* As the C library's functions. Every block is aligned to 16 at least, and a size of 0 gives a block too. On
 * failure the result is NULL, errno is set, weft_last_status and weft_last_error name the cause, and the heap
 * and its blocks are as they were. `alignment` is any power of two. */
WEFT_API void* weft_malloc(weft_heap* heap, size_t size);
WEFT_API void* weft_calloc(weft_heap* heap, size_t count, size_t size);
WEFT_API void* weft_aligned_alloc(weft_heap* heap, size_t alignment, size_t size);

/* `block` is NULL, or came from this heap and is not yet freed. Any thread may pass it. */
WEFT_API void* weft_realloc(weft_heap* heap, void* block, size_t size);
WEFT_API void weft_free(weft_heap* heap, void* block);
WEFT_API size_t weft_usable_size(const weft_heap* heap, const void* block);

/* Empties the calling thread's cache of free blocks, and returns all the memory that it can. */
WEFT_API void weft_heap_trim(weft_heap* heap);

/* All in bytes but the last two. Blocks count as rounded up. */
typedef struct weft_heap_stats {
  size_t struct_size;
  uint64_t size;      /* what it holds: its leases, its mappings or its region */
  uint64_t peak_size; /* the most that it has held */
  uint64_t used;      /* in blocks that are handed out */
  uint64_t cached;    /* in free blocks that wait in threads' caches */
  uint64_t limit;     /* 0 for none */
  uint64_t extents;   /* the leases or mappings that make up `size` */
  uint64_t stalls;    /* how often an allocation has had to wait for a lease */
} weft_heap_stats;

WEFT_API void weft_heap_query(weft_heap* heap, weft_heap_stats* stats);
