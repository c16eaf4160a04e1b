/* The deprecated collectives: over all PEs, and over the even and the odd ones at the same time. */
#include "collectives.h"

static long psync[SHMEM_SYNC_SIZE];
static long double work[2 + SHMEM_REDUCE_MIN_WRKDATA_SIZE];
static int start, log_stride, self, size;

/* clang-format off */
#define ROOT_GETS_IT 0
#define REDUCE _to_all
#define RUN(FORM, N, VERB, TAIL, ...) RUN_##FORM(N, VERB, TAIL, __VA_ARGS__, start, log_stride, size)
#define RUN_SIZED(...) SIZED(__VA_ARGS__, psync)
#define RUN_TYPED(...) TYPED(__VA_ARGS__, (void*)work, psync)
#define DEFINE(TEST, N, T) TEST(TYPED, N, T)
#define CALL(TEST, N, T) TEST##_TYPED_##N();
#define EVERY(WITH) OLD_INTEGER_TYPES(WITH, masks) OLD_REAL_TYPES(WITH, orders) OLD_SUM_TYPES(WITH, sums)
EVERY(DEFINE)
moves(SIZED, 32, int32_t)
moves(SIZED, 64, int64_t)

static void barriers(void) {
  /* clang-format on */
  long* const word = fresh_area();
  for (long round = 1; round <= 20; ++round) {
    shmem_long_p(word, round, start + ((self + 1) % size << log_stride));
    shmem_barrier(start, log_stride, size, psync);
    CHECK(*word == round);
    shmem_sync(start, log_stride, size, psync);
  }
}

void test_active_sets(void) {
  for (log_stride = 0; log_stride <= 1; ++log_stride) {
    start = me % (1 << log_stride);
    self = me >> log_stride;
    size = ((pes - 1 - start) >> log_stride) + 1;
    barriers();
    EVERY(CALL)
    moves_SIZED_32();
    moves_SIZED_64();
    settle();
    for (int i = 0; i < SHMEM_SYNC_SIZE; ++i) CHECK(psync[i] == SHMEM_SYNC_VALUE);
  }
}
