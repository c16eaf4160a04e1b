/* The specification's tables of types. The header's own cannot serve: a generic call expands them too. */
#pragma once

/* clang-format off */
#define OLD_AMO_TYPES(X, A) X(A, int, int) X(A, long, long) X(A, longlong, long long)
#define OLD_INTEGER_TYPES(X, A) X(A, short, short) OLD_AMO_TYPES(X, A)
#define OLD_EXTENDED_TYPES(X, A) X(A, float, float) X(A, double, double) OLD_AMO_TYPES(X, A)
#define OLD_REAL_TYPES(X, A) X(A, short, short) X(A, longdouble, long double) OLD_EXTENDED_TYPES(X, A)
#define OLD_SUM_TYPES(X, A) X(A, complexd, double _Complex) X(A, complexf, float _Complex) \
  OLD_REAL_TYPES(X, A)
#define BITWISE_TYPES(X, A) X(A, uint, unsigned) X(A, ulong, unsigned long) \
  X(A, ulonglong, unsigned long long) X(A, int32, int32_t) X(A, int64, int64_t) X(A, uint32, uint32_t) \
  X(A, uint64, uint64_t)
#define AMO_TYPES(X, A) X(A, size, size_t) X(A, ptrdiff, ptrdiff_t) OLD_AMO_TYPES(X, A) \
  BITWISE_TYPES(X, A)
#define EXTENDED_TYPES(X, A) X(A, float, float) X(A, double, double) AMO_TYPES(X, A)
#define WAIT_TYPES(X, A) X(A, short, short) X(A, ushort, unsigned short) AMO_TYPES(X, A)
#define MASK_TYPES(X, A) X(A, uchar, unsigned char) X(A, ushort, unsigned short) X(A, int8, int8_t) \
  X(A, int16, int16_t) X(A, uint8, uint8_t) X(A, uint16, uint16_t) X(A, size, size_t) BITWISE_TYPES(X, A)
#define RMA_TYPES(X, A) X(A, char, char) X(A, schar, signed char) X(A, ptrdiff, ptrdiff_t) \
  OLD_REAL_TYPES(X, A) MASK_TYPES(X, A)
#define SUM_TYPES(X, A) X(A, complexd, double _Complex) X(A, complexf, float _Complex) RMA_TYPES(X, A)
/* clang-format on */
