/* Each PE works on a word at its right, between two that must stay zero. */
#include "suite.h"

/* clang-format off */
#define HOLDS(T, value) complete(); CHECK(shmem_g(a - 1, right) == 0 && shmem_g(a, right) == (T)(value) && shmem_g(a + 1, right) == 0)
#define START(T) T* const a = (T*)fresh_area() + 1; T got = 0; (void)got

#define extended(FORM, N, T) static void extended_##FORM##_##N(void) { \
  START(T); \
  FORM(N, atomic_set, , a, (T)-25, right); HOLDS(T, -25); \
  CHECK(FORM(N, atomic_fetch, , (const T*)a, right) == (T)-25); \
  CHECK(FORM(N, atomic_swap, , a, 3, right) == (T)-25); \
  FORM(N, atomic_swap, _nbi, &got, a, (T)-4, right); HOLDS(T, -4); CHECK(got == 3); \
  FORM(N, atomic_fetch, _nbi, &got, a, right); HOLDS(T, -4); CHECK(got == (T)-4); \
}

#define standard(FORM, N, T) static void standard_##FORM##_##N(void) { \
  START(T); \
  FORM(N, atomic_add, , a, (T)-3, right); HOLDS(T, -3); \
  FORM(N, atomic_inc, , a, right); HOLDS(T, -2); \
  CHECK(FORM(N, atomic_fetch_inc, , a, right) == (T)-2); \
  FORM(N, atomic_fetch_inc, _nbi, &got, a, right); HOLDS(T, 0); CHECK(got == (T)-1); \
  CHECK(FORM(N, atomic_fetch_add, , a, 10, right) == 0); \
  FORM(N, atomic_fetch_add, _nbi, &got, a, 5, right); HOLDS(T, 15); CHECK(got == 10); \
  CHECK(FORM(N, atomic_compare_swap, , a, 14, 1, right) == 15); \
  CHECK(FORM(N, atomic_compare_swap, , a, 15, (T)-7, right) == 15); \
  FORM(N, atomic_compare_swap, _nbi, &got, a, (T)-7, 8, right); HOLDS(T, 8); CHECK(got == (T)-7); \
}

#define bitwise(FORM, N, T) static void bitwise_##FORM##_##N(void) { \
  START(T); \
  FORM(N, atomic_xor, , a, (T)~0x0f, right); HOLDS(T, ~0x0f); \
  FORM(N, atomic_or, , a, 0x11, right); HOLDS(T, ~0x0e); \
  FORM(N, atomic_and, , a, 0x3f, right); HOLDS(T, 0x31); \
  FORM(N, atomic_xor, , a, 0x03, right); HOLDS(T, 0x32); \
  CHECK(FORM(N, atomic_fetch_or, , a, 0x06, right) == 0x32); \
  CHECK(FORM(N, atomic_fetch_xor, , a, 0x11, right) == 0x36); \
  CHECK(FORM(N, atomic_fetch_and, , a, 0x2d, right) == 0x27); \
  FORM(N, atomic_fetch_or, _nbi, &got, a, 0x41, right); HOLDS(T, 0x65); CHECK(got == 0x25); \
  FORM(N, atomic_fetch_xor, _nbi, &got, a, 0x03, right); HOLDS(T, 0x66); CHECK(got == 0x65); \
  FORM(N, atomic_fetch_and, _nbi, &got, a, 0x0f, right); HOLDS(T, 0x06); CHECK(got == 0x66); \
}

#define old_extended(FORM, N, T) static void old_extended_##FORM##_##N(void) { \
  START(T); \
  FORM(N, set, , a, -25, right); HOLDS(T, -25); \
  CHECK(FORM(N, swap, , a, 3, right) == -25 && FORM(N, fetch, , a, right) == 3); \
}

#define old_standard(FORM, N, T) static void old_standard_##FORM##_##N(void) { \
  START(T); \
  FORM(N, add, , a, -3, right); HOLDS(T, -3); \
  FORM(N, inc, , a, right); HOLDS(T, -2); \
  CHECK(FORM(N, finc, , a, right) == -2 && FORM(N, fadd, , a, 5, right) == -1); \
  CHECK(FORM(N, cswap, , a, 4, 9, right) == 4); HOLDS(T, 9); \
}

#define EVERY(WITH_4, WITH_2) \
  EXTENDED_TYPES(WITH_4, extended) AMO_TYPES(WITH_4, standard) BITWISE_TYPES(WITH_4, bitwise) \
  OLD_EXTENDED_TYPES(WITH_2, old_extended) OLD_AMO_TYPES(WITH_2, old_standard)
EVERY(DEFINE_4, DEFINE_2)
/* clang-format on */

enum { rounds = 100 };

/* Whatever path each PE takes to the counter, no ticket is given twice. */
static void contended(void) {
  long* const a = fresh_area();
  long* const given = a + 1;
  for (int i = 0; i < rounds; ++i) shmem_long_atomic_inc(&given[shmem_long_atomic_fetch_inc(a, 0)], 0);
  settle();
  for (int i = 0; me == 0 && i <= rounds * pes; ++i) CHECK(given[i] == (i < rounds * pes));
}

static void locks(void) {
  long* const a = fresh_area();
  long* const lock = a + 3;
  for (int i = 0; i < rounds; ++i) {
    if (i % 4 == 0) {
      while (shmem_test_lock(lock) != 0) continue;
    } else {
      shmem_set_lock(lock);
    }
    shmem_long_p(a, shmem_long_g(a, 0) + 1, 0);
    shmem_clear_lock(lock);
  }
  settle();
  CHECK(shmem_long_g(a, 0) == rounds * pes && *lock == 0);
  settle();
  if (me == 0) CHECK(shmem_test_lock(lock) == 0);
  settle();
  CHECK(shmem_test_lock(lock) == 1);
  settle();
  if (me == 0) shmem_clear_lock(lock);
}

void test_atomics(void) {
  EVERY(RUN_4, RUN_2)
  contended();
  locks();
}
