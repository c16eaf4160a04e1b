#include "suite.h"

/* Its last word can be written from the left, and holds that afterwards. */
static long* is_symmetric(void* block, size_t size, size_t alignment) {
  CHECK(block != NULL && (uintptr_t)block % alignment == 0);
  long* const last = (long*)((char*)block + size) - 1;
  shmem_long_p(last, me + 1, right);
  settle();
  CHECK(*last == left + 1);
  return block;
}

static void resizing(void* (*resize)(void*, size_t), void (*release)(void*)) {
  long* block = is_symmetric(resize(NULL, 64), 64, 16);
  void* const in_the_way = shmem_malloc(8);
  block = is_symmetric(resize(block, 100000), 100000, 16);
  CHECK(block[7] == left + 1 && resize(block, SIZE_MAX) == NULL && block[7] == left + 1);
  CHECK(resize(block, 64) == block && block[7] == left + 1);
  CHECK(resize(block, 0) == NULL);
  release(in_the_way);
  release(NULL);
}

static void default_heap(void) {
  long* const first = is_symmetric(shmem_malloc(800), 800, 16);
  shmem_free(first);
  long* const zeros = shmem_calloc(100, sizeof *zeros);
  CHECK(zeros == first && zeros[99] == 0);
  shmem_sync_all();
  shfree(is_symmetric(zeros, 800, 16));
  CHECK(shmalloc(800) == first);
  shmem_free(first);

  shmem_free(is_symmetric(
      shmem_malloc_with_hints(8, SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE), 8, 16));
  shmem_free(is_symmetric(shmem_align(1 << 21, 8), 8, 1 << 21));
  shmem_free(is_symmetric(shmemalign(4096, 8), 8, 4096));
  resizing(shmem_realloc, shmem_free);
  resizing(shrealloc, shfree);
  CHECK(shmem_malloc(0) == NULL && shmem_calloc(0, 8) == NULL && shmem_align(64, 0) == NULL);
  CHECK(shmem_malloc(SIZE_MAX) == NULL && shmem_calloc(SIZE_MAX / 2 + 2, 2) == NULL);
}

static void further_heaps(void) {
  const size_t size = 2 << 20;
  shmemx_heap_t heap, other;
  CHECK(shmemx_heap_create(size, " Capacity", &heap) == 0 && shmemx_heap_create(1, NULL, &other) == 0);
  long* const whole = is_symmetric(shmemx_heap_malloc(heap, size), size, 16);
  CHECK(shmemx_heap_malloc(heap, 1) == NULL);
  CHECK(shmem_realloc(whole, 64) == whole);
  shmem_free(is_symmetric(shmemx_heap_align(heap, 8192, 8), 8, 8192));
  is_symmetric(shmemx_heap_malloc(other, 8), 8, 16);
  shmemx_heap_destroy(heap);
  CHECK(!shmem_addr_accessible(whole, me));
  shmemx_heap_destroy(other);

  CHECK(shmemx_heap_create(size, me == 0 ? "pool=absent" : "", &heap) != 0 && heap == SHMEMX_HEAP_INVALID);
  shmemx_heap_destroy(heap);
  CHECK(pes == 1 || shmemx_heap_create(size + me, "", &heap) != 0);
}

void test_memory(void) {
  default_heap();
  further_heaps();
}
