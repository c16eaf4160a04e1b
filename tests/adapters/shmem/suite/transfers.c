/* Each PE writes to its right, and reads back from there. */
#include "suite.h"

/* clang-format off */
#define OWN_VALUES(T) T own[12], back[12] = {0}; for (int i = 0; i < 12; ++i) own[i] = VALUE(T, me, i)

#define single(FORM, N, T) static void single_##FORM##_##N(void) { \
  T* const a = fresh_area(); \
  FORM(N, p, , a + 1, VALUE(T, me, 0), right); \
  settle(); \
  CHECK(a[0] == 0 && a[1] == VALUE(T, left, 0) && a[2] == 0); \
  CHECK(FORM(N, g, , (const T*)a + 1, right) == VALUE(T, me, 0)); \
}

/* Four runs of three elements, with a gap after each. */
#define contiguous(FORM, N, T) static void contiguous_##FORM##_##N(void) { \
  OWN_VALUES(T); \
  T* const a = fresh_area(); \
  uint64_t* const signal = (uint64_t*)area + 100; \
  FORM(N, put, , a, own, 3, right); \
  FORM(N, put, _signal, a + 4, own + 3, 3, signal, 5, SHMEM_SIGNAL_SET, right); \
  for (int i = 0; i < 6; ++i) own[i] = 0; \
  FORM(N, put, _nbi, a + 8, own + 6, 3, right); \
  FORM(N, put, _signal_nbi, a + 12, own + 9, 3, signal + 1, 7, SHMEM_SIGNAL_ADD, right); \
  CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_NE, 0) == 5 && a[6] == VALUE(T, left, 5)); \
  CHECK(shmem_signal_wait_until(signal + 1, SHMEM_CMP_GE, 1) == 7 && a[14] == VALUE(T, left, 11)); \
  settle(); \
  for (int i = 0; i < 16; ++i) CHECK(a[i] == (i % 4 == 3 ? 0 : VALUE(T, left, i - i / 4))); \
  FORM(N, get, , back, a, 2, right); \
  CHECK(back[0] == VALUE(T, me, 0) && back[1] == VALUE(T, me, 1) && back[2] == 0); \
  FORM(N, get, _nbi, back + 4, a + 4, 2, right); \
  complete(); \
  CHECK(back[4] == VALUE(T, me, 3) && back[5] == VALUE(T, me, 4) && back[6] == 0); \
}

#define strided(FORM, N, T) static void strided_##FORM##_##N(void) { \
  OWN_VALUES(T); \
  T* const a = fresh_area(); \
  FORM(N, iput, , a, own, 3, 2, 4, right); \
  FORM(N, ibput, , a + 16, own, 5, 3, 2, 3, right); \
  settle(); \
  for (int i = 0; i < 16; ++i) { \
    CHECK(a[i] == (i % 3 == 0 && i < 12 ? VALUE(T, left, i / 3 * 2) : 0)); \
    CHECK(a[16 + i] == (i % 5 < 2 && i < 15 ? VALUE(T, left, i / 5 * 3 + i % 5) : 0)); \
  } \
  FORM(N, iget, , back, a, 2, 3, 3, right); \
  for (int i = 0; i < 12; ++i) CHECK(back[i] == (i % 2 == 0 && i < 6 ? own[i] : 0)); \
  for (int i = 0; i < 12; ++i) back[i] = 0; \
  FORM(N, ibget, , back, a + 16, 3, 5, 2, 3, right); \
  for (int i = 0; i < 12; ++i) CHECK(back[i] == (i % 3 < 2 && i < 9 ? own[i] : 0)); \
}

#define SIZES(X, TEST) X(TEST, 8, uint8_t) X(TEST, 16, uint16_t) X(TEST, 32, uint32_t) X(TEST, 64, uint64_t) X(TEST, 128, long double)
#define DEFINE_SIZED(TEST, N, T) TEST(SIZED, N, T) TEST(SIZED_CTX, N, T)
#define RUN_SIZED(TEST, N, T) TEST##_SIZED_##N(), TEST##_SIZED_CTX_##N();
#define EVERY(WITH_TYPES, WITH_SIZES) \
  RMA_TYPES(WITH_TYPES, single) \
  RMA_TYPES(WITH_TYPES, contiguous) SIZES(WITH_SIZES, contiguous) WITH_SIZES(contiguous, mem, char) \
  RMA_TYPES(WITH_TYPES, strided) SIZES(WITH_SIZES, strided)
EVERY(DEFINE_4, DEFINE_SIZED)
/* clang-format on */

/* The signal is in the area and the data in the heap, so one run has them in one region and one in two. */
static void large(void) {
  enum { count = 300001 };
  long* const data = shmem_calloc(2 * count, sizeof *data);
  long* const own = malloc(count * sizeof *own);
  uint64_t* const signal = fresh_area();
  *signal = 10;
  shmem_sync_all();
  for (long i = 0; i < count; ++i) own[i] = i * 8 + me;
  shmem_long_put_signal(data, own, count, signal, 1, SHMEM_SIGNAL_ADD, right);
  memset(own, 0, count * sizeof *own);
  while (shmem_signal_fetch(signal) == 10) continue;
  CHECK(*signal == 11);
  for (long i = count - 1; i >= 0; --i) CHECK(data[i] == i * 8 + left);
  settle();
  shmem_long_iget(own, data, 1, 3, count / 3, right);
  for (long i = 0; i < count / 3; ++i) CHECK(own[i] == i * 24 + me);

  shmem_long_put_signal(NULL, NULL, 0, signal, 20, SHMEM_SIGNAL_SET, right);
  shmem_putmem(NULL, NULL, 0, right);
  shmem_long_iput(NULL, NULL, 1, 1, 0, right);
  CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_NE, 11) == 20);
  free(own);
  shmem_free(data);
}

/* More puts than a context holds at once, and then a flag behind a fence. */
static void ordered(void) {
  enum { count = 3000 };
  long* const a = fresh_area();
  for (long round = 1; round <= 2; ++round) {
    const shmem_ctx_t through = round == 1 ? SHMEM_CTX_DEFAULT : ctx;
    for (int i = 0; i < count; ++i) shmem_ctx_long_p(through, &a[i], round + i, right);
    round == 1 ? shmem_fence() : shmem_ctx_fence(ctx);
    shmem_ctx_long_atomic_set(through, &a[count], round, right);
    shmem_long_wait_until(&a[count], SHMEM_CMP_EQ, round);
    for (int i = count - 1; i >= 0; --i) CHECK(a[i] == round + i);
    settle();
  }
}

/* Neither side calls the library meanwhile. */
static void while_both_compute(void) {
  enum { count = 400 };
  long* const a = fresh_area();
  for (int i = 0; i < count; ++i) shmem_long_atomic_inc(a, right);
  while (__atomic_load_n(a, __ATOMIC_SEQ_CST) != count) continue;
}

void test_transfers(void) {
  EVERY(RUN_4, RUN_SIZED)
  large();
  ordered();
  while_both_compute();
}
