/* What the libfabric provider `weft` offers beyond libfabric. It needs no library of weft's:
 *
 *   const struct fi_weft_ops* weft;
 *   fi_open_ops(&domain->fid, FI_WEFT_OPS, 0, (void**)&weft, NULL);
 *
 * Each call returns 0 or a negative libfabric error, and follows its domain's threading level. A later table
 * only adds members, and raises `size`.
 */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>

#define FI_WEFT_OPS "weft_ops_1"

/* `count` blocks like `iov`, whose starts are `stride` bytes apart. */
struct fi_weft_vector {
  struct iovec iov;
  size_t stride;
  size_t count;
};

/* The same in a peer's registered memory, or in a region. */
struct fi_weft_rma_vector {
  uint64_t addr;
  size_t len;
  size_t stride;
  size_t count;
  uint64_t key;
};

/* What `fi_msg`, `fi_msg_tagged` and `fi_msg_rma` hold, with up to `iov_limit` vectors in place of iovecs. */
struct fi_weft_msg {
  const struct fi_weft_vector* vectors;
  size_t vector_count;
  fi_addr_t addr;
  uint64_t tag;    /* with the flag FI_TAGGED */
  uint64_t ignore; /* likewise, of a receive */
  void* context;
  uint64_t data;
};

/* The number that fi_eq_read gives with an fi_weft_event. The top bit marks a provider's own. */
#define FI_WEFT_EVENT 0x80000001U

enum {
  FI_WEFT_LEASE_LOST = 1,    /* of a region: someone has ended its lease */
  FI_WEFT_PATH_CHANGED = 2,  /* a port or a rail on the way to a region has gone or come back */
  FI_WEFT_POOL_DEGRADED = 3, /* the service reports a pool as unhealthy */
  FI_WEFT_PEER_GONE = 4,     /* an endpoint has ended without closing, or a region's server is gone */
  FI_WEFT_MOVED = 5,         /* another pool serves a region now */
  FI_WEFT_COPY_LOST = 6,     /* a mirror goes on with one copy */
  FI_WEFT_COPY_REBUILT = 7   /* it has two again */
};

struct fi_weft_event {
  fid_t fid;      /* the domain */
  fi_addr_t addr; /* of the peer or the region, or FI_ADDR_NOTAVAIL */
  uint32_t kind;
  char text[244];
};

#define FI_WEFT_MAX_CHAIN 256

struct fi_weft_ops {
  size_t size;

  /* They take the flags of fi_sendmsg, fi_recvmsg, fi_writemsg and fi_readmsg. The two sides of a write or a
   * read move equally many bytes, in whatever blocks. */
  ssize_t (*send)(struct fid_ep* ep, const struct fi_weft_msg* msg, uint64_t flags);
  ssize_t (*recv)(struct fid_ep* ep, const struct fi_weft_msg* msg, uint64_t flags);
  ssize_t (*write)(struct fid_ep* ep, const struct fi_weft_msg* msg, const struct fi_weft_rma_vector* target,
                   uint64_t flags);
  ssize_t (*read)(struct fid_ep* ep, const struct fi_weft_msg* msg, const struct fi_weft_rma_vector* target,
                  uint64_t flags);

  /* The sends, writes, reads and atomics that the endpoint is given between these two calls, by whatever
   * thread, are a chain. They have one destination, start at `chain_end`, and take effect in order. A failed
   * step cancels the rest. The chain has one completion, with `context`; if that is an error, its `data` is
   * the step's number, from 0. Counters count the steps. */
  int (*chain_start)(struct fid_ep* ep);
  int (*chain_end)(struct fid_ep* ep, void* context);

  /* Delivers the domain's events to the queue. Call it before an endpoint of the domain is enabled. */
  int (*bind_events)(struct fid_domain* domain, struct fid_eq* eq);

  /* The first writes the vector's endpoints, which are secrets, and sets `*size`. It answers -FI_ETOOSMALL if
   * that is more than it was. The second gives them the same addresses in an empty vector of any process. */
  int (*av_export)(struct fid_av* av, void* buffer, size_t* size);
  int (*av_import)(struct fid_av* av, const void* buffer, size_t size);

  /* Makes an address of a ticket from weft_region_ticket. Writes, reads and atomics to it reach the region at
   * an offset, with any key, and need no call in another process. fi_av_remove lets go of it. */
  int (*av_insert_region)(struct fid_av* av, const char* ticket, fi_addr_t* addr);
};
