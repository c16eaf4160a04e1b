#include "runtime/pursuer.hpp"

#include <pthread.h>

#include "runtime/region.hpp"

namespace weft::runtime {

using namespace std::chrono_literals;

Pursuer::~Pursuer() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Pursuer::pursue(Region& region, Clock::duration delay) noexcept try {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point due = Clock::now() + delay;
  const auto [chase, fresh] = chases_.try_emplace(&region, Chase{due});
  if (!fresh && delay == Clock::duration()) chase->second.due = std::min(chase->second.due, due);
  changed_.notify_all();
  if (thread_.joinable()) return;
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "weft-pursuer");
} catch (const std::exception&) {
  // The region's next failure asks again.
}

void Pursuer::give_up(Region& region) noexcept {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return current_ != &region; });
  chases_.erase(&region);
}

void Pursuer::run() noexcept {
  for (std::unique_lock lock(mutex_); !stopping_;) {
    const auto next =
        std::ranges::min_element(chases_, {}, [](const auto& entry) { return entry.second.due; });
    if (next == chases_.end()) {
      changed_.wait(lock);
    } else if (const Clock::time_point due = next->second.due; due > Clock::now()) {
      changed_.wait_until(lock, due);
    } else {
      auto chase = chases_.extract(next);
      current_ = chase.key();
      lock.unlock();
      const bool caught = chase.key()->catch_up();
      lock.lock();
      current_ = nullptr;
      changed_.notify_all();
      if (caught) continue;
      const Clock::duration pause = std::clamp<Clock::duration>(2 * chase.mapped().pause, 5ms, 500ms);
      chase.mapped() = {Clock::now() + pause, pause};
      chases_.insert(std::move(chase));
    }
  }
}

}  // namespace weft::runtime
