#include "adapters/shmem/waiter.hpp"

#include "adapters/shmem/job.hpp"

namespace weft::shmem {
namespace {

using namespace std::chrono_literals;

// A few microseconds' worth.
constexpr unsigned looks_without_a_clock = 1000;

}  // namespace

void Waiter::pause() {
  Job& running = job();
  const bool crowded = running.is_crowded();
  if (!crowded && ++looks_ < looks_without_a_clock) return;
  const bool outstanding = running.teams().advance();
  const Clock::time_point now = Clock::now();
  if (!patience_.keep_polling(now)) {
    // What is outstanding moves only between naps.
    std::this_thread::sleep_for(
        std::min<Clock::duration>(patience_.waited(now) / 16, outstanding ? 10us : 1ms));
  } else if (crowded) {
    sched_yield();
  }
}

void give_way() {
  Job& running = job();
  running.teams().advance();
  if (running.is_crowded()) sched_yield();
}

}  // namespace weft::shmem
