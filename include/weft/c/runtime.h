/* The runtime: configuration, the link to the control plane, and domain events. Thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <weft/c/status.h>

typedef struct weft_runtime weft_runtime;
typedef struct weft_pin weft_pin;

/* As a time-out: wait for as long as it takes. */
#define WEFT_FOREVER UINT64_MAX

/* How a region is reached. */
typedef enum weft_path WEFT_ENUM_BASE {
  WEFT_PATH_BEST = 0, /* only as a wish: the best that is open */
  WEFT_PATH_MAPPED = 1,
  WEFT_PATH_FABRIC = 2,
  WEFT_PATH_VERBS = 3,
  WEFT_PATH_NVME = 4
} weft_path;

/* Each field that is set beats its WEFT_* variable, which beats weft.toml. */
typedef struct weft_runtime_options {
  size_t struct_size;
  const char* config_file; /* WEFT_CONFIG */
  const char* service;     /* WEFT_SERVICE, a URL; "" asks for this host's own memory */
  const char* ca_file;     /* WEFT_CA */
  const char* token;       /* WEFT_TOKEN */
  uint64_t timeout_ns;     /* WEFT_TIMEOUT: how long a peer may stay silent */
  weft_path transport;     /* WEFT_TRANSPORT: the path for memory that need not be mappable */
} weft_runtime_options;

/* `options` may be NULL. */
WEFT_API weft_status weft_runtime_open(const weft_runtime_options* options, weft_runtime** runtime);

/* Regions, queues, pins and heaps keep what they need of their runtime, and may outlive this call. */
WEFT_API void weft_runtime_close(weft_runtime* runtime);

typedef enum weft_event_kind WEFT_ENUM_BASE {
  WEFT_EVENT_LEASE_LOST = 1,    /* the lease was ended by someone else, or expired */
  WEFT_EVENT_PATH_CHANGED = 2,  /* a port or a rail on the way to the region has gone or come back */
  WEFT_EVENT_POOL_DEGRADED = 3, /* the region's pool is unhealthy, or is being drained */
  WEFT_EVENT_PEER_GONE = 4,     /* the server behind the region is gone; a mapping stays usable */
  WEFT_EVENT_MOVED = 5,         /* another pool serves the region now */
  WEFT_EVENT_COPY_LOST = 6,     /* a mirror goes on with one copy */
  WEFT_EVENT_COPY_REBUILT = 7   /* it has two again */
} weft_event_kind;

typedef struct weft_event {
  size_t struct_size;
  uint64_t region_id; /* as in weft_region_info */
  weft_event_kind kind;
  char text[244];
} weft_event;

/* Takes the oldest event, or answers WEFT_ERROR_TIMED_OUT. The runtime keeps the newest 4096. */
WEFT_API weft_status weft_next_event(weft_runtime* runtime, uint64_t timeout_ns, weft_event* event);

/* A descriptor that polls readable while an event waits. The runtime owns it. */
WEFT_API int weft_event_fd(const weft_runtime* runtime);

/* Lets large transfers use a buffer in place where the fabric needs memory registered; without a pin
 * they are copied through weft's own buffers, or registered each time. The memory must stay mapped until
 * weft_unpin, and no operation on it may be outstanding then. */
WEFT_API weft_status weft_pin_buffer(weft_runtime* runtime, const void* data, size_t size, weft_pin** pin);
WEFT_API void weft_unpin(weft_pin* pin);
