// Large blocks as RMA reads and writes, in place where the buffer allows and staged where it does not.
#include <rdma/fi_rma.h>

#include "transports/fabric/session.hpp"

namespace weft::fabric {
namespace {

using program::Cursor;
using program::Shape;
using program::Task;

// Smaller blocks of the buffer are cheaper to copy than to list.
constexpr std::uint64_t min_listed_bytes = 32768;
constexpr std::size_t max_listed = 8;

// Calls `visit(offset, size)` for the runs of up to `length` bytes from `position`, but for at most
// `limit` of them. Returns the bytes that they cover.
template <class Visitor>
std::uint64_t list_runs(const Shape& shape, std::uint64_t position, std::uint64_t length, std::size_t limit,
                        Visitor visit) noexcept {
  Cursor cursor(shape, position);
  std::uint64_t covered = 0;
  for (std::size_t runs = 0; runs < std::min(limit, max_listed) && covered < length; ++runs) {
    const std::uint64_t size = std::min(cursor.run(), length - covered);
    visit(cursor.offset(), size);
    cursor.skip_bytes(size);
    covered += size;
  }
  return covered;
}

// A part of a row, and the range of the region from its first block to its last byte.
struct Cover {
  std::uint64_t length;
  std::uint64_t offset;
  std::uint64_t span;
};

Cover cover_of(const Shape& row, std::uint64_t position, std::uint64_t length, std::uint64_t room) noexcept {
  const std::uint64_t stride = row.dimensions[0].stride;
  const std::uint64_t skipped = position % row.block;
  length = std::min(length, room / stride * row.block - skipped);
  return {length, position / row.block * stride, Cursor(row, skipped + length - 1).offset() + 1};
}

}  // namespace

// A row whose gaps are no longer than its blocks comes sooner in one read than packed into many replies,
// unless the wire sets the pace.
bool Session::reads_gaps(const Task& task) const noexcept {
  if (!fast_wire_ || task.write) return false;
  const Shape shape = task.region_shape();
  if (shape.dimensions.size() != 1 || shape.block >= one_sided_min_bytes_) return false;
  const std::uint64_t stride = shape.dimensions[0].stride;
  return stride > shape.block && stride - shape.block <= shape.block && stride <= staging_bytes_ &&
         endpoint_->info().ep_attr->max_msg_size >= staging_bytes_;
}

bool Session::goes_one_sided(Task& task, bool alone) noexcept {
  if (!task.is_transfer()) return false;
  const Shape shape = task.region_shape();
  const bool whole = shape.is_contiguous() || reads_gaps(task);
  if ((whole ? shape.extent : shape.block) >= one_sided_min_bytes_) return task.attachment->keyed();
  // With nothing to share a message with, one-sided is faster at any size. In software a small write
  // still goes as a request, which a server that was frozen can drop.
  return alone && whole && !(software_ && task.write) && task.attachment->keyed();
}

link::Offer Session::cut_one_sided(Task& task) noexcept {
  if (idle_transfers_.empty()) return link::Offer::wait;
  if (!socket_->is_ready()) return link::Offer::stalled;
  const fi_info& info = endpoint_->info();
  const Shape in_region = task.region_shape();
  const Shape in_buffer = task.buffer_shape();
  const bool with_gaps = reads_gaps(task);

  bool in_place = !with_gaps && (in_buffer.is_contiguous() || in_buffer.block >= min_listed_bytes);
  void* descriptor = nullptr;
  if (in_place && endpoint_->needs_registered_buffers()) {
    const Registration* const pinned = pins_.find({task.buffer, in_buffer.extent});
    in_place = pinned != nullptr;
    if (in_place) descriptor = pinned->descriptor();
  }
  if (!in_place && idle_staging_.empty()) return link::Offer::wait;

  std::uint64_t length = std::min<std::uint64_t>({task.size - task.issued,
                                                  in_place || with_gaps ? max_part_bytes : max_packed_bytes,
                                                  info.ep_attr->max_msg_size});
  Cover cover{};
  if (with_gaps) {
    cover = cover_of(in_region, task.issued, length, staging_bytes_);
    length = cover.length;
  } else {
    length = list_runs(in_region, task.issued, length, info.tx_attr->rma_iov_limit, [](auto, auto) {});
  }

  std::array<iovec, max_listed> local;
  std::array<void*, max_listed> descriptors;
  std::array<fi_rma_iov, max_listed> remote;
  Transfer& transfer = *idle_transfers_.top();
  fi_msg_rma message{.msg_iov = local.data(),
                     .desc = descriptors.data(),
                     .addr = server_,
                     .rma_iov = remote.data(),
                     .context = static_cast<Context*>(&transfer)};
  if (in_place) {
    descriptors.fill(descriptor);
    length = list_runs(in_buffer, task.issued, length, info.tx_attr->iov_limit, [&](auto offset, auto size) {
      local[message.iov_count++] = {task.buffer + offset, size};
    });
  } else {
    descriptors[0] = outgoing_registration_.descriptor();
    local[message.iov_count++] = {idle_staging_.top(), with_gaps ? cover.span : length};
    if (task.write) {
      program::copy({idle_staging_.top(), Shape::contiguous(length)}, {task.buffer, in_buffer, task.issued},
                    length);
    }
  }
  tether::Attachment& attachment = *task.attachment;
  const auto add_remote = [&](std::uint64_t offset, std::uint64_t size) {
    remote[message.rma_iov_count++] = {attachment.address() + task.offset + offset, size, attachment.key()};
  };
  with_gaps ? add_remote(cover.offset, cover.span)
            : void(list_runs(in_region, task.issued, length, max_listed, add_remote));

  if (!attachment.begin_one_sided()) return link::Offer::taken;
  // By default a write completes when its buffer is free, which may be before its bytes have landed.
  const ssize_t result = task.write
                             ? fi_writemsg(endpoint_->raw(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                             : fi_readmsg(endpoint_->raw(), &message, FI_COMPLETION);
  if (result != 0) {
    attachment.end_one_sided();
    return refusal(result);
  }

  link_.begin_part(task, with_gaps ? cover.span : length);
  idle_transfers_.pop();
  transfer.task = &task;
  transfer.position = task.issued;
  transfer.length = length;
  transfer.staging = in_place ? nullptr : idle_staging_.pop();
  task.issued += length;
  task.waiting = task.issued < task.size;
  return link::Offer::taken;
}

void Session::finish(Transfer& transfer) noexcept {
  Task& task = *std::exchange(transfer.task, nullptr);
  if (transfer.staging != nullptr) {
    if (!task.write) {
      // A cover starts at a block, and from any block on a row looks the same.
      const Shape staged = reads_gaps(task) ? task.region_shape() : Shape::contiguous(transfer.length);
      program::copy({task.buffer, task.buffer_shape(), transfer.position},
                    {transfer.staging, staged, staged.is_contiguous() ? 0 : transfer.position % staged.block},
                    transfer.length);
    }
    idle_staging_.push(transfer.staging);
  }
  idle_transfers_.push(&transfer);
  link_.end_part(task, task.write);
}

void Session::lose_parts() noexcept {
  for (Transfer& transfer : transfers_) {
    if (Task* const task = std::exchange(transfer.task, nullptr)) link_.lose_part(*task, task->write);
  }
}

}  // namespace weft::fabric
