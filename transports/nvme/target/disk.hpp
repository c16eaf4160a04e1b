// File I/O for the target, which never waits for it.
#pragma once

#include <liburing.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "transports/background.hpp"
#include "transports/nvme/target/volume.hpp"

namespace weft::nvme {

/// Reads, writes and flushes go through io_uring. Threads do the rest, and all of it where io_uring is
/// disabled. One thread makes the calls.
class Disk {
 public:
  struct Job {
    enum class Kind { read, write, flush, zero, discard };

    Kind kind = Kind::read;
    bool durable = false;  ///< whether a write is flushed too
    Volume* volume = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::byte* data = nullptr;  ///< of a discard, `size` bytes of BlockRanges
    int failure = 0;            ///< an errno
    void* owner = nullptr;

    bool flushes() const noexcept { return kind == Kind::flush || (durable && kind != Kind::read); }
  };

  Disk();
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  /// There is no job left by then.
  ~Disk();

  /// Polls readable when `take` may have a job.
  int fd() const noexcept { return bell_.fd(); }
  bool busy() const noexcept { return jobs_ != 0; }

  void start(Job& job);
  /// Hands what was started to the kernel, in one system call.
  void submit() noexcept;
  /// A job that has ended, or null.
  Job* take();
  /// Before sleeping on `fd`, and before the `take` that finds nothing.
  void clear() const noexcept { bell_.clear(); }

 private:
  void launch(Job& job);
  Job* end(Job& job);
  bool start_on_ring(Job& job) noexcept;
  void give_to_workers(Job& job);
  void work(const std::stop_token& stop);

  io_uring ring_{};
  bool has_ring_ = false;
  std::size_t jobs_ = 0;
  Bell bell_;
  /// Each volume's jobs that flush, of which only the first runs. Linux reports a failed write to just one
  /// of those that overlap, and the others would vouch for it.
  std::map<const Volume*, std::deque<Job*>> flushing_;

  std::mutex mutex_;
  std::condition_variable_any woken_;
  std::deque<Job*> waiting_;
  std::deque<Job*> ended_;
  std::vector<std::jthread> workers_;
};

}  // namespace weft::nvme
