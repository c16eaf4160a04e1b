#include "transports/verbs/connection.hpp"

#include "base/error.hpp"
#include "transports/tether/socket.hpp"

namespace weft::verbs {
namespace {

// The link's own deadline comes first.
constexpr int resolution_timeout_ms = 60'000;
constexpr std::uint8_t most_retries = 7;  // for a receiver that is not ready, without end

}  // namespace

// No verb tells how much fits inline, or whether `ibv_wr_*` is there.
Pair make_pair(rdma_cm_id* id, ibv_qp_init_attr_ex wish, bool extended) {
  const Library& library = Library::get();
  wish.qp_type = IBV_QPT_RC;
  wish.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE;
  wish.cap.max_send_sge = std::min<std::uint32_t>(wish.cap.max_send_sge, limits_of(id->verbs).max_sge);
  for (const bool modern : {extended, false}) {
    for (const std::uint32_t inline_bytes : {220, 48, 0}) {
      ibv_qp_init_attr_ex attempt = wish;
      attempt.comp_mask = IBV_QP_INIT_ATTR_PD | (modern ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0);
      attempt.cap.max_inline_data = inline_bytes;
      if (library.rdma_create_qp_ex(id, &attempt) != 0) continue;
      return {id->qp, modern ? library.ibv_qp_to_qp_ex(id->qp) : nullptr, inline_bytes,
              wish.cap.max_send_sge};
    }
  }
  fail_to("make an RDMA queue pair");
}

Connection::Connection(Port port, const ibv_qp_init_attr_ex& wish, bool extended)
    : port_(std::move(port)), channel_(open_event_channel()), id_(open_id(channel_)) {
  const tether::Address own(tether::ip_rail(port_.interface.address, 0));
  if (Library::get().rdma_bind_addr(id_.get(), const_cast<sockaddr*>(own.raw())) != 0)
    fail_to("use " + port_.name);
  pair_ = make_pair(id_.get(), wish, extended);
}

void Connection::dial(std::string_view server, std::uint64_t secret) {
  server_ = server;
  greeting_.secret = secret;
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
        const int reads = std::min(limits_of(id_->verbs).max_qp_init_rd_atom, max_reads);
        rdma_conn_param terms{.private_data = &greeting_,
                              .private_data_len = sizeof greeting_,
                              .initiator_depth = static_cast<std::uint8_t>(reads),
                              .retry_count = most_retries,
                              .rnr_retry_count = most_retries};
        result = library.rdma_connect(id_.get(), &terms);
        break;
      }
      case RDMA_CM_EVENT_ESTABLISHED: return true;
      default:
        base::fail(
            Errc::no_path,
            "cannot connect to {} from {}: {} with status {}; try `rping`, or set the transport to fabric",
            server_, port_.name, library.rdma_event_str(event->event), event->status);
    }
    if (result != 0) fail_to(fmt::format("connect to {} from {}", server_, port_.name));
  }
  return false;
}

}  // namespace weft::verbs
