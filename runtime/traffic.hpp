// How many bytes a runtime's queues have moved over fabrics, which its renewals tell the service.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>

namespace weft::runtime {

/// Thread-safe.
class Traffic {
 public:
  /// Its queue changes the count only by atomic stores.
  void add(std::uint64_t& count) {
    const std::scoped_lock lock(mutex_);
    counts_.insert(&count);
  }

  void remove(std::uint64_t& count) noexcept {
    const std::scoped_lock lock(mutex_);
    counts_.erase(&count);
    of_ended_queues_ += count;
  }

  std::uint64_t total() noexcept {
    const std::scoped_lock lock(mutex_);
    std::uint64_t sum = of_ended_queues_;
    // A statistic, which orders nothing.
    for (std::uint64_t* count : counts_) sum += std::atomic_ref(*count).load(std::memory_order_relaxed);
    return sum;
  }

 private:
  std::mutex mutex_;
  std::set<std::uint64_t*> counts_;
  std::uint64_t of_ended_queues_ = 0;
};

}  // namespace weft::runtime
