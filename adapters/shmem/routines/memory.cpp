// Symmetric allocation. A block is freed once every PE is done with it, and handed out once every PE has it.
#include "adapters/shmem/routines/routine.hpp"

namespace weft::shmem {
namespace {

void barrier() {
  Teams& teams = job().teams();
  fence(teams.default_context());
  teams.world().barrier();
}

void* allocate(Heap& heap, std::size_t size, std::size_t alignment, bool zeroed = false) {
  if (size == 0) return nullptr;
  void* const block = heap.allocate(size, alignment);
  if (block != nullptr && zeroed) std::memset(block, 0, size);
  barrier();
  return block;
}

void* allocate(std::size_t size, std::size_t alignment = 1) {
  return allocate(job().heaps().default_heap(), size, alignment);
}

void* allocate_zeroed(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  return allocate(job().heaps().default_heap(),
                  __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes, 1, true);
}

void release(void* block) {
  if (block == nullptr || Job::was_finished_by_exit()) return;
  Heap& heap = job().heaps().owner_of(block);
  barrier();
  heap.free(block);
}

void* reallocate(void* block, std::size_t size) {
  if (block == nullptr) return allocate(size);
  if (size == 0) return release(block), nullptr;
  Heap& heap = job().heaps().owner_of(block);
  barrier();
  void* const moved = heap.reallocate(block, size);
  barrier();
  return moved;
}

int create_heap(std::size_t size, const char* place, shmemx_heap_t* handle) {
  Heaps& heaps = job().heaps();
  *handle = SHMEMX_HEAP_INVALID;
  try {
    *handle = &heaps.create(size, place != nullptr ? place : "");
    return 0;
  } catch (const FailedElsewhere&) {
  } catch (const Error& error) {
    say(fmt::format("shmemx_heap_create: {}", error.what()));
  }
  return -1;
}

}  // namespace
}  // namespace weft::shmem

// clang-format off
WEFT_ROUTINE(void*, shmem_malloc, (size_t size), allocate(size))
// Every kind of access is as fast on every block.
WEFT_ROUTINE(void*, shmem_malloc_with_hints, (size_t size, long /*hints*/), allocate(size))
WEFT_ROUTINE(void*, shmem_calloc, (size_t count, size_t size), allocate_zeroed(count, size))
WEFT_ROUTINE(void*, shmem_align, (size_t alignment, size_t size), allocate(size, alignment))
WEFT_ROUTINE(void*, shmem_realloc, (void* ptr, size_t size), reallocate(ptr, size))
WEFT_ROUTINE(void, shmem_free, (void* ptr), release(ptr))

WEFT_ROUTINE(void*, shmalloc, (size_t size), allocate(size))
WEFT_ROUTINE(void*, shmemalign, (size_t alignment, size_t size), allocate(size, alignment))
WEFT_ROUTINE(void*, shrealloc, (void* ptr, size_t size), reallocate(ptr, size))
WEFT_ROUTINE(void, shfree, (void* ptr), release(ptr))

WEFT_ROUTINE(int, shmemx_heap_create, (size_t size, const char* place, shmemx_heap_t* heap), create_heap(size, place, heap))
WEFT_ROUTINE(void, shmemx_heap_destroy, (shmemx_heap_t heap), heap != SHMEMX_HEAP_INVALID ? job().heaps().destroy(heap) : void())
WEFT_ROUTINE(void*, shmemx_heap_malloc, (shmemx_heap_t heap, size_t size), allocate(job().heaps().find(heap), size, 1))
WEFT_ROUTINE(void*, shmemx_heap_align, (shmemx_heap_t heap, size_t alignment, size_t size), allocate(job().heaps().find(heap), size, alignment))
// clang-format on
