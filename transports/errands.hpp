// Work that other threads hand to a background thread.
#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

#include "transports/background.hpp"

namespace weft {

/// Thread-safe. Each errand rings the thread's bell, and the thread then calls `run`.
class Errands {
 public:
  explicit Errands(Background& thread) noexcept : thread_(thread) {}

  template <class Errand>
  void post(Errand errand) {
    {
      const std::scoped_lock lock(mutex_);
      waiting_.emplace_back(std::move(errand));
    }
    thread_.bell().ring();
  }

  /// From any other thread: waits, and gives what `errand` returns or throws.
  template <class Errand>
  auto ask(Errand errand) {
    std::packaged_task<decltype(errand())()> task(std::move(errand));
    // The task stays here, so that only this thread lets go of what it throws. libstdc++ counts an
    // exception's owners where ThreadSanitizer cannot see it.
    std::packaged_task<void()> call(std::ref(task));
    std::future<void> called = call.get_future();
    post(std::move(call));
    called.get();
    return task.get_future().get();
  }

  /// Those that have been posted so far, in their order.
  void run() {
    std::unique_lock lock(mutex_);
    auto taken = std::exchange(waiting_, {});
    lock.unlock();
    for (std::packaged_task<void()>& errand : taken) errand();
  }

 private:
  Background& thread_;
  std::mutex mutex_;
  std::vector<std::packaged_task<void()>> waiting_;
};

}  // namespace weft
