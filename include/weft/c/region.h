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
  WEFT_MAPPABLE = 1,      /* the region must have a pointer */
  WEFT_READ_ONLY = 2,     /* the holder may not write */
  WEFT_KEEP = 4,          /* the named region lasts until weft_release_name, with or without holders */
  WEFT_ON_NODE = 8,       /* weft_request.node is meant */
  WEFT_PERSISTENT = 16,   /* it can be persisted; with a name it is kept, and outlasts every restart */
  WEFT_NOT_COHERENT = 32, /* other hosts map it, and the hardware does not keep their caches in step */
  WEFT_BLOCK = 64,        /* it is an NVMe namespace: never mapped, and without atomics */
  WEFT_RDMA = 128,        /* these three are of a weft_nvme_target */
  WEFT_HEADER_DIGESTS = 256,
  WEFT_DATA_DIGESTS = 512,
  WEFT_MIRRORED = 1024 /* it was asked for with two copies */
};

typedef struct weft_request {
  size_t struct_size;
  uint64_t size;
  const char* pool; /* only this pool */
  const char* name; /* lets others attach */
  uint32_t flags;   /* WEFT_MAPPABLE, WEFT_KEEP, WEFT_ON_NODE, WEFT_PERSISTENT, WEFT_BLOCK */
  weft_tier tier;
  uint32_t node;   /* a NUMA node of this host, as the kernel numbers it */
  uint32_t copies; /* 2: a mirror, on two servers; it is volatile memory, and never mapped */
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
 * this holder keeps it. It is a secret. The region owns the text. A leased region stays in its pool from
 * then on, and so the first call asks the service. A mirror has no ticket. */
WEFT_API weft_status weft_region_ticket(weft_region* region, const char** ticket);

/* Reaches a region by its ticket, with no service. Flags: WEFT_MAPPABLE, WEFT_READ_ONLY. */
WEFT_API weft_status weft_redeem(weft_runtime* runtime, const char* ticket, uint32_t flags,
                                 weft_region** region);

/* A namespace of an NVMe over Fabrics target that is not weft's to lease. Only `address` is needed. */
typedef struct weft_nvme_target {
  size_t struct_size;
  const char* address;        /* HOST or HOST:PORT, by default on 4420; several, with commas, for fail-over */
  const char* nqn;            /* of the subsystem; by default the only one that discovery finds there */
  const char* host_nqn;       /* by default the one in /etc/nvme/hostnqn, else one made of the host's name */
  const char* key;            /* the host's DH-HMAC-CHAP key, as "DHHC-1:00:...:" */
  const char* controller_key; /* if set, the target must prove that it has this one */
  uint32_t namespace_id;      /* by default the only one */
  uint32_t flags;             /* WEFT_READ_ONLY, WEFT_RDMA, WEFT_HEADER_DIGESTS, WEFT_DATA_DIGESTS */
} weft_nvme_target;

/* Reaches the whole namespace as a block region, with no service and no lease. It is not cleared. */
WEFT_API weft_status weft_connect_nvme(weft_runtime* runtime, const weft_nvme_target* target,
                                       weft_region** region);

#define WEFT_MAX_RANKS 64
#define WEFT_WINDOW_HEADER 65536

/* Memory that several hosts are attached to. All of them give the same offset, size and flags. */
typedef struct weft_window {
  size_t struct_size;
  const char* path; /* as this host sees it: a DAX device, a PCI resource or a file */
  uint64_t offset;  /* in that; a multiple of 4096 */
  uint64_t size;    /* 0: to its end. The region is what follows the first WEFT_WINDOW_HEADER bytes */
  uint32_t rank;    /* below WEFT_MAX_RANKS, and no other process's on any host */
  uint32_t flags;   /* WEFT_NOT_COHERENT */
} weft_window;

/* Maps the window, with no service and no lease. Rank 0 writes the header if that is all zeros, and the
 * others wait for it. Where the memory is not coherent, a put publishes, a get refreshes, a cache line has
 * one writer at a time, and rank 0 runs every atomic, on lines that nothing else writes. */
WEFT_API weft_status weft_map_window(weft_runtime* runtime, const weft_window* window, weft_region** region);

/* For loads and stores through a region's pointer. The first lets other hosts see what this one has stored
 * in the range, and the second lets this one see what they have published. On coherent memory they only
 * order. They belong to the data path. */
WEFT_API weft_status weft_publish(const weft_region* region, uint64_t offset, uint64_t size);
WEFT_API weft_status weft_refresh(const weft_region* region, uint64_t offset, uint64_t size);

#define WEFT_MAX_MESSAGE 1024

/* Takes the oldest message sent to a region that this process exposes, or answers WEFT_ERROR_TIMED_OUT.
 * `capacity` is at least WEFT_MAX_MESSAGE. The inbox holds 256; beyond that, senders get WEFT_ERROR_BUSY. */
WEFT_API weft_status weft_receive(weft_region* region, void* buffer, size_t capacity, uint64_t timeout_ns,
                                  size_t* size);

/* The pool, the path and its reason, the page size and the node change if the region moves. */
typedef struct weft_region_info {
  size_t struct_size;
  uint64_t id; /* unique in this process */
  uint64_t size;
  void* data;              /* NULL unless the region was asked for as mappable, or is exposed here */
  const char* pool;        /* "" if it came from none; the region owns this text and the next */
  const char* path_reason; /* what carries the traffic, and why no better path was open */
  uint64_t page_size;      /* of the memory behind the region; 0 if unknown */
  int32_t node;            /* the NUMA node that it is bound to on its own host, or -1 */
  uint32_t flags;          /* WEFT_READ_ONLY, WEFT_PERSISTENT, WEFT_NOT_COHERENT, WEFT_BLOCK, WEFT_MIRRORED */
  weft_path path;
  uint32_t block_size; /* of a block region, where two queues must not write one block at a time; else 0 */
} weft_region_info;

WEFT_API void weft_region_query(const weft_region* region, weft_region_info* info);

/* What the inline fast paths read; a region's handle points at its view. Both lengths are zero unless
 * the region is mapped and coherent, and any thread may zero them to send callers into the library. A later
 * view only adds fields, and raises `version`. */
typedef struct weft_view {
  uint32_t version;
  unsigned char* base;
  uint64_t readable;
  uint64_t writable;
} weft_view;

#define WEFT_VIEW_VERSION 1

/* Whether `size` bytes at `offset` can be read, or written, in place. An empty range cannot. */
static inline int weft_view_covers(const weft_view* view, int write, uint64_t offset, uint64_t size) {
  /* Relaxed, with no partner: a mapping that can go is used only after weft_enter has looked again. */
  const uint64_t length = __atomic_load_n(write ? &view->writable : &view->readable, __ATOMIC_RELAXED);
  return offset < length && size - 1 < length - offset;
}
