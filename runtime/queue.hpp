// One thread's operations: runs those on mapped regions itself, and hands the rest to links.
#pragma once

#include <weft/c/queue.h>

#include "runtime/links.hpp"
#include "runtime/region.hpp"
#include "runtime/visitors.hpp"

namespace weft::runtime {

class Queue : public Visitor {
 public:
  static constexpr std::uint32_t default_depth = 1024;

  /// Throws weft::Error.
  Queue(std::shared_ptr<Runtime> runtime, const weft_queue_options& options);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  const Birth& birth() const noexcept { return runtime_->birth(); }

  base::Status execute(const weft_op& op) noexcept;
  /// A contiguous get or put that the inline path has not served.
  base::Status transfer(const weft_region* region, std::uint64_t offset, void* buffer, std::size_t size,
                        weft_op_kind kind) noexcept;
  base::Status run(const weft_region* region, weft_chain* chain) noexcept;
  weft_completion last_failure() const noexcept { return last_failure_; }
  base::Status refuse(base::Status status, std::uint16_t step = 0) noexcept {
    last_failure_ = {0, status, WEFT_NOT_APPLIED, step};
    return status;
  }

  base::Status prepare(const weft_op& op) noexcept;
  void submit() noexcept;
  std::size_t reap(std::span<weft_completion> completions, std::size_t at_least) noexcept;
  void wait(const weft_counter* counter, std::uint64_t total) noexcept;

  /// `load` is an atomic load into `seen`.
  base::Status wait_until(const weft_op& load, const std::uint64_t& seen, weft_compare compare,
                          std::uint64_t value, std::uint64_t timeout_ns) noexcept;

  int arm() noexcept { return links_.arm(!unreaped_.empty() ? Clock::duration() : longest_sleep()); }
  weft_queue_stats stats() const noexcept { return links_.stats(); }

 private:
  using Task = program::Task;

  base::Status execute_remotely(const weft_op& op, std::uint64_t size) noexcept;
  [[gnu::cold]] base::Status fail_in_place(base::Status status, std::uint16_t step) noexcept;
  link::Express take_lane(std::uint64_t offset, void* buffer, std::size_t size, weft_op_kind kind) noexcept;
  base::Status transfer_slowly(const weft_op& op, link::Express so_far) noexcept;
  base::Status finish_express(const weft_op& op) noexcept;
  base::Status block_on(Task& task) noexcept;
  /// False if the task has ended without a link.
  bool set_out(Task& task) noexcept;
  bool hand_to_link(Task& task, const Region& region, const Route& route) noexcept;
  void launch() noexcept;
  void end(Task& task) noexcept;
  bool advance() noexcept;
  bool collect() noexcept;
  bool outstanding() const noexcept { return running_ != 0 || !submitted_.empty(); }

  // strays.cpp
  void stamp(Task& task) noexcept;
  /// False if the failed task cannot go again.
  bool keep_as_stray(Task& task) noexcept;
  void send_strays() noexcept;
  Clock::duration longest_sleep() const noexcept;

  template <class Done>
  void advance_until(Done done) noexcept;

  const std::shared_ptr<Runtime> runtime_;
  Links links_;

  // Each task is in one of the lists, or with a link.
  std::vector<Task> tasks_;
  Task* unused_ = nullptr;  // a stack, so that a shallow use stays in the cache
  program::TaskList prepared_;
  program::TaskList submitted_;  // held back by a fence
  program::TaskList unreaped_;
  program::TaskList strays_;  // whose region has left their server; they count as running
  std::size_t running_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t failures_reaped_ = 0;

  const Task* blocking_ = nullptr;  // the one that `execute` waits for
  weft_completion last_failure_{};
  const std::uint64_t identity_ = base::random_u64() | 1;
  std::uint64_t last_serial_ = 0;
};

}  // namespace weft::runtime
