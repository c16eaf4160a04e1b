#include "runtime/visitors.hpp"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <unordered_set>

namespace weft::runtime {
namespace {

using namespace std::chrono_literals;

constinit std::mutex mutex;

// Never destroyed, since a static queue may outlive it.
std::unordered_set<const weft_queue*>& visitors() {
  static auto* const all = [] {
    ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return new std::unordered_set<const weft_queue*>;
  }();
  return *all;
}

bool membarrier(int command) noexcept { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

void fence_every_thread() noexcept {
  if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) || membarrier(MEMBARRIER_CMD_GLOBAL)) return;
  // Where a filter forbids the call, the scheduler's tick has to do.
  std::this_thread::sleep_for(20ms);
}

}  // namespace

Visitor::Visitor() {
  auto& all = visitors();
  const std::scoped_lock lock(mutex);
  all.insert(this);
}

Visitor::~Visitor() {
  auto& all = visitors();
  const std::scoped_lock lock(mutex);
  all.erase(this);
}

void outwait_visitors(const weft_view& view) noexcept {
  membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  fence_every_thread();
  const auto& all = visitors();
  std::unique_lock lock(mutex);
  while (std::ranges::any_of(all, [&](const weft_queue* queue) { return queue->visiting == &view; })) {
    lock.unlock();
    std::this_thread::sleep_for(50us);
    lock.lock();
  }
}

}  // namespace weft::runtime
