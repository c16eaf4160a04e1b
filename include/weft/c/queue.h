/* Queues: one thread's operations.
 *
 * Every operation ends exactly once, also when its peer dies or falls silent. Until then its region,
 * buffer, layouts, chain and counter must stay valid; afterwards weft never touches them. Operations
 * are unordered unless fenced. They advance only inside calls on their queue.
 *
 * Nothing here allocates, locks or logs, except that a queue connects to a server at its first
 * operation there and again after a failure or a move, and registers a new pin at its next large transfer. On
 * the verbs path a large buffer with no pin is registered for the length of its transfer, and over NVMe/RDMA
 * any.
 */
#pragma once

#include <string.h>
#include <weft/c/chain.h>
#include <weft/c/layout.h>
#include <weft/c/region.h>

typedef struct weft_queue weft_queue;

#define WEFT_MAX_DEPTH 1048576

typedef struct weft_queue_options {
  size_t struct_size;
  uint64_t timeout_ns; /* how long a peer may stay silent; by default the runtime's */
  uint32_t depth;      /* operations prepared and not yet reaped; by default 1024 */
} weft_queue_options;

/* `options` may be NULL. */
WEFT_API weft_status weft_queue_create(weft_runtime* runtime, const weft_queue_options* options,
                                       weft_queue** queue);

/* Waits for the operations that were submitted, and drops those that were only prepared. */
WEFT_API void weft_queue_destroy(weft_queue* queue);

typedef enum weft_op_kind WEFT_ENUM_BASE {
  WEFT_OP_GET = 1,
  WEFT_OP_PUT = 2,
  WEFT_OP_ATOMIC = 3,
  WEFT_OP_CHAIN = 4,
  WEFT_OP_SEND = 5, /* up to WEFT_MAX_MESSAGE bytes, to the process that exposes the region */
  /* Makes what completed writes and stores have left in the `size` bytes at `offset` survive a crash or a
   * loss of power. It has no buffer or layout, needs the right to write, and gives WEFT_ERROR_UNSUPPORTED
   * unless the region is persistent or a block region. */
  WEFT_OP_PERSIST = 6,
  /* These two take a range in the same way, and only on a block region. The first makes it read as zeros. The
   * second tells the target that its whole blocks are no longer needed, and leaves their contents open. */
  WEFT_OP_ZERO = 7,
  WEFT_OP_DISCARD = 8
} weft_op_kind;

/* Counts ended operations, in the caller's memory. */
typedef struct weft_counter {
  uint64_t succeeded;
  uint64_t failed;
} weft_counter;

enum {
  /* Starts when every operation prepared before it has ended. It is cancelled if one of those failed
   * and had not been reaped when this one was prepared. */
  WEFT_FENCED = 1
};

typedef struct weft_op {
  size_t struct_size;
  weft_op_kind kind;
  uint32_t flags;
  const weft_region* region;
  uint64_t offset;
  void* buffer;                     /* of an atomic: NULL, or room for the previous value */
  size_t size;                      /* of the buffer, which may be longer than a layout needs */
  const weft_layout* region_layout; /* NULL: contiguous */
  const weft_layout* buffer_layout; /* NULL: packed; with both, their sizes must be equal */
  weft_chain* chain;
  weft_atomic atomic;
  weft_type type;
  uint64_t operand;
  uint64_t expected;
  uint64_t tag;          /* comes back in the completion */
  weft_counter* counter; /* if set, success is counted and gives no completion; failure does both */
} weft_op;

/* What became of an operation's writes. */
typedef enum weft_outcome WEFT_ENUM_BASE {
  WEFT_APPLIED = 0,
  WEFT_NOT_APPLIED = 1, /* of a chain: from the failed step on; the steps before it stand */
  /* All, some or none; but none after a later operation of this queue on that path. */
  WEFT_OUTCOME_UNKNOWN = 2
} weft_outcome;

typedef struct weft_completion {
  uint64_t tag;
  weft_status status;
  uint16_t outcome; /* a weft_outcome */
  uint16_t step;    /* of a chain that failed at a step */
} weft_completion;

/* Runs one operation to its end, ahead of any that are only prepared. Ignores flags, tag and counter. */
WEFT_API weft_status weft_execute(weft_queue* queue, const weft_op* op);

/* The same for a chain, and quicker. */
WEFT_API weft_status weft_run(weft_queue* queue, const weft_region* region, weft_chain* chain);

/* The same for WEFT_OP_PERSIST. */
WEFT_API weft_status weft_persist(weft_queue* queue, const weft_region* region, uint64_t offset,
                                  uint64_t size);

/* The details of the last blocking call that failed. */
WEFT_API weft_completion weft_last_failure(const weft_queue* queue);

/* Adds an operation and starts nothing. Answers WEFT_ERROR_BUSY at the queue's depth. Whatever is
 * wrong with the operation itself comes in its completion. */
