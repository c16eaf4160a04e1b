/* weft's extensions to OpenSHMEM: further symmetric heaps, each in memory of its own.
 *
 * Every PE makes each of these calls, with the same arguments except `place`. What they return is as
 * symmetric as any other object, and goes to shmem_realloc and shmem_free.
 *
 * int shmemx_heap_create(size_t size, const char* place, shmemx_heap_t* heap)
 *   `place` is a tier ("capacity"), a NUMA node ("node2") or a pool ("pool=cxl0") of the PE's own host. The
 *   memory is leased from WEFT_SERVICE if that is set. NULL or "" is the process's ordinary memory.
 *   If any PE cannot have it, that one says why on stderr, and all get nonzero and SHMEMX_HEAP_INVALID.
 *
 * void shmemx_heap_destroy(shmemx_heap_t heap)
 *   Frees what is left in it, and returns the memory. SHMEMX_HEAP_INVALID is ignored.
 *
 * void* shmemx_heap_malloc(shmemx_heap_t heap, size_t size)
 * void* shmemx_heap_align(shmemx_heap_t heap, size_t alignment, size_t size)
 *   As shmem_malloc and shmem_align. */
#pragma once

#include "shmem.h"

typedef struct weft_shmem_heap* shmemx_heap_t;
#define SHMEMX_HEAP_INVALID ((shmemx_heap_t)0)

WEFT_SHMEM_EXTENSIONS(WEFT_SHMEM_DECLARE)
