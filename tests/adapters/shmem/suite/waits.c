/* What a PE waits for comes from its left, and as a rule after the wait has begun. */
#include "suite.h"

/* clang-format off */
#define one(FORM, N, T) static void one_##FORM##_##N(void) { \
  T* const a = fresh_area(); \
  shmem_p(a, (T)-5, right); \
  FORM(N, wait_until, , a, SHMEM_CMP_NE, 0); \
  CHECK(*a == (T)-5); \
  const int is_signed = (T)-1 < 1; \
  const T low = (T)-6, same = (T)-5; \
  CHECK(FORM(N, test, , a, SHMEM_CMP_LT, 1) == is_signed); \
  CHECK(FORM(N, test, , a, SHMEM_CMP_EQ, same) && !FORM(N, test, , a, SHMEM_CMP_EQ, low)); \
  CHECK(FORM(N, test, , a, SHMEM_CMP_NE, low) && !FORM(N, test, , a, SHMEM_CMP_NE, same)); \
  CHECK(FORM(N, test, , a, SHMEM_CMP_GT, low) && !FORM(N, test, , a, SHMEM_CMP_GT, same)); \
  CHECK(FORM(N, test, , a, SHMEM_CMP_GE, same) && !FORM(N, test, , a, SHMEM_CMP_GE, (T)-4)); \
  CHECK(FORM(N, test, , a, SHMEM_CMP_LE, same) && !FORM(N, test, , a, SHMEM_CMP_LE, low) && !FORM(N, test, , a, SHMEM_CMP_LT, same)); \
}

/* Sets element 2 of a new set of four, of which element 0 does not count. */
#define NEXT(T) a += 4; shmem_atomic_set(a + 2, (T)7, right)

#define many(FORM, N, T) static void many_##FORM##_##N(void) { \
  T* a = fresh_area(); \
  T wanted[] = {0, 1, 7, 1}, reached[] = {1, 0, 7, 0}; \
  const int status[] = {1, 0, 0, 0}, only_2[] = {1, 1, 0, 1}, none[] = {1, 1, 1, 1}; \
  size_t found[4]; \
  NEXT(T); FORM(N, wait_until_all, , a, 4, only_2, SHMEM_CMP_EQ, 7); CHECK(a[2] == 7); \
  NEXT(T); FORM(N, wait_until_all, _vector, a, 4, status, SHMEM_CMP_EQ, reached); CHECK(a[2] == 7); \
  NEXT(T); CHECK(FORM(N, wait_until_any, , a, 4, NULL, SHMEM_CMP_GT, 0) == 2); \
  NEXT(T); CHECK(FORM(N, wait_until_any, _vector, a, 4, status, SHMEM_CMP_EQ, wanted) == 2); \
  NEXT(T); CHECK(FORM(N, wait_until_some, , a, 4, found, NULL, SHMEM_CMP_GT, 0) == 1 && found[0] == 2); \
  NEXT(T); CHECK(FORM(N, wait_until_some, _vector, a, 4, found, status, SHMEM_CMP_EQ, wanted) == 1 && found[0] == 2); \
  CHECK(FORM(N, test_all, , a, 4, only_2, SHMEM_CMP_EQ, 7) && !FORM(N, test_all, , a, 4, status, SHMEM_CMP_EQ, 7)); \
  CHECK(FORM(N, test_all, _vector, a, 4, status, SHMEM_CMP_EQ, reached) && !FORM(N, test_all, _vector, a, 4, NULL, SHMEM_CMP_EQ, reached)); \
  CHECK(FORM(N, test_any, , a, 4, NULL, SHMEM_CMP_EQ, 7) == 2 && FORM(N, test_any, , a, 4, NULL, SHMEM_CMP_EQ, 8) == SIZE_MAX); \
  CHECK(FORM(N, test_any, _vector, a, 4, status, SHMEM_CMP_EQ, wanted) == 2); \
  CHECK(FORM(N, test_some, , a, 4, found, status, SHMEM_CMP_EQ, 0) == 2 && found[0] == 1 && found[1] == 3); \
  CHECK(FORM(N, test_some, _vector, a, 4, found, NULL, SHMEM_CMP_EQ, wanted) == 2 && found[0] == 0 && found[1] == 2); \
  CHECK(FORM(N, wait_until_any, , a, 4, none, SHMEM_CMP_EQ, 8) == SIZE_MAX && FORM(N, test_any, , a, 0, NULL, SHMEM_CMP_EQ, 0) == SIZE_MAX); \
  CHECK(FORM(N, wait_until_some, , a, 0, found, NULL, SHMEM_CMP_EQ, 8) == 0 && FORM(N, test_all, , a, 0, NULL, SHMEM_CMP_EQ, 8)); \
}

#define OLD(CALL, T) { T* const a = fresh_area(); shmem_p(a, 3, right); CALL; CHECK(*a == 3); }
#define OLD_TYPED(_, N, T) OLD(shmem_##N##_wait(a, 0), T)
#define EVERY(WITH) WAIT_TYPES(WITH, one) AMO_TYPES(WITH, many)
EVERY(DEFINE_2)
/* clang-format on */

static void any_is_fair(void) {
  long* const a = fresh_area();
  unsigned seen = 0;
  for (int i = 0; i < 1000; ++i) seen |= 1U << shmem_long_test_any(a, 4, NULL, SHMEM_CMP_EQ, 0);
  CHECK(seen == 15);
}

void test_waits(void) {
  EVERY(RUN_2)
  OLD_INTEGER_TYPES(OLD_TYPED, )
  OLD(shmem_wait(a, 0), long)
  OLD((shmem_wait_until)(a, SHMEM_CMP_EQ, 3), long)
  any_is_fair();
}
