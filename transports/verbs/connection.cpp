#include "transports/verbs/connection.hpp"

#include "base/error.hpp"
#include "transports/tether/socket.hpp"

namespace weft::verbs {
namespace {

// The link's own deadline comes first.
constexpr int resolution_timeout_ms = 60'000;

// In the specification's code: 0.08 ms. The default is 655 ms.
constexpr std::uint8_t not_ready_pause = 6;

// ibv_create_qp_ex is inline, and would have to be linked.
ibv_qp* create_pair(ibv_qp_init_attr_ex shape, bool extended) noexcept {
  if (!extended) return Library::get().ibv_create_qp(shape.pd, reinterpret_cast<ibv_qp_init_attr*>(&shape));
  shape.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  shape.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE;
  const verbs_context* const driver = verbs_get_ctx(shape.pd->context);
  return driver != nullptr && driver->create_qp_ex != nullptr
             ? driver->create_qp_ex(shape.pd->context, &shape)
             : nullptr;
}

}  // namespace

// No verb tells how much fits inline, or whether `ibv_wr_*` is there.
Pair make_pair(QueuePair& owner, ibv_qp_init_attr_ex wish, bool extended) {
  wish.qp_type = IBV_QPT_RC;
  wish.cap.max_send_sge = std::min<std::uint32_t>(wish.cap.max_send_sge, limits_of(wish.pd->context).max_sge);
  for (const bool modern : {extended, false}) {
    for (const std::uint32_t inline_bytes : {220, 48, 0}) {
      wish.cap.max_inline_data = inline_bytes;
      owner.reset(create_pair(wish, modern));
      if (!owner) continue;
      return {owner.get(), modern ? Library::get().ibv_qp_to_qp_ex(owner.get()) : nullptr, inline_bytes,
              wish.cap.max_send_sge};
    }
  }
  fail_to("make an RDMA queue pair");
}

void move_through(ibv_qp* pair, rdma_cm_id* id, std::initializer_list<ibv_qp_state> states,
                  std::optional<std::uint16_t> partition_index, std::uint8_t reads) {
  for (const ibv_qp_state state : states) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    if (Library::get().rdma_init_qp_attr(id, &attributes, &mask) != 0) fail_to("connect an RDMA queue pair");
    attributes.pkey_index = partition_index.value_or(attributes.pkey_index);
    attributes.max_dest_rd_atomic = reads;
    attributes.min_rnr_timer = not_ready_pause;
    errno = Library::get().ibv_modify_qp(pair, &attributes, mask);
    if (errno != 0) fail_to("connect an RDMA queue pair");
  }
}

Connection::Connection(Port port, const ibv_qp_init_attr_ex& wish, bool extended)
    : port_(std::move(port)), channel_(open_event_channel()), id_(open_id(channel_)) {
  if (!bind_to(*id_, port_.interface)) fail_to("use " + port_.name);
  pair_ = make_pair(owner_, wish, extended);
  move_through(pair_.raw, id_.get(), {IBV_QPS_INIT}, port_.partition_index);
}

void Connection::dial(std::string_view server, std::span<const std::byte> greeting, Reads reads) {
  server_ = server;
  greeting_.assign(greeting.begin(), greeting.end());
  if (reads == Reads::both_ways)
    reads_served_ =
        static_cast<std::uint8_t>(std::min(limits_of(pair_.raw->context).max_qp_rd_atom, max_reads));
  const tether::Address address({base::Rail::Kind::ip, server_});
  if (Library::get().rdma_resolve_addr(id_.get(), nullptr, const_cast<sockaddr*>(address.raw()),
                                       resolution_timeout_ms) != 0) {
    fail_to(fmt::format("reach {} from {}", server_, port_.name));
  }
}

bool Connection::advance() {
  const Library& library = Library::get();
  while (const Event event = next_event(channel_)) {
    int result = 0;
    switch (event->event) {
      case RDMA_CM_EVENT_ADDR_RESOLVED:
        result = library.rdma_resolve_route(id_.get(), resolution_timeout_ms);
        break;
      case RDMA_CM_EVENT_ROUTE_RESOLVED: {
        const int reads = std::min(limits_of(pair_.raw->context).max_qp_init_rd_atom, max_reads);
        rdma_conn_param terms{.private_data = greeting_.data(),
                              .private_data_len = static_cast<std::uint8_t>(greeting_.size()),
                              .responder_resources = reads_served_,
                              .initiator_depth = static_cast<std::uint8_t>(reads),
                              .retry_count = most_retries,
                              .rnr_retry_count = most_retries,
                              .qp_num = pair_.raw->qp_num};
        result = library.rdma_connect(id_.get(), &terms);
        break;
      }
      case RDMA_CM_EVENT_CONNECT_RESPONSE:
        move_through(pair_.raw, id_.get(), {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}, port_.partition_index,
                     reads_served_);
        result = library.rdma_establish(id_.get());
        if (result == 0) return true;
        break;
      default:
        base::fail(Errc::no_path,
                   "cannot connect to {} from {}: {} with status {}; try `rping`, or set a transport that "
                   "needs no RDMA",
                   server_, port_.name, library.rdma_event_str(event->event), event->status);
    }
    if (result != 0) fail_to(fmt::format("connect to {} from {}", server_, port_.name));
  }
  return false;
}

}  // namespace weft::verbs
