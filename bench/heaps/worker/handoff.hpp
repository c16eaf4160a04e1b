// One thread that allocates, and another on a second core that frees.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "bench/heaps/worker/blocks.hpp"

namespace weft::bench::heaps {

/// Blocks cross in a ring, whose counters move once for a parcel so that the ring is not what is measured.
/// It lasts until the process ends.
template <class Blocks>
class Handoff {
 public:
  Handoff(Blocks blocks, const Setup& setup)
      : blocks_(blocks), capacity_(std::bit_ceil(setup.workload.live)), ring_(map_table(capacity_)) {
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(setup.second_core, &core);
    const auto start = [](void* self) { return static_cast<Handoff*>(self)->consume(); };
    pthread_t consumer{};
    if (sem_init(&resumed_, 0, 0) != 0 || pthread_create(&consumer, nullptr, start, this) != 0 ||
        pthread_setaffinity_np(consumer, sizeof core, &core) != 0) {
      quit(1, "cannot start a thread on core %d", setup.second_core);
    }
  }

  /// Only between `resume` and `pause`.
  [[gnu::noinline]] void run(std::uint64_t operations) {
    const Blocks blocks = blocks_;
    const std::uint64_t mask = capacity_ - 1;
    void** const ring = ring_;
    Dice dice = dice_;
    std::uint64_t next = made_;
    for (const std::uint64_t end = next + operations; next < end;) {
      const std::uint64_t parcel_end = std::min(next + parcel, end);
      await([&] { return parcel_end - freed_ <= capacity_; });
      for (; next < parcel_end; ++next) {
        dice.roll();
        ring[next & mask] = blocks.make(dice, next);
      }
      // Pairs with the load in `consume`: the blocks are in the ring before the count says so.
      made_.store(next, std::memory_order_release);
    }
    dice_ = dice;
  }

  void resume() {
    running_ = true;
    sem_post(&resumed_);
  }

  /// Returns when every block is freed. The consumer then sleeps, and leaves its core to the next worker.
  void pause() {
    await([&] { return freed_ == made_; });
    running_ = false;
  }

 private:
  static constexpr std::uint64_t parcel = 64;
  static constexpr std::size_t apart = 128;  ///< two cache lines, which are fetched together

  template <class Condition>
  static void await(Condition holds) {
    // The other thread may need this very core.
    for (unsigned polls = 1; !holds(); ++polls) {
      if (polls % 16384 == 0) sched_yield();
    }
  }

  [[noreturn]] void* consume() {
    const Blocks blocks = blocks_;
    const std::uint64_t mask = capacity_ - 1;
    void** const ring = ring_;
    for (std::uint64_t next = 0;;) {
      await([&] { return made_ != next || !running_; });
      const std::uint64_t parcel_end = std::min(next + parcel, made_.load());
      if (parcel_end == next) sem_wait(&resumed_);
      for (; next < parcel_end; ++next) blocks.free(ring[next & mask], next);
      // Pairs with the load in `run`: the slots are read before they are filled again.
      freed_.store(next, std::memory_order_release);
    }
  }

  Blocks blocks_;
  std::uint64_t capacity_;
  void** ring_;
  Dice dice_;
  sem_t resumed_{};
  alignas(apart) std::atomic<std::uint64_t> made_ = 0;
  std::atomic<bool> running_ = false;
  alignas(apart) std::atomic<std::uint64_t> freed_ = 0;
};

}  // namespace weft::bench::heaps
