#include "allocator/thread_caches.hpp"

#include <unistd.h>

#include <algorithm>
#include <list>
#include <vector>

namespace weft::allocator {
namespace {

constexpr std::uint64_t max_bin_blocks = 128;

/// Destructors that run after the thread's caches are gone may still use a heap.
thread_local bool exiting = false;

}  // namespace

ThreadCache::ThreadCache(std::uint64_t bin_bytes) {
  const auto capacity = [&](SizeClass of) { return std::min(bin_bytes / class_bytes[of], max_bin_blocks); };
  std::size_t total = 0;
  for (SizeClass size_class = 1; size_class < class_count; ++size_class) total += capacity(size_class);
  stacks_ = std::make_unique_for_overwrite<void*[]>(total);
  void** next = stacks_.get();
  for (SizeClass size_class = 1; size_class < class_count; ++size_class) {
    bins_[size_class] = {next, next, next + capacity(size_class)};
    next = bins_[size_class].end;
  }
}

void ThreadCache::flush(Central& central) noexcept {
  for (Bin& bin : bins_) central.give({bin.bottom, std::exchange(bin.top, bin.bottom)});
}

/// What an exiting thread and a dying heap agree on. It lives as long as either needs it.
struct ThreadCaches::Roster {
  const pid_t process = ::getpid();
  std::mutex mutex;
  Central* central = nullptr;  ///< null once the heap is gone
  std::list<ThreadCache> caches;
};

/// The seats of one thread, which it leaves when it exits.
class ThreadCaches::Tenancies {
 public:
  struct Tenancy {
    std::weak_ptr<Roster> roster;
    Seat* seat;
    std::list<ThreadCache>::iterator cache;
  };

  ~Tenancies() {
    exiting = true;
    for (const Tenancy& tenancy : tenancies_) leave(tenancy);
  }

  void add(const Tenancy& tenancy) {
    if (tenancies_.size() == tenancies_.capacity()) {
      std::erase_if(tenancies_, [](const Tenancy& old) { return old.roster.expired(); });
      tenancies_.reserve(2 * tenancies_.size());
    }
    tenancies_.push_back(tenancy);
  }

 private:
  static void leave(const Tenancy& tenancy) noexcept {
    const std::shared_ptr<Roster> roster = tenancy.roster.lock();
    if (!roster || roster->process != ::getpid()) return;
    const std::lock_guard lock(roster->mutex);
    if (roster->central == nullptr) return;
    tenancy.seat->owner = nullptr;
    tenancy.cache->flush(*roster->central);
    roster->caches.erase(tenancy.cache);
  }

  std::vector<Tenancy> tenancies_;
};

ThreadCaches::ThreadCaches(Central& central, std::uint64_t bin_bytes)
    : bin_bytes_(bin_bytes), roster_(std::make_shared<Roster>()) {
  roster_->central = &central;
  seats_.wipe_on_fork();
  seats_[witness].owner = this;
}

ThreadCaches::~ThreadCaches() {
  const std::lock_guard lock(roster_->mutex);
  roster_->central = nullptr;
}

ThreadCache* ThreadCaches::find() noexcept {
  for (std::size_t probe = 0; probe < probes; ++probe) {
    if (ThreadCache* cache = seats_[first_seat() + probe].cache_of(self())) return cache;
  }
  try {
    return exiting ? nullptr : take_seat();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

ThreadCache* ThreadCaches::take_seat() {
  // A free must not wait here; the thread does without a cache until its next call.
  const std::unique_lock lock(roster_->mutex, std::try_to_lock);
  Seat* first = &seats_[first_seat()];
  Seat* seat = std::find_if(first, first + probes, [](const Seat& one) { return one.owner == nullptr; });
  if (!lock || seat == first + probes) return nullptr;

  std::list<ThreadCache> fresh;
  seat->cache = &fresh.emplace_back(bin_bytes_);
  thread_local Tenancies tenancies;
  tenancies.add({roster_, seat, fresh.begin()});
  roster_->caches.splice(roster_->caches.end(), fresh);
  seat->owner = self();
  return seat->cache;
}

}  // namespace weft::allocator
