// <weft/c/shared_heap.h>
#include <pthread.h>

#include <list>
#include <mutex>

#include "allocator/shared/heap.hpp"
#include "runtime/api/boundary.hpp"
#include "runtime/region.hpp"

/// One for each region, however often it is opened, so that an address leads to one handle.
struct weft_shared_heap {
  explicit weft_shared_heap(const weft::runtime::Region& in)
      : region(in),
        heap({in.memory().base, in.memory().bounds.size}, in.memory().bounds.writable,
             in.runtime().config().timeout) {}

  const weft::runtime::Region& region;
  weft::allocator::shared::Heap heap;
  std::size_t opens = 0;
};

namespace weft::runtime::api {
namespace {

class OpenHeaps {
 public:
  /// Never destroyed, since a static object may close its heap later.
  static OpenHeaps& instance() {
    static OpenHeaps* const heaps = [] {
      ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
      return new OpenHeaps;
    }();
    return *heaps;
  }

  weft_shared_heap* open(const Region& region) {
    // Outside the mutex, because it may wait for another process.
    std::list<weft_shared_heap> opened;
    opened.emplace_back(region);
    const std::scoped_lock lock(mutex);
    auto found =
        std::ranges::find(heaps_, &region, [](const weft_shared_heap& each) { return &each.region; });
    if (found == heaps_.end()) {
      found = opened.begin();
      heaps_.splice(heaps_.end(), opened);
    }
    ++found->opens;
    return &*found;
  }

  void close(weft_shared_heap& heap) noexcept {
    const std::scoped_lock lock(mutex);
    if (--heap.opens == 0) heaps_.remove_if([](const weft_shared_heap& each) { return each.opens == 0; });
  }

  weft_shared_heap* around(const void* address) {
    const std::scoped_lock lock(mutex);
    for (weft_shared_heap& each : heaps_) {
      if (each.heap.contains(address)) return &each;
    }
    base::fail(Errc::not_found, "this process has no shared heap open at {}; open it in its region first",
               address);
  }

 private:
  static inline std::mutex mutex;
  std::list<weft_shared_heap> heaps_;
};

void require_lease(const Region& region) {
  if (region.ended()) base::fail(Errc::lease_ended, "the lease on the shared heap's region has ended");
}

allocator::shared::Heap& heap_of(weft_shared_heap* handle) {
  require_lease(required(handle, "heap").region);
  return handle->heap;
}

weft_shared_recipe recipe_of(const weft_shared_recipe* recipe) {
  return read_struct(&required(recipe, "recipe"));
}

/// Runs a call that yields a pointer. `result` is checked first, so that no block is made and then lost.
template <class Call>
weft_status yield(void** result, Call call) noexcept {
  return guard([&] {
    void*& block = required(result, "block");
    block = call();
  });
}

}  // namespace
}  // namespace weft::runtime::api

using namespace weft::runtime::api;

weft_status weft_shared_heap_open(weft_region* region, weft_shared_heap** heap) {
  return guard([&] {
    weft_shared_heap*& result = required(heap, "heap");
    const weft::runtime::Region& core = weft::runtime::region_of(&required(region, "region"));
    if (core.info().data == nullptr) {
      weft::base::fail(weft::Errc::unsupported,
                       "a shared heap needs a region with a pointer; acquire or attach it as mappable");
    }
    if (core.is_window()) {
      weft::base::fail(weft::Errc::unsupported,
                       "a shared heap's lock works within one host; in a window, give each rank an Arena");
    }
    require_lease(core);
    result = OpenHeaps::instance().open(core);
  });
}

void weft_shared_heap_close(weft_shared_heap* heap) {
  if (heap != nullptr) OpenHeaps::instance().close(*heap);
}

weft_status weft_shared_heap_of(const void* address, weft_shared_heap** heap) {
  return guard([&] { required(heap, "heap") = OpenHeaps::instance().around(address); });
}

weft_status weft_shared_allocate(weft_shared_heap* heap, size_t size, size_t alignment, void** block) {
  return yield(block, [&] { return heap_of(heap).allocate(size, alignment); });
}

weft_status weft_shared_free(weft_shared_heap* heap, void* block) {
  return guard([&] { heap_of(heap).free(block); });
}

weft_status weft_shared_allocate_into(weft_shared_heap* heap, weft_offset_ptr* slot,
                                      const weft_shared_recipe* recipe, void** block) {
  void* unwanted = nullptr;
  return yield(block != nullptr ? block : &unwanted,
               [&] { return heap_of(heap).allocate_into(required(slot, "slot"), recipe_of(recipe)); });
}

weft_status weft_shared_free_from(weft_shared_heap* heap, weft_offset_ptr* slot) {
  return guard([&] { heap_of(heap).free_from(required(slot, "slot")); });
}

weft_status weft_shared_find(weft_shared_heap* heap, const char* name, size_t size, void** block) {
  return yield(block, [&] { return heap_of(heap).find(&required(name, "name"), size); });
}

weft_status weft_shared_find_or_create(weft_shared_heap* heap, const char* name,
                                       const weft_shared_recipe* recipe, void** block) {
  return yield(block,
               [&] { return heap_of(heap).find_or_create(&required(name, "name"), recipe_of(recipe)); });
}

weft_status weft_shared_set_root(weft_shared_heap* heap, const char* name, void* block, void** previous) {
  void* unwanted = nullptr;
  return yield(previous != nullptr ? previous : &unwanted,
               [&] { return heap_of(heap).set_root(&required(name, "name"), block); });
}

weft_status weft_shared_remove_root(weft_shared_heap* heap, const char* name) {
  return guard([&] { heap_of(heap).remove_root(&required(name, "name")); });
}

weft_status weft_shared_heap_query(weft_shared_heap* heap, weft_shared_heap_stats* stats) {
  return guard([&] { write_struct(&required(stats, "stats"), heap_of(heap).stats()); });
}

weft_status weft_shared_heap_check(weft_shared_heap* heap) {
  return guard([&] { heap_of(heap).check(); });
}
