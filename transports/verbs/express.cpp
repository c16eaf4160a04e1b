// A small blocking get or put, from the call to its completion with nothing in between.
#include "transports/verbs/session.hpp"

namespace weft::verbs {
namespace {

// Some tens of microseconds, after which the queue's own loop yields, sleeps and keeps the deadline.
constexpr int max_polls = 2048;
constexpr std::size_t max_read_bytes = 4096;

}  // namespace

link::Shortcut* Session::shortcut_to(tether::Attachment& attachment, std::uint32_t changes) noexcept {
  lane_ = {&attachment,
           changes,
           static_cast<std::uint32_t>(attachment.key()),
           attachment.address(),
           attachment.size_bytes(),
           attachment.writable() ? queue_.inline_bytes() : 0};
  return this;
}

[[gnu::always_inline]] inline link::Express Session::move_alone(ibv_wr_opcode opcode, std::uint64_t offset,
                                                                ibv_sge element) noexcept {
  if (offset > lane_.size_bytes || element.length > lane_.size_bytes - offset ||
      !lane_.attachment->begin_one_sided(lane_.changes)) [[unlikely]] {
    return link::Express::declined;
  }
  ++context_.lane.transfers;
  context_.count_bytes(element.length);
  const unsigned flags = opcode == IBV_WR_RDMA_WRITE ? IBV_SEND_INLINE : 0;
  if (!queue_.post(opcode, flags, element, lane_.address + offset, lane_.key)) [[unlikely]]
    return leave_under_way({.status = IBV_WC_GENERAL_ERR});

  ibv_wc completion;
  for (int polls = max_polls; ibv_poll_cq(completions_.get(), 1, &completion) <= 0;) {
    if (--polls == 0) return link::Express::under_way;
  }
  if (completion.wr_id + 1 != queue_.next() || completion.status != IBV_WC_SUCCESS) [[unlikely]]
    return leave_under_way(completion);
  // On an idle link, only sends that have had their replies can be older.
  queue_.retire_all();
  lane_.attachment->end_one_sided();
  return link::Express::done;
}

link::Express Session::leave_under_way(const ibv_wc& completion) noexcept {
  if (!held_ || held_->status == IBV_WC_SUCCESS) held_ = completion;
  return link::Express::under_way;
}

link::Express Session::put(std::uint64_t offset, const void* bytes, std::size_t size) noexcept {
  if (size - 1 >= lane_.max_put_bytes) return link::Express::declined;
  return move_alone(IBV_WR_RDMA_WRITE, offset, element_of({static_cast<const std::byte*>(bytes), size}, 0));
}

link::Express Session::get(std::uint64_t offset, void* buffer, std::size_t size) noexcept {
  if (size - 1 >= max_read_bytes) return link::Express::declined;
  const link::Express outcome =
      move_alone(IBV_WR_RDMA_READ, offset, element_of({scratch(), size}, buffers_.key()));
  if (outcome == link::Express::done) std::memcpy(buffer, scratch(), size);
  return outcome;
}

void Session::adopt(program::Task& task) noexcept {
  work(queue_.next() - 1) = {.task = &task,
                             .write = task.write,
                             .length = static_cast<std::uint32_t>(task.size),
                             .staged = task.write ? nullptr : scratch(),
                             .buffer = task.buffer,
                             .staging_mark = staging_.mark()};
}

}  // namespace weft::verbs
