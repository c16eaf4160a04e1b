#include "transports/nvme/host/striper.hpp"

#include "transports/nvme/host/steps.hpp"

namespace weft::nvme {

using base::Striping;
using program::Task;

Striper::Striper(std::shared_ptr<const Stripes> stripes, const program::Bounds& bounds,
                 link::Context& context)
    : stripes_(std::move(stripes)),
      striping_{static_cast<unsigned>(stripes_->size())},
      bounds_(bounds),
      context_(context) {
  for (const auto& controller : *stripes_) drivers_.emplace_back(controller, bounds, context, ended_pieces_);
  for (Task& piece : pieces_) idle_.push(&piece);
}

void Striper::start(Task& task) noexcept {
  if (take_up(task, backlog_, bounds_)) context_.ended.push(task);
}

void Striper::review(Task& task) noexcept {
  if (move_on(task, backlog_, bounds_)) context_.ended.push(task);
}

void Striper::flush() noexcept {
  do {
    collect();
    cut_backlog();
    for (Driver& driver : drivers_) driver.flush();
  } while (!ended_pieces_.empty());
}

bool Striper::poll() noexcept {
  bool heard = false;
  for (Driver& driver : drivers_) heard |= driver.poll();
  if (!ended_pieces_.empty()) flush();
  return heard;
}

void Striper::cut_backlog() noexcept {
  while (!backlog_.empty() && idle_.size() >= striping_.count) {
    Task& task = backlog_.front();
    if (task.status != WEFT_OK || task.issued == task.size) {
      backlog_.pop().queued = false;
      review(task);
    } else if (task.is_transfer() && !is_persist(task)) {
      cut_transfer(task);
    } else {
      cut_range(task);
    }
  }
}

// The piece has the next ranks that lie in one unit. It keeps the task's layouts, so that its driver can
// merge them, and its offset is moved by as much as that unit is.
void Striper::cut_transfer(Task& task) noexcept {
  Walk walk(task, task.issued);
  const std::uint64_t unit = walk.offset() / Striping::unit_bytes * Striping::unit_bytes;
  const unsigned stripe = striping_.stripe_at(unit);
  Task& piece = piece_of(task, task.write ? WEFT_OP_PUT : WEFT_OP_GET);
  piece.buffer = task.buffer;
  piece.offset = task.offset - unit + striping_.bytes_before(unit, stripe);
  piece.issued = task.issued;
  while (task.issued < task.size && walk.offset() - unit < Striping::unit_bytes) {
    const std::uint64_t bytes = std::min(walk.run(), unit + Striping::unit_bytes - walk.offset());
    task.issued += bytes;
    walk.skip(bytes);
  }
  piece.size = task.issued;
  drivers_[stripe].start(piece);
}

// What a range has in one stripe is a range there.
void Striper::cut_range(Task& task) noexcept {
  for (unsigned stripe = 0; stripe < striping_.count; ++stripe) {
    const std::uint64_t begin = striping_.bytes_before(task.offset, stripe);
    const std::uint64_t end = striping_.bytes_before(task.offset + task.size, stripe);
    if (begin == end) continue;
    Task& piece =
        piece_of(task, is_persist(task) ? WEFT_OP_PERSIST : static_cast<weft_op_kind>(task.op.kind));
    piece.offset = begin;
    piece.size = end - begin;
    drivers_[stripe].start(piece);
  }
  task.issued = task.size;
}

Task& Striper::piece_of(Task& task, weft_op_kind kind) noexcept {
  Task& piece = *std::construct_at(idle_.pop(), task.bulk ? weft_op{} : task.op, 0);
  piece.op.kind = kind;
  piece.write = task.write;
  piece.whole = &task;
  ++task.parts;
  return piece;
}

void Striper::collect() noexcept {
  while (!ended_pieces_.empty()) {
    Task& piece = ended_pieces_.pop();
    Task& task = *piece.whole;
    task.fail(piece.status);
    task.touched |= piece.touched;
    --task.parts;
    idle_.push(&piece);
    review(task);
  }
}

void Striper::abandon() noexcept {
  for (Driver& driver : drivers_) driver.abandon();
  collect();
  while (!backlog_.empty()) {
    Task& task = backlog_.pop();
    task.queued = false;
    task.fail(WEFT_ERROR_FORKED);
    review(task);
  }
}

}  // namespace weft::nvme
