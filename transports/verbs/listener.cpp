#include "transports/verbs/listener.hpp"

#include <algorithm>
#include <cstring>

#include "transports/tether/socket.hpp"

namespace weft::verbs {

Id listen_on(const Port& port, const EventChannel& channel) {
  Id listener = open_id(channel);
  if (!bind_to(*listener, port.interface) || Library::get().rdma_listen(listener.get(), SOMAXCONN) != 0)
    fail_to("listen on " + port.name);
  return listener;
}

std::string address_of(const Id& listener) {
  return tether::Address::of(*rdma_get_local_addr(listener.get())).rail().address;
}

std::optional<Caller> next_caller(const EventChannel& channel) noexcept {
  while (Event event = next_event(channel)) {
    if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST) continue;
    const rdma_conn_param& terms = event->param.conn;
    Greeting greeting{.version = 0};
    if (terms.private_data_len >= sizeof greeting)
      std::memcpy(&greeting, terms.private_data, sizeof greeting);
    Caller caller{Id(event->id), greeting.secret, terms.responder_resources,
                  static_cast<std::uint16_t>(greeting.partition)};
    event.reset();
    if (greeting.version == Greeting::current_version) return caller;
    caller.reject();
  }
  return std::nullopt;
}

Pair accept(const Caller& caller, const ibv_qp_init_attr_ex& wish, QueuePair& owner) {
  QueuePair made;
  const Pair pair = make_pair(made, wish, false);
  const int most = std::min(limits_of(wish.pd->context).max_qp_rd_atom, max_reads);
  rdma_conn_param terms{.responder_resources = static_cast<std::uint8_t>(std::min<int>(caller.reads, most)),
                        .rnr_retry_count = most_retries,
                        .srq = 1,
                        .qp_num = pair.raw->qp_num};
  move_through(pair.raw, caller.id.get(), {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS},
               index_of(caller.partition, *wish.pd->context->device, caller.id->port_num),
               terms.responder_resources);
  if (Library::get().rdma_accept(caller.id.get(), &terms) != 0) fail_to("accept an RDMA connection");
  owner = std::move(made);
  return pair;
}

void post_receive(ibv_srq* queue, std::uint64_t id, ibv_sge element) noexcept {
  ibv_recv_wr request{.wr_id = id, .sg_list = &element, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  ibv_post_srq_recv(queue, &request, &refused);
}

}  // namespace weft::verbs
