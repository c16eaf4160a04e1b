// Gets, puts and chains of them, as RDMA reads and writes.
#include "transports/verbs/session.hpp"

namespace weft::verbs {
namespace {

using link::Offer;
using program::Code;
using program::Cursor;
using program::Shape;
using program::Task;

// A completion at least this often shows that the server is alive, however long the transfer is.
constexpr std::uint64_t max_part_bytes = std::uint64_t{1} << 20;
// Smaller blocks of a buffer are cheaper to copy than to list.
constexpr std::uint64_t min_listed_bytes = 1024;

// The smallest range that holds some buffers.
class Hull {
 public:
  bool meets(std::uint64_t start, std::uint64_t size) const noexcept {
    return start < end_ && start_ < start + size;
  }
  void add(std::uint64_t start, std::uint64_t size) noexcept {
    start_ = std::min(start_, start);
    end_ = std::max(end_, start + size);
  }

 private:
  std::uint64_t start_ = UINT64_MAX;
  std::uint64_t end_ = 0;
};

}  // namespace

bool Session::goes_one_sided(Task& task, bool /*alone*/) noexcept {
  if (task.listed) return true;
  if (!task.attachment->keyed()) return false;
  if (!task.is_transfer()) return task.listed = task.op.kind == WEFT_OP_CHAIN && can_list(task);
  if (task.op.region_layout == nullptr || task.bulk) return true;
  const Shape& shape = task.op.region_layout->shape;
  return costs_.prefers_list(shape.size / shape.block, shape.size);
}

// No step may fail, or need another's result or bytes. Such a chain goes as a program, which says exactly
// where it stopped.
bool Session::can_list(const Task& task) const noexcept {
  program::Chain& chain = program::chain_of(task.op);
  if (task.step != 0 || chain.steps().empty()) return false;
  Hull filled;
  Hull used;
  std::uint64_t bytes = 0;
  bool after_read = false;
  for (const program::Step& step : chain.steps()) {
    const bool write = step.code == Code::put;
    // An adapter may fetch two reads' bytes in either order, and a fence costs more than the program does.
    if (std::exchange(after_read, !write) && !write) return false;
    if (!step.has_buffer() || step.b == 0 || (write ? filled : used).meets(step.c, step.b) ||
        !task.attachment->allows(chain.values()[step.value_a] + step.a, step.b, write)) {
      return false;
    }
    if (!write) filled.add(step.c, step.b);
    used.add(step.c, step.b);
    bytes += step.b;
  }
  return costs_.prefers_list(chain.steps().size(), bytes);
}

Offer Session::cut_one_sided(Task& task) noexcept {
  if (!task.listed) {
    const bool plain = task.op.region_layout == nullptr && task.op.buffer_layout == nullptr;
    if (plain && task.write && task.size <= queue_.inline_bytes()) return cut_inline(task);
    const Offer offer = cut(
        task, {task.write, task.offset, task.buffer, task.region_shape(), task.buffer_shape(), task.size}, 0);
    task.waiting = task.issued < task.size;
    return offer;
  }

  program::Chain& chain = program::chain_of(task.op);
  const std::span steps = chain.steps();
  const program::Step& step = steps[task.step];
  const bool write = step.code == Code::put;
  const Shape whole = Shape::contiguous(step.b);
  // An adapter lets a write overtake a read.
  const bool after_read = task.step != 0 && steps[task.step - 1].code == Code::get;
  const Offer offer = cut(task,
                          {write, chain.values()[step.value_a] + step.a, reinterpret_cast<std::byte*>(step.c),
                           whole, whole, step.b},
                          write && after_read ? IBV_SEND_FENCE : 0);
  if (task.issued == step.b) {
    task.issued = 0;
    task.waiting = ++task.step < steps.size();
  }
  return offer;
}

// The commonest part of a stream, which needs no cursor and no buffer.
Offer Session::cut_inline(Task& task) noexcept {
  if (const Offer offer = make_room(); offer != Offer::taken) return offer;
  if (!task.attachment->begin_one_sided()) return Offer::taken;
  ibv_send_wr& request = add_part(task, true, task.offset, task.size);
  request.send_flags = IBV_SEND_INLINE;
  request.sg_list[request.num_sge++] = element_of({task.buffer, task.size}, 0);
  task.waiting = false;
  return Offer::taken;
}

inline ibv_send_wr& Session::add_part(Task& task, bool write, std::uint64_t offset,
                                      std::uint64_t length) noexcept {
  link_.begin_part(task, length);
  work(queue_.next()) = {.task = &task,
                         .write = write,
                         .length = static_cast<std::uint32_t>(length),
                         .staging_mark = staging_.mark()};
  ibv_send_wr& request = queue_.add(write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ);
  request.wr.rdma = {task.attachment->address() + offset, static_cast<std::uint32_t>(task.attachment->key())};
  if (write && link_.is_one_of_several()) last_write_ = &request;
  task.issued += length;
  return request;
}

Offer Session::cut(Task& task, const Transfer& transfer, unsigned flags) noexcept {
  if (const Offer offer = make_room(); offer != Offer::taken) return offer;
  const Cursor there(transfer.in_region, task.issued);
  Source source;
  source.length = std::min({there.run(), transfer.end - task.issued, max_part_bytes});
  // The part is counted first, so that nothing is set aside for a lease that has ended.
  if (!task.attachment->begin_one_sided()) return Offer::taken;
  if (!find_source(task, transfer, source)) {
    task.attachment->end_one_sided();
    return Offer::wait;
  }
  if (source.loan != nullptr) source.loan->last_use = queue_.next();

  const std::uint64_t position = task.issued;
  ibv_send_wr& request = add_part(task, transfer.write, transfer.offset + there.offset(), source.length);
  request.send_flags = flags | source.flags;
  request.num_sge = source.count;
  std::copy_n(source.elements.begin(), source.count, request.sg_list);
  if (!transfer.write) {
    Work& read = work(request.wr_id);
    read.staged = source.staged;
    read.buffer = transfer.in_buffer.is_contiguous() ? transfer.buffer + position : nullptr;
    read.position = position;
  }

  // The adapter starts on a large part while the next is prepared.
  listed_bytes_ += source.length;
  return listed_bytes_ >= max_list_bytes && !ring() ? Offer::failed : Offer::taken;
}

// It may shorten the source. False if it has to wait for a completion.
bool Session::find_source(Task& task, const Transfer& transfer, Source& source) noexcept {
  Cursor here(transfer.in_buffer, task.issued);
  std::byte* const first = transfer.buffer + here.offset();
  const auto use = [&](std::byte* bytes, std::uint64_t length, std::uint32_t key) {
    source.elements[source.count++] = element_of({bytes, length}, key);
    source.length = length;
    return true;
  };
  if (transfer.write && source.length <= std::min<std::uint64_t>(queue_.inline_bytes(), here.run())) {
    source.flags = IBV_SEND_INLINE;
    return use(first, source.length, 0);
  }

  const bool in_place = here.run() >= source.length || transfer.in_buffer.block >= min_listed_bytes;
  const auto pinned =
      in_place ? pins_.key_for({transfer.buffer, transfer.in_buffer.extent}, !transfer.write) : std::nullopt;
  if (pinned) {
    const std::uint64_t wanted = source.length;
    std::uint64_t covered = 0;
    while (covered < wanted) {
      const std::uint64_t length = std::min(here.run(), wanted - covered);
      if (!queue_.can_gather(std::span(source.elements).first(source.count), length)) break;
      use(transfer.buffer + here.offset(), length, *pinned);
      here.skip_bytes(length);
      covered += length;
    }
    source.length = covered;
    return true;
  }

  source.loan = loans_.find(&task, first, !transfer.write);
  const std::uint64_t run =
      std::min<std::uint64_t>({here.run(), transfer.end - task.issued, Loans::max_bytes});
  if (source.loan == nullptr && !task.copied && costs_.prefers_registering(run)) {
    source.loan = loans_.full() ? nullptr : loans_.open(&task, {first, run}, !transfer.write);
    if (source.loan == nullptr && !loans_.empty()) return false;
    task.copied = source.loan == nullptr;
  }
  if (source.loan != nullptr) {
    const auto lent =
        static_cast<std::uint64_t>(source.loan->memory.data() + source.loan->memory.size() - first);
    return use(first, std::min({source.length, here.run(), lent}), source.loan->registration->lkey);
  }

  const std::uint64_t length = std::min<std::uint64_t>(source.length, Staging::max_piece_bytes);
  source.staged = staging_.take(length);
  if (source.staged == nullptr) return false;
  if (transfer.write) {
    program::copy({source.staged, Shape::contiguous(length)},
                  {transfer.buffer, transfer.in_buffer, task.issued}, length);
  }
  return use(source.staged, length, buffers_.key());
}

// An adapter acknowledges a write before it has reached memory. Whatever comes through the same adapter is
// ordered behind it, but another rail's is not. A read flushes the writes before it.
void Session::read_back() noexcept {
  const ibv_send_wr& write = *std::exchange(last_write_, nullptr);
  Task& task = *work(write.wr_id).task;
  if (!task.attachment->begin_one_sided()) return;
  link_.begin_part(task, 0);
  work(queue_.next()) = {.task = &task, .staging_mark = staging_.mark()};
  ibv_send_wr& read = queue_.add(IBV_WR_RDMA_READ);
  read.sg_list[read.num_sge++] = element_of({scratch(), 1}, buffers_.key());
  read.wr.rdma = write.wr.rdma;
}

}  // namespace weft::verbs
