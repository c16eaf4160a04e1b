/* The types for which OpenSHMEM has routines. Each list calls X(A, name, type), and passes A through.
 * A list that ends in _DISTINCT leaves out the other names of a type, as _Generic demands. */
#pragma once

/* clang-format off */
#define WEFT_SHMEM_OLD_AMO_TYPES(X, A) X(A, int, int) X(A, long, long) X(A, longlong, long long)
#define WEFT_SHMEM_WIDE_UNSIGNED(X, A) \
  X(A, uint, unsigned int) X(A, ulong, unsigned long) X(A, ulonglong, unsigned long long)
#define WEFT_SHMEM_NARROW_SIGNED(X, A) X(A, char, char) X(A, schar, signed char) X(A, short, short)
#define WEFT_SHMEM_NARROW_UNSIGNED(X, A) X(A, uchar, unsigned char) X(A, ushort, unsigned short)
#define WEFT_SHMEM_INT8_16(X, A) X(A, int8, int8_t) X(A, int16, int16_t)
#define WEFT_SHMEM_INT32_64(X, A) X(A, int32, int32_t) X(A, int64, int64_t)
#define WEFT_SHMEM_UINT8_16(X, A) X(A, uint8, uint8_t) X(A, uint16, uint16_t)
#define WEFT_SHMEM_UINT32_64(X, A) X(A, uint32, uint32_t) X(A, uint64, uint64_t)
#define WEFT_SHMEM_FLOATS(X, A) X(A, float, float) X(A, double, double)
#define WEFT_SHMEM_COMPLEX(X, A) X(A, complexd, double _Complex) X(A, complexf, float _Complex)
#define WEFT_SHMEM_SHORTS(X, A) X(A, short, short) X(A, ushort, unsigned short)

/* Atomics: arithmetic, which waits and tests share; fetch, set and swap; and bitwise. */
#define WEFT_SHMEM_AMO_DISTINCT(X, A) WEFT_SHMEM_OLD_AMO_TYPES(X, A) WEFT_SHMEM_WIDE_UNSIGNED(X, A)
#define WEFT_SHMEM_AMO_TYPES(X, A) \
  WEFT_SHMEM_AMO_DISTINCT(X, A) WEFT_SHMEM_INT32_64(X, A) WEFT_SHMEM_UINT32_64(X, A) \
  X(A, size, size_t) X(A, ptrdiff, ptrdiff_t)
#define WEFT_SHMEM_EXTENDED_DISTINCT(X, A) WEFT_SHMEM_FLOATS(X, A) WEFT_SHMEM_AMO_DISTINCT(X, A)
#define WEFT_SHMEM_EXTENDED_TYPES(X, A) WEFT_SHMEM_FLOATS(X, A) WEFT_SHMEM_AMO_TYPES(X, A)
#define WEFT_SHMEM_BITWISE_DISTINCT(X, A) WEFT_SHMEM_WIDE_UNSIGNED(X, A) WEFT_SHMEM_INT32_64(X, A)
#define WEFT_SHMEM_BITWISE_TYPES(X, A) WEFT_SHMEM_BITWISE_DISTINCT(X, A) WEFT_SHMEM_UINT32_64(X, A)

/* Waits and tests of one variable. */
#define WEFT_SHMEM_WAIT_DISTINCT(X, A) WEFT_SHMEM_SHORTS(X, A) WEFT_SHMEM_AMO_DISTINCT(X, A)
#define WEFT_SHMEM_WAIT_TYPES(X, A) WEFT_SHMEM_SHORTS(X, A) WEFT_SHMEM_AMO_TYPES(X, A)

/* Transfers, collectives that only move data, and the reductions to a maximum or a minimum. */
#define WEFT_SHMEM_RMA_ONLY(X, A) \
  X(A, longdouble, long double) WEFT_SHMEM_NARROW_SIGNED(X, A) WEFT_SHMEM_NARROW_UNSIGNED(X, A)
#define WEFT_SHMEM_RMA_DISTINCT(X, A) WEFT_SHMEM_RMA_ONLY(X, A) WEFT_SHMEM_EXTENDED_DISTINCT(X, A)
#define WEFT_SHMEM_RMA_TYPES(X, A) \
  WEFT_SHMEM_RMA_ONLY(X, A) WEFT_SHMEM_EXTENDED_TYPES(X, A) WEFT_SHMEM_INT8_16(X, A) WEFT_SHMEM_UINT8_16(X, A)

/* The other reductions over a team. */
#define WEFT_SHMEM_SUM_DISTINCT(X, A) WEFT_SHMEM_RMA_DISTINCT(X, A) WEFT_SHMEM_COMPLEX(X, A)
#define WEFT_SHMEM_SUM_TYPES(X, A) WEFT_SHMEM_RMA_TYPES(X, A) WEFT_SHMEM_COMPLEX(X, A)
#define WEFT_SHMEM_MASK_DISTINCT(X, A) \
  WEFT_SHMEM_NARROW_UNSIGNED(X, A) WEFT_SHMEM_INT8_16(X, A) WEFT_SHMEM_BITWISE_DISTINCT(X, A)
#define WEFT_SHMEM_MASK_TYPES(X, A) \
  WEFT_SHMEM_MASK_DISTINCT(X, A) WEFT_SHMEM_UINT8_16(X, A) WEFT_SHMEM_UINT32_64(X, A) X(A, size, size_t)

/* Of the deprecated routines. */
#define WEFT_SHMEM_OLD_EXTENDED_TYPES(X, A) WEFT_SHMEM_FLOATS(X, A) WEFT_SHMEM_OLD_AMO_TYPES(X, A)
#define WEFT_SHMEM_OLD_INTEGER_TYPES(X, A) X(A, short, short) WEFT_SHMEM_OLD_AMO_TYPES(X, A)
#define WEFT_SHMEM_OLD_REAL_TYPES(X, A) \
  WEFT_SHMEM_OLD_INTEGER_TYPES(X, A) WEFT_SHMEM_FLOATS(X, A) X(A, longdouble, long double)
#define WEFT_SHMEM_OLD_SUM_TYPES(X, A) WEFT_SHMEM_OLD_REAL_TYPES(X, A) WEFT_SHMEM_COMPLEX(X, A)

/* These call X(A, bits). */
#define WEFT_SHMEM_SIZES(X, A) X(A, 8) X(A, 16) X(A, 32) X(A, 64) X(A, 128)
#define WEFT_SHMEM_OLD_SIZES(X, A) X(A, 32) X(A, 64)
/* clang-format on */
