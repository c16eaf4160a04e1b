/* Regions: a lease and the best path to it. Any thread may use a region. */
#pragma once

#include <weft/c/runtime.h>

typedef struct weft_region weft_region;

typedef enum weft_tier WEFT_ENUM_BASE {
  WEFT_TIER_ANY = 0,
  WEFT_TIER_LATENCY = 1,
  WEFT_TIER_BANDWIDTH = 2,
  WEFT_TIER_CAPACITY = 3,
  WEFT_TIER_PERSISTENT = 4
} weft_tier;

enum {
  WEFT_MAPPABLE = 1,  /* the region must have a pointer */
  WEFT_READ_ONLY = 2, /* the holder may not write */
  WEFT_KEEP = 4,      /* the named region lasts until weft_release_name, with or without holders */
  WEFT_ON_NODE = 8    /* weft_request.node is meant */
};

typedef struct weft_request {
  size_t struct_size;
  uint64_t size;
  const char* pool; /* only this pool */
  const char* name; /* lets others attach */
  uint32_t flags;   /* WEFT_MAPPABLE, WEFT_KEEP, WEFT_ON_NODE */
  weft_tier tier;
  uint32_t node; /* a NUMA node of this host, as the kernel numbers it */
} weft_request;

/* Leases memory. It reads as zeros and is really there. The lease is renewed in the background. */
WEFT_API weft_status weft_acquire(weft_runtime* runtime, const weft_request* request, weft_region** region);

/* Takes a lease of its own on a named region. Flags: WEFT_MAPPABLE, WEFT_READ_ONLY. */
WEFT_API weft_status weft_attach(weft_runtime* runtime, const char* name, uint32_t flags,
                                 weft_region** region);

/* Returns this holder's lease; the memory goes with the last one, unless it is kept. No operation on
 * the region may be outstanding. In a forked child it returns nothing: the lease is the parent's. */
WEFT_API void weft_release(weft_region* region);

/* Ends a named region for all of its holders. */
WEFT_API weft_status weft_release_name(weft_runtime* runtime, const char* name);

/* Serves this process's own memory to peers that are given its ticket. `data` is a multiple of 8 and
 * stays valid until weft_release, after which no peer touches it. Flags: WEFT_READ_ONLY binds peers. */
WEFT_API weft_status weft_expose(weft_runtime* runtime, void* data, size_t size, uint32_t flags,
                                 weft_region** region);

/* A text with which another process reaches the region, with this holder's rights and for as long as
 * this holder keeps it. It is a secret. The region owns the text. */
WEFT_API weft_status weft_region_ticket(weft_region* region, const char** ticket);

/* Reaches a region by its ticket, with no service. Flags: WEFT_MAPPABLE, WEFT_READ_ONLY. */
WEFT_API weft_status weft_redeem(weft_runtime* runtime, const char* ticket, uint32_t flags,
                                 weft_region** region);

#define WEFT_MAX_MESSAGE 1024

/* Takes the oldest message sent to a region that this process exposes, or answers WEFT_ERROR_TIMED_OUT.
 * `capacity` is at least WEFT_MAX_MESSAGE. The inbox holds 256; beyond that, senders get WEFT_ERROR_BUSY. */
WEFT_API weft_status weft_receive(weft_region* region, void* buffer, size_t capacity, uint64_t timeout_ns,
                                  size_t* size);

typedef struct weft_region_info {
  size_t struct_size;
  uint64_t id; /* unique in this process */
  uint64_t size;
  void* data;              /* NULL unless the region was asked for as mappable, or is exposed here */
  const char* pool;        /* "" if it came from none; the region owns this text and the next */
  const char* path_reason; /* what carries the traffic, and why no better path was open */
  uint64_t page_size;      /* of the memory behind the region; 0 if unknown */
  int32_t node;            /* the NUMA node that it is bound to on its own host, or -1 */
  uint32_t flags;          /* WEFT_READ_ONLY */
  weft_path path;
} weft_region_info;

WEFT_API void weft_region_query(const weft_region* region, weft_region_info* info);

/* What the inline fast paths read; a region's handle points at its view. Both lengths are zero unless
 * the region is mapped, and any thread may zero them to send callers into the library. A later view
 * only adds fields, and raises `version`. */
typedef struct weft_view {
  uint32_t version;
  unsigned char* base;
  uint64_t readable;
  uint64_t writable;
} weft_view;

#define WEFT_VIEW_VERSION 1

/* Whether `size` bytes at `offset` can be read, or written, in place. An empty range cannot. */
static inline int weft_view_covers(const weft_view* view, int write, uint64_t offset, uint64_t size) {
  /* Relaxed, with no partner: the mapping outlives a closed view, so a stale length is harmless. */
  const uint64_t length = __atomic_load_n(write ? &view->writable : &view->readable, __ATOMIC_RELAXED);
  return offset < length && size - 1 < length - offset;
}
