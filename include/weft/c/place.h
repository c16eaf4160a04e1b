/* Where on this host memory should be, and where it is. Thread-safe. */
#pragma once

#include <weft/c/region.h>

/* A tier, a NUMA node or a pool. In an array, the first element's `struct_size` is the stride. */
typedef struct weft_place {
  size_t struct_size;
  const char* pool;
  uint32_t flags; /* WEFT_ON_NODE */
  weft_tier tier;
  uint32_t node;   /* as the kernel numbers it */
  uint32_t weight; /* its share when interleaving, up to 255; 0 follows its bandwidth */
} weft_place;

#define WEFT_MAX_PLACES 64

typedef enum weft_policy WEFT_ENUM_BASE {
  WEFT_POLICY_DEFAULT = 0,   /* BIND if the last place is a node, a pool or persistent, else PREFER */
  WEFT_POLICY_PREFER = 1,    /* each place in turn, and then whatever is next best */
  WEFT_POLICY_BIND = 2,      /* each place in turn, and nowhere else */
  WEFT_POLICY_INTERLEAVE = 3 /* all of the places, by their weights */
} weft_policy;

/* The NUMA node that holds the page at any address of this process. WEFT_ERROR_NOT_FOUND if the page has
 * never been written, or is swapped out. */
WEFT_API weft_status weft_locate(const void* address, uint32_t* node);

/* Moves the pages that a range touches to a tier or a node. Addresses and contents stay as they are, and
 * other threads may use the range meanwhile. */
WEFT_API weft_status weft_move(const void* address, size_t size, const weft_place* place);
