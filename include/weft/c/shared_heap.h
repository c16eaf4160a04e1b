/* Shared heaps: one heap in a mappable region, used by many processes at different addresses. All of its
 * state is in the region. Any thread may call, also in a forked child, but no signal handler.
 *
 * A change happens whole or not at all, even if its caller is killed at any instruction. Every call that
 * returns a status sets weft_last_error when it fails, and besides its own errors may answer:
 * - WEFT_ERROR_READ_ONLY for a change through a read-only region;
 * - WEFT_ERROR_TIMED_OUT if a live process holds the heap's lock for the whole of the runtime's time-out;
 * - WEFT_ERROR_MALFORMED if the heap's bookkeeping has been overwritten;
 * - WEFT_ERROR_LEASE_ENDED.
 */
#pragma once

#include <weft/c/region.h>

/* A pointer that holds its distance from its target, and so is right wherever the region is mapped. All
 * zeros is NULL. Copy it with a load and a store, never as bytes. */
typedef struct weft_offset_ptr {
  uint64_t bits;
} weft_offset_ptr;

/* Added to the distance, so that a pointer to itself differs from NULL. */
#define WEFT_OFFSET_BIAS (UINT64_C(1) << 63)
/* NULL as well: the mark on a slot that the heap has begun to fill. */
#define WEFT_OFFSET_RESERVED UINT64_C(1)

/* Both are atomic. The acquire pairs with the release, and with the heap's own stores to a slot: whoever
 * sees a pointer sees what was written before it was stored. */
static inline void* weft_offset_load(const weft_offset_ptr* pointer) {
  const uint64_t bits = __atomic_load_n(&pointer->bits, __ATOMIC_ACQUIRE);
  return (void*)(uintptr_t)(bits <= WEFT_OFFSET_RESERVED ? 0 : (uintptr_t)pointer + bits - WEFT_OFFSET_BIAS);
}
static inline void weft_offset_store(weft_offset_ptr* pointer, const void* target) {
  const uint64_t bits = target ? (uintptr_t)target - (uintptr_t)pointer + WEFT_OFFSET_BIAS : 0;
  __atomic_store_n(&pointer->bits, bits, __ATOMIC_RELEASE);
}

typedef struct weft_shared_heap weft_shared_heap;

#define WEFT_SHARED_MIN_SIZE 65536     /* of the region */
#define WEFT_SHARED_MAX_ALIGNMENT 4096 /* all that every mapping of a region has in common */
#define WEFT_SHARED_MAX_ROOTS 256
#define WEFT_SHARED_MAX_NAME 56 /* bytes */

/* Opens the heap in a mappable region, which must outlive the handle. The first writer to find the region
 * all zeros makes the heap; until then a reader gets WEFT_ERROR_NOT_FOUND. A region with other data gives
 * WEFT_ERROR_INVALID_ARGUMENT, one with a newer format WEFT_ERROR_UNSUPPORTED, and neither is changed. */
WEFT_API weft_status weft_shared_heap_open(weft_region* region, weft_shared_heap** heap);

/* Once for each open. The blocks and the roots stay in the region. */
WEFT_API void weft_shared_heap_close(weft_shared_heap* heap);

/* The heap that this process has open around `address`, for code that is stored in the region and so can
 * keep no handle. It is borrowed, not opened. Answers WEFT_ERROR_NOT_FOUND if there is none. */
WEFT_API weft_status weft_shared_heap_of(const void* address, weft_shared_heap** heap);

/* `alignment` is a power of two or 0, and blocks are aligned to 16 at least. Answers WEFT_ERROR_OUT_OF_MEMORY
 * only if no free range can hold the block. If the caller dies before it stores the pointer, the block stays
 * allocated. */
WEFT_API weft_status weft_shared_allocate(weft_shared_heap* heap, size_t size, size_t alignment,
                                          void** block);

/* Any process may free a block, and NULL is ignored. Answers WEFT_ERROR_INVALID_ARGUMENT, and changes
 * nothing, if no live block starts there, or a root names it. */
WEFT_API weft_status weft_shared_free(weft_shared_heap* heap, void* block);

/* A block to be made and published in one change, so that no kill leaks it or shows it half made. */
typedef struct weft_shared_recipe {
  size_t struct_size;
  size_t size;
  size_t alignment;
  /* Optional. Runs on the zeroed block, under the heap's lock, before anyone else can see it. Of the calls
   * that change this heap it may use weft_shared_allocate and weft_shared_free. If it returns an error, the
   * block is freed and the call answers that error. */
  weft_status (*initialise)(void* block, void* context);
  void* context;
} weft_shared_recipe;

/* A slot is a weft_offset_ptr inside a live block. If it is NULL, this makes a block and points it there;
 * otherwise it changes nothing. `block` may be NULL; it gets the slot's target either way. */
WEFT_API weft_status weft_shared_allocate_into(weft_shared_heap* heap, weft_offset_ptr* slot,
                                               const weft_shared_recipe* recipe, void** block);

/* Frees the slot's target, if it has one, and sets the slot to NULL in the same change. */
WEFT_API weft_status weft_shared_free_from(weft_shared_heap* heap, weft_offset_ptr* slot);

/* A root is a block with a name, and a block has one name at most. A name that is too long gives
 * WEFT_ERROR_LIMIT_EXCEEDED, and a root too many WEFT_ERROR_NAMES_FULL.
 *
 * Finding neither writes nor waits for the lock. `block` gets NULL if there is no such root. Answers
 * WEFT_ERROR_NAME_TAKEN if the root is smaller than `size`. */
WEFT_API weft_status weft_shared_find(weft_shared_heap* heap, const char* name, size_t size, void** block);

/* Of any number of racing callers one makes the root, and all get it. Answers WEFT_ERROR_NAME_TAKEN if the
 * root exists without the recipe's size or alignment. */
WEFT_API weft_status weft_shared_find_or_create(weft_shared_heap* heap, const char* name,
                                                const weft_shared_recipe* recipe, void** block);

/* Gives the name to a live block, or with NULL to none. The block that had it, or NULL, goes to `previous`,
 * which may be NULL, and stays allocated. */
WEFT_API weft_status weft_shared_set_root(weft_shared_heap* heap, const char* name, void* block,
                                          void** previous);

/* Removes the name and frees its block in one change, or answers WEFT_ERROR_NOT_FOUND. */
WEFT_API weft_status weft_shared_remove_root(weft_shared_heap* heap, const char* name);

typedef struct weft_shared_heap_stats {
  size_t struct_size;
  uint64_t capacity; /* bytes for blocks: the region less the heap's tables */
  uint64_t used;     /* bytes in live blocks, with their rounding and their 16-byte headers */
  uint64_t blocks;   /* live ones, roots included */
  uint64_t roots;
  uint64_t recoveries; /* how often the lock has been taken over from a holder that died */
} weft_shared_heap_stats;

/* Neither writes nor waits for the lock. */
WEFT_API weft_status weft_shared_heap_query(weft_shared_heap* heap, weft_shared_heap_stats* stats);

/* Verifies every invariant, and names the first that is broken. It holds the lock throughout. Through a
 * read-only region it starts again whenever the heap changes, until the time-out. */
WEFT_API weft_status weft_shared_heap_check(weft_shared_heap* heap);