WEFT_API weft_status weft_prepare(weft_queue* queue, const weft_op* op);

/* Starts what was prepared. Small operations for one server share messages. */
WEFT_API void weft_submit(weft_queue* queue);

/* Advances the queue and takes up to `capacity` completions. Waits until it has `at_least`, or until
 * no submitted operation is left. */
WEFT_API size_t weft_reap(weft_queue* queue, weft_completion* completions, size_t capacity, size_t at_least);

/* Submits, then waits until the counter's two counts add up to `total` or no operation is left.
 * With a NULL counter it waits for all operations. */
WEFT_API void weft_wait_counter(weft_queue* queue, const weft_counter* counter, uint64_t total);

/* Waits until the word at `offset` compares so with `value`, as `type`, advancing the queue meanwhile.
 * `seen`, which may be NULL, gets the last value read. */
WEFT_API weft_status weft_wait_until(weft_queue* queue, const weft_region* region, uint64_t offset,
                                     weft_type type, weft_compare compare, uint64_t value,
                                     uint64_t timeout_ns, uint64_t* seen);

/* For an event loop. Returns a descriptor, the same each time, that polls readable when it is time to
 * call weft_reap, or -1 if the process is out of descriptors. Call it before each sleep. */
WEFT_API int weft_queue_arm(weft_queue* queue);

/* Totals since the queue was made. Operations on mapped regions are not counted. */
typedef struct weft_queue_stats {
  size_t struct_size;
  uint64_t messages;    /* sent; each has one reply. NVMe commands count here */
  uint64_t one_sided;   /* RMA reads and writes */
  uint64_t round_trips; /* times that the queue started on a server with nothing in flight to it */
  uint64_t wire_bytes;  /* both ways, without the provider's own headers */
  uint64_t doorbells;   /* lists handed to an adapter, or on the nvme path to a socket */
} weft_queue_stats;

WEFT_API void weft_queue_query(const weft_queue* queue, weft_queue_stats* stats);

/* The get's acquire fence pairs with the put's release fence: whoever reads what a put wrote also reads
 * what the writer's earlier puts wrote. Neither is an instruction on x86. */
#if defined(__x86_64__)
#define WEFT_ORDER(order) __atomic_signal_fence(order)
#else
#define WEFT_ORDER(order) __atomic_thread_fence(order)
#endif

/* For the inline paths. A queue's handle points at the view that its thread is using, or at NULL. Whoever
 * moves a region closes its view, interrupts every thread, and then waits until no queue points there. */
static inline void weft_leave(weft_queue* queue) {
  /* Pairs with the mover's load. */
  __atomic_store_n((const weft_view**)queue, (const weft_view*)0, __ATOMIC_RELEASE);
}

/* As weft_view_covers. After a yes, the mapping stays until weft_leave. */
static inline int weft_enter(weft_queue* queue, const weft_view* view, int write, uint64_t offset,
                             uint64_t size) {
  if (__builtin_expect(!weft_view_covers(view, write, offset, size), 0)) return 0;
  /* The mover's interruption stands in for a fence between this store and the load. That pairs with the store
   * which opens the view. */
  __atomic_store_n((const weft_view**)queue, view, __ATOMIC_RELEASE);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  if (__builtin_expect(__atomic_load_n(&view->readable, __ATOMIC_ACQUIRE) != 0, 1)) return 1;
  weft_leave(queue);
  return 0;
}

/* The slow path of the two calls below. */
WEFT_API weft_status weft_transfer(weft_queue* queue, const weft_region* region, uint64_t offset,
                                   void* buffer, size_t size, weft_op_kind kind);

/* A blocking get, inline when the region is mapped. The buffer must not overlap the range. */
static inline weft_status weft_get(weft_queue* queue, const weft_region* region, uint64_t offset,
                                   void* buffer, size_t size) {
  const weft_view* view = (const weft_view*)region;
  if (__builtin_expect(!weft_enter(queue, view, 0, offset, size), 0)) {
    return weft_transfer(queue, region, offset, buffer, size, WEFT_OP_GET);
  }
  memcpy(buffer, view->base + offset, size);
  WEFT_ORDER(__ATOMIC_ACQUIRE);
  weft_leave(queue);
  return WEFT_OK;
}

/* A blocking put, inline when the region is mapped. The buffer must not overlap the range. */
static inline weft_status weft_put(weft_queue* queue, const weft_region* region, uint64_t offset,
                                   const void* buffer, size_t size) {
  const weft_view* view = (const weft_view*)region;
  if (__builtin_expect(!weft_enter(queue, view, 1, offset, size), 0)) {
    return weft_transfer(queue, region, offset, (void*)buffer, size, WEFT_OP_PUT);
  }
  WEFT_ORDER(__ATOMIC_RELEASE);
  memcpy(view->base + offset, buffer, size);
  weft_leave(queue);
  return WEFT_OK;
}
