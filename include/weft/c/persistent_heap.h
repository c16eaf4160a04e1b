/* Persistent heaps: named roots and transactions in a persistent region, on libpmemobj. One process has a
 * heap open at a time, and any of its threads may call. Blocks point at each other with weft_offset_ptr.
 *
 * Every call that returns a status sets weft_last_error when it fails. In a forked child it answers
 * WEFT_ERROR_FORKED.
 */
#pragma once

#include <weft/c/shared_heap.h>

typedef struct weft_persistent_heap weft_persistent_heap;

#define WEFT_PERSISTENT_MIN_SIZE 8388608 /* of the region */
#define WEFT_PERSISTENT_ALIGNMENT 16     /* of every block */
#define WEFT_PERSISTENT_MAX_NAME 56      /* bytes */

/* Opens the heap in a persistent, mappable and writable region, which must outlive the handle, and undoes
 * the transactions that its last holder left open. It makes the heap if the region is all zeros. Answers
 * WEFT_ERROR_BUSY if the heap is open already. A region with other data gives WEFT_ERROR_INVALID_ARGUMENT,
 * one with a newer format WEFT_ERROR_UNSUPPORTED, and neither loses what it holds. */
WEFT_API weft_status weft_persistent_heap_open(weft_region* region, weft_persistent_heap** heap);

/* Aborts the calling thread's transaction on the heap. No other thread may have one, or be in a call. */
WEFT_API void weft_persistent_heap_close(weft_persistent_heap* heap);

/* A transaction belongs to the calling thread, which ends each one that it begins with one commit or abort.
 * It happens whole or not at all, whenever the process or the host stops, but does not exclude other threads:
 * hold the lock on what it changes until it has ended.
 *
 * One that is begun inside another, on the same heap, is part of it. Only the outermost commit makes anything
 * durable. After an inner abort every call in the transaction answers WEFT_ERROR_CANCELLED, the outermost
 * commit too, and that undoes it all. */
WEFT_API weft_status weft_persistent_begin(weft_persistent_heap* heap);
WEFT_API weft_status weft_persistent_commit(weft_persistent_heap* heap);
WEFT_API void weft_persistent_abort(weft_persistent_heap* heap);

/* The next five need a transaction. */

/* Comes before a change to bytes of a block, unless this transaction allocated it. If it fails, the
 * transaction can no longer commit. */
WEFT_API weft_status weft_persistent_snapshot(weft_persistent_heap* heap, void* bytes, size_t size);

/* The block reads as zeros. */
WEFT_API weft_status weft_persistent_allocate(weft_persistent_heap* heap, size_t size, void** block);

/* NULL is ignored. Answers WEFT_ERROR_INVALID_ARGUMENT if no live block starts there, or it is a root. */
WEFT_API weft_status weft_persistent_free(weft_persistent_heap* heap, void* block);

/* A root is a block with a name. If there is none of this name, this allocates it and sets `created`, which
 * may be NULL, to 1. Answers WEFT_ERROR_NAME_TAKEN if the root is smaller than `size`. From a change to the
 * roots until its transaction ends, other threads' calls on roots wait. */
WEFT_API weft_status weft_persistent_find_or_create(weft_persistent_heap* heap, const char* name, size_t size,
                                                    void** block, int* created);

/* Removes the name and frees its block, or answers WEFT_ERROR_NOT_FOUND. */
WEFT_API weft_status weft_persistent_remove_root(weft_persistent_heap* heap, const char* name);

/* `block` gets NULL if there is no such root. Answers WEFT_ERROR_NAME_TAKEN if it is smaller than `size`. */
WEFT_API weft_status weft_persistent_find(weft_persistent_heap* heap, const char* name, size_t size,
                                          void** block);

typedef struct weft_persistent_heap_stats {
  size_t struct_size;
  uint64_t used;   /* bytes in live blocks, with their rounding and their headers */
  uint64_t blocks; /* live ones, roots included */
  uint64_t roots;
} weft_persistent_heap_stats;

/* Waits until no transaction is open, and visits every block. The caller may not be in a transaction. */
WEFT_API weft_status weft_persistent_heap_query(weft_persistent_heap* heap,
                                                weft_persistent_heap_stats* stats);
