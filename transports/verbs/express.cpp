// A small blocking get or put, from the call to its completion with nothing in between.
#include "transports/verbs/session.hpp"

namespace weft::verbs {
namespace {

// Some tens of microseconds, after which the queue's own loop yields, sleeps and keeps the deadline.
constexpr int max_polls = 2048;
constexpr std::size_t max_read_bytes = 4096;

}  // namespace

link::Express Session::express(tether::Attachment& attachment, std::uint64_t offset, void* buffer,
                               std::size_t size, bool write) noexcept {
  if (size - 1 >= (write ? queue_.inline_bytes() : max_read_bytes) || !attachment.keyed() ||
      !attachment.begin_one_sided()) {
    return link::Express::declined;
  }
  const std::uint64_t number = queue_.next();
  const std::uint64_t address = attachment.address() + offset;
  const auto key = static_cast<std::uint32_t>(attachment.key());
  const bool posted =
      write ? queue_.post(IBV_WR_RDMA_WRITE, IBV_SEND_INLINE,
                          element_of({static_cast<std::byte*>(buffer), size}, 0), address, key)
            : queue_.post(IBV_WR_RDMA_READ, 0, element_of({scratch(), size}, buffers_.key()), address, key);
  ++stats_.one_sided;
  ++stats_.round_trips;
  ++stats_.doorbells;
  stats_.wire_bytes += size;
  if (!posted) [[unlikely]] {
    held_ = ibv_wc{.status = IBV_WC_GENERAL_ERR};
    return link::Express::under_way;
  }

  ibv_wc completion;
  for (int polls = max_polls; ibv_poll_cq(completions_.get(), 1, &completion) <= 0;) {
    if (--polls == 0) return link::Express::under_way;
  }
  if (completion.wr_id != number || completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    if (!held_ || held_->status == IBV_WC_SUCCESS) held_ = completion;
    return link::Express::under_way;
  }
  // On an idle link, only sends that have had their replies can be older.
  queue_.retire_all();
  attachment.end_one_sided();
  if (!write) std::memcpy(buffer, scratch(), size);
  return link::Express::done;
}

void Session::adopt(program::Task& task) noexcept {
  ++parts_;
  work(queue_.next() - 1) = {.task = &task,
                             .write = task.write,
                             .length = static_cast<std::uint32_t>(task.size),
                             .staged = task.write ? nullptr : scratch(),
                             .buffer = task.buffer,
                             .staging_mark = staging_.mark()};
}

}  // namespace weft::verbs
