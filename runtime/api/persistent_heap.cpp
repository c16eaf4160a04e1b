// <weft/c/persistent_heap.h>
#include "allocator/persistent/heap.hpp"
#include "runtime/api/boundary.hpp"
#include "runtime/region.hpp"

struct weft_persistent_heap {
  weft_persistent_heap(const weft::runtime::Region& in, int file) : region(in), heap(file) {}

  const weft::runtime::Birth& birth() const noexcept { return region.birth(); }

  const weft::runtime::Region& region;
  weft::allocator::persistent::Heap heap;
};

namespace weft::runtime::api {
namespace {

void require_parent(const Region& region) {
  if (region.birth().inherited())
    base::fail(Errc::forked,
               "the persistent heap's region is the parent process's; attach it after the fork");
}

void require_lease(const Region& region) {
  if (region.ended()) base::fail(Errc::lease_ended, "the lease on the persistent heap's region has ended");
}

int file_of(const Region& region) {
  require_parent(region);
  require_lease(region);
  const weft_region_info info = region.info();
  if ((info.flags & WEFT_PERSISTENT) == 0) {
    base::fail(
        Errc::unsupported,
        "the region is not persistent; acquire it as persistent and with a name, or use a shared heap");
  }
  if (info.data == nullptr) {
    base::fail(Errc::unsupported,
               "a persistent heap needs a region with a pointer; acquire or attach it as mappable");
  }
  if ((info.flags & WEFT_READ_ONLY) != 0)
    base::fail(Errc::read_only, "opening a persistent heap writes to it; attach the region for writing");
  if (region.file() < 0) {
    base::fail(Errc::unsupported,
               "the region is part of a DAX device, and libpmemobj needs a file to itself; use a pool whose "
               "`directory` is on a file system that is mounted with -o dax");
  }
  return region.file();
}

allocator::persistent::Heap& heap_of(weft_persistent_heap* handle) {
  require_parent(required(handle, "heap").region);
  return handle->heap;
}

}  // namespace
}  // namespace weft::runtime::api

using namespace weft::runtime::api;

weft_status weft_persistent_heap_open(weft_region* region, weft_persistent_heap** heap) {
  return guard([&] {
    weft_persistent_heap*& result = required(heap, "heap");
    const weft::runtime::Region& core = weft::runtime::region_of(&required(region, "region"));
    result = new weft_persistent_heap(core, file_of(core));
  });
}

void weft_persistent_heap_close(weft_persistent_heap* heap) { weft::runtime::destroy_unless_inherited(heap); }

weft_status weft_persistent_begin(weft_persistent_heap* heap) {
  return guard([&] {
    require_lease(required(heap, "heap").region);
    heap_of(heap).begin();
  });
}

weft_status weft_persistent_commit(weft_persistent_heap* heap) {
  return guard([&] { heap_of(heap).commit(); });
}

void weft_persistent_abort(weft_persistent_heap* heap) {
  if (heap != nullptr && !heap->birth().inherited()) heap->heap.abort();
}

weft_status weft_persistent_snapshot(weft_persistent_heap* heap, void* bytes, size_t size) {
  return guard([&] { heap_of(heap).snapshot(bytes, size); });
}

weft_status weft_persistent_allocate(weft_persistent_heap* heap, size_t size, void** block) {
  return guard([&] {
    void*& result = required(block, "block");
    result = heap_of(heap).allocate(size);
  });
}

weft_status weft_persistent_free(weft_persistent_heap* heap, void* block) {
  return guard([&] { heap_of(heap).free(block); });
}

weft_status weft_persistent_find_or_create(weft_persistent_heap* heap, const char* name, size_t size,
                                           void** block, int* created) {
  return guard([&] {
    void*& result = required(block, "block");
    bool is_new = false;
    result = heap_of(heap).find_or_create(&required(name, "name"), size, is_new);
    if (created != nullptr) *created = is_new ? 1 : 0;
  });
}

weft_status weft_persistent_remove_root(weft_persistent_heap* heap, const char* name) {
  return guard([&] { heap_of(heap).remove_root(&required(name, "name")); });
}

weft_status weft_persistent_find(weft_persistent_heap* heap, const char* name, size_t size, void** block) {
  return guard([&] { required(block, "block") = heap_of(heap).find(&required(name, "name"), size); });
}

weft_status weft_persistent_heap_query(weft_persistent_heap* heap, weft_persistent_heap_stats* stats) {
  return guard([&] { write_struct(&required(stats, "stats"), heap_of(heap).stats()); });
}
