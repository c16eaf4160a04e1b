#include "adapters/shmem/waiter.hpp"

#include "adapters/shmem/ending.hpp"
#include "adapters/shmem/job.hpp"

namespace weft::shmem {
namespace {

using namespace std::chrono_literals;

// A few microseconds' worth.
constexpr unsigned looks_without_a_clock = 1000;
constexpr unsigned looks_of_a_poll = 64;

}  // namespace

void Waiter::pause() {
  Job& running = job();
  const bool crowded = directory.crowded;
  if (!crowded && ++looks_ < looks_without_a_clock) return;
  const bool outstanding = running.teams().advance();
  const Clock::time_point now = Clock::now();
  if (!patience_.keep_polling(now)) {
    cut_short_if_ending();
    if (patience_.waited(now) > next_long_) long_ = true, next_long_ += 1s;
    // What is outstanding moves only between naps.
    std::this_thread::sleep_for(
        std::min<Clock::duration>(patience_.waited(now) / 16, outstanding ? 10us : 1ms));
  } else if (crowded) {
    sched_yield();
  }
}

void give_way() {
  job().teams().advance();
  if (directory.crowded) sched_yield();
}

void note_look(const void* word) {
  thread_local const void* last = nullptr;
  thread_local unsigned looks = 0;
  looks = std::exchange(last, word) == word ? looks + 1 : 1;
  if (looks % looks_of_a_poll == 0) give_way();
}

}  // namespace weft::shmem
