#include "transports/verbs/send_queue.hpp"

#include <utility>

namespace weft::verbs {
namespace {

// Sends need a completion only to free their places in the queue.
constexpr std::size_t max_unsignalled = 32;

bool post_extended(ibv_qp_ex* pair, std::span<const ibv_send_wr> list) noexcept {
  ibv_wr_start(pair);
  for (const ibv_send_wr& request : list) {
    pair->wr_id = request.wr_id;
    pair->wr_flags = request.send_flags;
    switch (request.opcode) {
      case IBV_WR_RDMA_WRITE:
        ibv_wr_rdma_write(pair, request.wr.rdma.rkey, request.wr.rdma.remote_addr);
        break;
      case IBV_WR_RDMA_READ: ibv_wr_rdma_read(pair, request.wr.rdma.rkey, request.wr.rdma.remote_addr); break;
      default: ibv_wr_send(pair); break;
    }
    const ibv_sge& first = *request.sg_list;
    if ((request.send_flags & IBV_SEND_INLINE) != 0) {
      ibv_wr_set_inline_data(pair, reinterpret_cast<void*>(first.addr), first.length);
    } else if (request.num_sge == 1) {
      ibv_wr_set_sge(pair, first.lkey, first.addr, first.length);
    } else {
      ibv_wr_set_sge_list(pair, request.num_sge, request.sg_list);
    }
  }
  return ibv_wr_complete(pair) == 0;
}

bool post_linked(ibv_qp* pair, std::span<ibv_send_wr> list) noexcept {
  for (ibv_send_wr& request : list) request.next = &request + 1;
  list.back().next = nullptr;
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(pair, list.data(), &refused) == 0;
}

}  // namespace

bool SendQueue::ring() noexcept {
  const std::span list(list_.data(), std::exchange(listed_, 0));
  unsignalled_ += list.size();
  if (std::exchange(awaited_, false) || unsignalled_ >= max_unsignalled) {
    list.back().send_flags |= IBV_SEND_SIGNALED;
    unsignalled_ = 0;
  }
  return pair_.extended != nullptr ? post_extended(pair_.extended, list) : post_linked(pair_.raw, list);
}

bool SendQueue::post_as_list(ibv_wr_opcode opcode, unsigned flags, ibv_sge element, std::uint64_t address,
                             std::uint32_t key) noexcept {
  ibv_send_wr& request = add(opcode);
  request.send_flags = flags;
  request.sg_list[request.num_sge++] = element;
  request.wr.rdma = {address, key};
  return ring();
}

}  // namespace weft::verbs
