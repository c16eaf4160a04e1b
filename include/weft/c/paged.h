/* Paged views: an ordinary pointer to any region, with a cache of its pages in this process. Thread-safe.
 *
 * A view is not coherent with queues or other views: it sees their writes to a page once that has been
 * evicted, and they see its own after a flush. It writes whole pages. If a page cannot be had, the whole view
 * is lost: a line on stderr says why, and whoever touches it gets SIGBUS. A forked child has nothing at its
 * addresses. The mapping is the view's own: munmap, mremap, mprotect and madvise must leave it alone. */
#pragma once

#include <weft/c/heap.h>

typedef struct weft_paged weft_paged;

enum {
  /* The region holds nothing of value, and nobody else writes to it. Pages start as zeros, and none is
   * fetched before it has been written. */
  WEFT_BLANK = 1
};

typedef struct weft_paged_options {
  size_t struct_size;
  uint64_t cache_size; /* the most bytes that are resident; at least 1 MiB */
  uint32_t flags;      /* WEFT_BLANK */
} weft_paged_options;

/* The region must outlive the view. */
WEFT_API weft_status weft_paged_open(weft_region* region, const weft_paged_options* options,
                                     weft_paged** view);

/* Flushes, and logs an error if it cannot. No thread may touch the view from then on. */
WEFT_API void weft_paged_close(weft_paged* view);

/* As long as the region, and aligned to a page. It is read-only if the region is. */
WEFT_API void* weft_paged_data(const weft_paged* view);

typedef enum weft_hint WEFT_ENUM_BASE {
  WEFT_HINT_PREFETCH = 1, /* starts to fetch as much as fills half of the cache, and returns */
  WEFT_HINT_EVICT = 2,    /* writes back, and drops what is not pinned */
  /* Keeps resident, up to half of the cache; the pages count as written. It does not nest. */
  WEFT_HINT_PIN = 3,
  WEFT_HINT_UNPIN = 4,
  WEFT_HINT_FLUSH = 5 /* writes back, and persists where the region can */
} weft_hint;

/* Acts on every page that the range touches. After a failed write-back the pages are still dirty. */
WEFT_API weft_status weft_paged_hint(weft_paged* view, weft_hint hint, uint64_t offset, uint64_t size);

/* The first five are in bytes. */
typedef struct weft_paged_stats {
  size_t struct_size;
  uint64_t size;
  uint64_t resident;
  uint64_t pinned;
  uint64_t fetched; /* from here on, totals since it was opened */
  uint64_t written;
  uint64_t transfers;
  uint64_t faults;
  /* Not zero if system calls can use any page. Otherwise the process lacks the right to a full userfaultfd,
   * and they fail with EFAULT on pages that are not pinned. */
  uint32_t serves_kernel;
} weft_paged_stats;

WEFT_API weft_status weft_paged_query(weft_paged* view, weft_paged_stats* stats);

/* A heap over all of a writable view, which must outlive it. Flags: WEFT_CHECKED. */
WEFT_API weft_status weft_heap_create_on(weft_paged* view, uint32_t flags, weft_heap** heap);
