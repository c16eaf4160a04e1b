// One operation, from the moment a queue takes it until it ends.
#pragma once

#include <weft/c/queue.h>

#include <utility>

#include "transports/clock.hpp"
#include "transports/program/operation.hpp"
#include "transports/program/wire.hpp"

namespace weft::tether {
class Attachment;
class Attachments;
}  // namespace weft::tether

namespace weft::program {

/// An operation on a region that is not mapped, or one that waits for its turn.
struct Task {
  Task() noexcept = default;
  Task(const weft_op& given, std::uint64_t reaped) noexcept : op(given), failures_reaped(reaped) {}

  weft_op op{};
  Task* next = nullptr;
  const tether::Attachments* attachments = nullptr;
  tether::Attachment* attachment = nullptr;  ///< on the rail that has it
  Task* whole = nullptr;              ///< if it is a stripe, which moves the bytes from `first` up to `size`
  std::uint64_t failures_reaped = 0;  ///< by its queue when it was prepared, for a fence

  // The transfer in hand: the operation's own, or a bulk step of its chain.
  bool write = false;
  std::uint64_t offset = 0;
  std::byte* buffer = nullptr;
  std::uint64_t size = 0;
  std::uint64_t first = 0;
  std::uint64_t issued = 0;  ///< of `size`; the rest is not yet cut into parts
  std::uint64_t word = 0;    ///< the buffer of a chain's load or store on a block region

  std::uint32_t parts = 0;        ///< in flight
  bool waiting = false;           ///< whether there is more to cut
  bool queued = false;            ///< whether it is in line to be cut
  bool bulk = false;              ///< whether the transfer in hand is a chain's
  bool touched = false;           ///< whether a write of it may have landed
  bool listed = false;            ///< whether it is a chain whose steps go as one-sided transfers
  bool copied = false;            ///< whether its buffer has proved impossible to register
  std::uint16_t rails_tried = 0;  ///< a bit for each; on a block region, a count of lost connections
  std::uint16_t step = 0;
  Status status = WEFT_OK;

  // For going after a region that has left its server.
  std::uint32_t turn = 0;  ///< the region's, when the task set out
  wire::Once once{};       ///< with a `queue` if a mirror must not run it twice
  Clock::time_point once_since{};
  Clock::time_point gives_up{};

  /// Whether what is cut next is a range of bytes.
  bool is_transfer() const noexcept { return bulk || op.kind == WEFT_OP_GET || op.kind == WEFT_OP_PUT; }
  bool may_write() const noexcept { return bulk ? write : writes(op); }

  Shape region_shape() const noexcept { return shape_of(op.region_layout); }
  Shape buffer_shape() const noexcept { return shape_of(op.buffer_layout); }

  /// Forgets the parts that were cut and have no answer.
  void rewind() noexcept {
    issued = first;
    if (std::exchange(listed, false)) step = 0;
  }

  /// The first failure is the one that is reported.
  void fail(Status failure) noexcept {
    if (status == WEFT_OK) status = failure;
  }

 private:
  Shape shape_of(const weft_layout* layout) const noexcept {
    return layout != nullptr && !bulk ? layout->shape : Shape::contiguous(size);
  }
};

/// First in, first out, through the tasks' own links.
class TaskList {
 public:
  bool empty() const noexcept { return head_ == nullptr; }
  Task& front() const noexcept { return *head_; }

  void push(Task& task) noexcept {
    task.next = nullptr;
    (head_ == nullptr ? head_ : tail_->next) = &task;
    tail_ = &task;
  }
  Task& pop() noexcept { return *std::exchange(head_, head_->next); }

  /// Moves all of `other` to the end.
  void splice(TaskList& other) noexcept {
    if (other.empty()) return;
    (head_ == nullptr ? head_ : tail_->next) = std::exchange(other.head_, nullptr);
    tail_ = other.tail_;
  }

 private:
  Task* head_ = nullptr;
  Task* tail_ = nullptr;
};

}  // namespace weft::program
