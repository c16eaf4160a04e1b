// One queue's way to one block region: its I/O queue, and the tasks on it.
#pragma once

#include "transports/link/link.hpp"
#include "transports/nvme/host/limits.hpp"
#include "transports/nvme/host/plan.hpp"

namespace weft::nvme {

class Controller;

/// Belongs to its queue's thread, and never waits. Its calls are those of a link::Link.
///
/// When its connection is lost, it takes back what was in flight and sends just that again on the next,
/// before anything else. Every command can be repeated, since no other queue writes its blocks.
class Driver {
 public:
  /// Its tasks end in `ended`.
  Driver(std::shared_ptr<Controller> controller, const program::Bounds& bounds, link::Context& context,
         program::TaskList& ended) noexcept;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver();

  const Controller& controller() const noexcept { return *controller_; }
  bool busy() const noexcept { return tasks_ != 0; }

  void start(program::Task& task) noexcept;
  void flush() noexcept;
  bool poll() noexcept;
  Clock::duration prepare_to_sleep() noexcept;
  int wait_fd() const noexcept { return queue_.wire ? queue_.wire->wait_fd() : -1; }
  void abandon() noexcept;

 private:
  /// What is left of a cut that has to go again, by one command at a time. It counts as a part of its task.
  /// Nothing new is cut while there is one, so there are never more of them than slots.
  struct Debt {
    program::Task* task = nullptr;
    Span ranks{};
    bool in_flight = false;
  };

  /// A command in flight, whose id is its place among the slots.
  struct Slot {
    program::Task* task = nullptr;
    Cut cut{};
    bool writes = false;  ///< now, or once it has read its edges
    bool reading_edges = false;
    std::byte* stage = nullptr;
    Debt* debt = nullptr;  ///< that it pays
  };

  // driver.cpp: tasks and their commands.
  void review(program::Task& task) noexcept;
  void end(program::Task& task) noexcept;
  bool cut_next(program::Task& task, Debt* debt) noexcept;
  bool cut_transfer(program::Task& task, Slot& slot) noexcept;
  bool cut_discard(program::Task& task, Slot& slot) noexcept;
  bool is_written(const Span& blocks) const noexcept;
  void post_transfer(Slot& slot) noexcept;
  void post(Slot& slot, Command command, std::span<std::byte> data = {}) noexcept;
  void complete(const Completion& completion) noexcept;
  void release(Slot& slot) noexcept;
  std::uint16_t id_of(const Slot& slot) const noexcept {
    return static_cast<std::uint16_t>(&slot - slots_.data());
  }
  std::byte* small_stage(const Slot& slot) const noexcept;
  std::size_t in_flight() const noexcept { return queue_.wire ? limits().depth - idle_.size() : 0; }
  const Limits& limits() const noexcept { return queue_.bond->limits; }

  // recovery.cpp: getting an I/O queue, and losing it.
  bool connect() noexcept;
  void watch(bool heard) noexcept;
  void drop(const Fault& fault, base::Status verdict) noexcept;
  void take_back(base::Status if_hopeless) noexcept;
  void owe(const Slot& slot) noexcept;
  void repay() noexcept;
  void settle(Debt& debt) noexcept;
  void fail_backlog(base::Status status) noexcept;

  const std::shared_ptr<Controller> controller_;
  const program::Bounds bounds_;
  link::Context& context_;
  program::TaskList& ended_;
  IoQueue queue_;

  std::size_t tasks_ = 0;
  program::TaskList backlog_;
  bool blocked_ = false;        // whether the first in line waits for a completion
  bool zeroing_fails_ = false;  // so that zeros are written as any bytes are
  std::size_t writes_ = 0;
  std::size_t owed_ = 0;
  link::Silence silence_;
  Fault blamed_;  // by a completion
  /// Until then, the target may still run the writes in flight on an association that has ended. Else zero.
  Clock::time_point haunted_until_{};
  unsigned cache_losses_seen_;

  link::Stack<Slot, max_depth> idle_;
  link::Stack<std::byte, IoQueue::large_stages> idle_stages_;
  std::array<Slot, max_depth> slots_;
  std::array<Debt, max_depth> debts_;
};

}  // namespace weft::nvme
