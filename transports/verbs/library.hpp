// libibverbs and librdmacm, loaded on first need. The data path's verbs are inline, and need no import.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>
#include <span>
#include <string_view>

#include "base/shared_library.hpp"

namespace weft::verbs {

struct Library : private base::SharedLibrary {
  /// Throws Errc::no_path if they cannot be loaded.
  static const Library& get();

  WEFT_IMPORT(ibv_ack_cq_events);
  WEFT_IMPORT(ibv_alloc_pd);
  WEFT_IMPORT(ibv_close_device);
  WEFT_IMPORT(ibv_create_comp_channel);
  WEFT_IMPORT(ibv_create_cq);
  WEFT_IMPORT(ibv_create_qp);
  WEFT_IMPORT(ibv_create_srq);
  WEFT_IMPORT(ibv_dealloc_pd);
  WEFT_IMPORT(ibv_dereg_mr);
  WEFT_IMPORT(ibv_destroy_comp_channel);
  WEFT_IMPORT(ibv_destroy_cq);
  WEFT_IMPORT(ibv_destroy_qp);
  WEFT_IMPORT(ibv_destroy_srq);
  WEFT_IMPORT(ibv_get_cq_event);
  WEFT_IMPORT(ibv_modify_qp);
  WEFT_IMPORT(ibv_open_device);
  WEFT_IMPORT(ibv_qp_to_qp_ex);
  WEFT_IMPORT(ibv_query_device);
  WEFT_IMPORT(ibv_reg_mr_iova2);
  WEFT_IMPORT(ibv_resize_cq);

  WEFT_IMPORT(rdma_accept);
  WEFT_IMPORT(rdma_ack_cm_event);
  WEFT_IMPORT(rdma_bind_addr);
  WEFT_IMPORT(rdma_connect);
  WEFT_IMPORT(rdma_create_event_channel);
  WEFT_IMPORT(rdma_create_id);
  WEFT_IMPORT(rdma_destroy_event_channel);
  WEFT_IMPORT(rdma_destroy_id);
  WEFT_IMPORT(rdma_establish);
  WEFT_IMPORT(rdma_event_str);
  WEFT_IMPORT(rdma_get_cm_event);
  WEFT_IMPORT(rdma_init_qp_attr);
  WEFT_IMPORT(rdma_listen);
  WEFT_IMPORT(rdma_reject);
  WEFT_IMPORT(rdma_resolve_addr);
  WEFT_IMPORT(rdma_resolve_route);

 private:
  Library() : SharedLibrary("librdmacm.so.1", "librdmacm1 and ibverbs-providers", Errc::no_path) {}
};

template <auto end>
struct Ender {
  void operator()(auto* object) const noexcept { (Library::get().*end)(object); }
};

using Device = std::unique_ptr<ibv_context, Ender<&Library::ibv_close_device>>;
using Domain = std::unique_ptr<ibv_pd, Ender<&Library::ibv_dealloc_pd>>;
using Registration = std::unique_ptr<ibv_mr, Ender<&Library::ibv_dereg_mr>>;
using CompletionChannel = std::unique_ptr<ibv_comp_channel, Ender<&Library::ibv_destroy_comp_channel>>;
using CompletionQueue = std::unique_ptr<ibv_cq, Ender<&Library::ibv_destroy_cq>>;
using QueuePair = std::unique_ptr<ibv_qp, Ender<&Library::ibv_destroy_qp>>;
using ReceiveQueue = std::unique_ptr<ibv_srq, Ender<&Library::ibv_destroy_srq>>;
using EventChannel = std::unique_ptr<rdma_event_channel, Ender<&Library::rdma_destroy_event_channel>>;
/// It must end before the id that it is about.
using Event = std::unique_ptr<rdma_cm_event, Ender<&Library::rdma_ack_cm_event>>;
using Id = std::unique_ptr<rdma_cm_id, Ender<&Library::rdma_destroy_id>>;

/// Throws Errc::no_path with "cannot `action`" and errno's reason, or the limit that is behind that.
[[noreturn]] void fail_to(std::string_view action);

// These throw so. Neither kind of channel ever blocks.

EventChannel open_event_channel();
Id open_id(const EventChannel& channel);
/// librdmacm's own contexts last as long as the process, and the kernel refuses them to a forked child.
Device open_device(ibv_device* adapter);
Domain open_domain(ibv_context* device);
CompletionChannel open_completion_channel(ibv_context* device);
CompletionQueue open_completion_queue(const CompletionChannel& channel, int entries, void* owner);
Registration register_memory(ibv_pd* domain, std::span<std::byte> memory, unsigned access);
ibv_device_attr limits_of(ibv_context* device);

/// Null if it fails, with errno set.
Registration try_register(ibv_pd* domain, std::span<std::byte> memory, unsigned access) noexcept;
/// Null if none waits.
Event next_event(const EventChannel& channel) noexcept;
/// The owner of the next completion queue that has woken the channel, or null.
void* next_woken(const CompletionChannel& channel) noexcept;
/// Nothing moves through the queue pair from now on, and all its work completes with an error.
void break_off(ibv_qp* pair) noexcept;

}  // namespace weft::verbs
