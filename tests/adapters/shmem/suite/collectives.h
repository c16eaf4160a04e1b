/* What collectives do, over teams and active sets alike. The caller defines, for a group of `size` members
 * in which it is number `self`, RUN(FORM, N, VERB, TAIL, argument...) and whether the root gets a broadcast.
 */
#pragma once

#include <complex.h>

#include "suite.h"

/* clang-format off */
/* Nothing but the collectives themselves keeps the members in step. */
#define START(T) \
  T* const source = area; \
  T* const dest = source + 64; \
  memset(dest, 0, 64 * sizeof *dest)
#define CLEAR memset(dest, 0, 64 * sizeof *dest)

#define moves(FORM, N, T) static void moves_##FORM##_##N(void) { \
  START(T); \
  for (int i = 0; i < 20; ++i) source[i] = VALUE(T, self, i); \
  RUN(FORM, N, broadcast, , dest, source, 3, size - 1); \
  for (int i = 0; i < 4; ++i) CHECK(dest[i] == (i < 3 && (ROOT_GETS_IT || self != size - 1) ? VALUE(T, size - 1, i) : 0)); \
  CLEAR; RUN(FORM, N, fcollect, , dest, source, 2); \
  for (int i = 0; i <= 2 * size; ++i) CHECK(dest[i] == (i < 2 * size ? VALUE(T, i / 2, i % 2) : 0)); \
  CLEAR; RUN(FORM, N, collect, , dest, source, (self + 2) % 3); \
  int at = 0; \
  for (int member = 0; member < size; ++member) { \
    for (int i = 0; i < (member + 2) % 3; ++i) CHECK(dest[at++] == VALUE(T, member, i)); \
  } \
  CHECK(dest[at] == 0); \
  CLEAR; RUN(FORM, N, alltoall, , dest, source, 2); \
  for (int i = 0; i <= 2 * size; ++i) CHECK(dest[i] == (i < 2 * size ? VALUE(T, i / 2, 2 * self + i % 2) : 0)); \
  CLEAR; RUN(FORM, N, alltoalls, , dest, source, 3, 2, 2); \
  for (int i = 0; i < 6 * size; ++i) CHECK(dest[i] == (i % 3 == 0 ? VALUE(T, i / 6, 4 * self + i / 3 % 2 * 2) : 0)); \
}

/* Member m brings TERM for element i. STEP combines `next` with `all`. */
#define REDUCES(FORM, N, T, VERB, TERM, STEP) { \
  START(T); \
  for (int i = 0, m = self; i < 3; ++i) source[i] = (T)(TERM); \
  RUN(FORM, N, VERB, REDUCE, dest, source, 3); \
  for (int i = 0; i < 3; ++i) { \
    T all = 0; \
    for (int m = 0; m < size; ++m) { \
      const T next = (T)(TERM); \
      all = m == 0 ? next : (T)(STEP); \
    } \
    CHECK(dest[i] == all); \
  } \
  CHECK(dest[3] == 0); \
}
#define masks(FORM, N, T) static void masks_##FORM##_##N(void) { \
  REDUCES(FORM, N, T, and, ~(3 << (m + i)), all & next) \
  REDUCES(FORM, N, T, or, 3 << (m + i), all | next) \
  REDUCES(FORM, N, T, xor, ~(3 << (m + i)), all ^ next) \
}
#define orders(FORM, N, T) static void orders_##FORM##_##N(void) { \
  REDUCES(FORM, N, T, max, (m + i) % 3 * 4 - 5, next > all ? next : all) \
  REDUCES(FORM, N, T, min, (m + i) % 3 * 4 - 5, next < all ? next : all) \
}
#define UNIT(T) _Generic((T)0, float _Complex: 1 + I, double _Complex: 1 + I, default: 1)
#define sums(FORM, N, T) static void sums_##FORM##_##N(void) { \
  REDUCES(FORM, N, T, sum, (T)(m * 3 - i - 1) * UNIT(T), all + next) \
  REDUCES(FORM, N, T, prod, (T)((m + i) % 3 + 1) * UNIT(T), all * next) \
}
/* clang-format on */
