// Atomics and locks.
#include "adapters/shmem/lock.hpp"
#include "adapters/shmem/routines/routine.hpp"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define FETCHING(NAME, OP, T, PARAMETERS, ...) \
  WEFT_ROUTINE_PAIR(T, NAME, PARAMETERS, weft::shmem::fetch<WEFT_ATOMIC_##OP, T>(peer, __VA_ARGS__)) \
  WEFT_ROUTINE_PAIR(void, NAME##_nbi, (T* fetch, WEFT_UNWRAP PARAMETERS), fetch_later<WEFT_ATOMIC_##OP, T>(peer, fetch, __VA_ARGS__))
#define UPDATE(N, NAME, OP, T) \
  WEFT_ROUTINE_PAIR(void, N##_atomic##NAME, (T* dest, T value), update<WEFT_ATOMIC_##OP>(peer, dest, value)) \
  FETCHING(N##_atomic_fetch##NAME, OP, T, (T* dest, T value), dest, value)

#define EXTENDED(_, N, T) \
  WEFT_ROUTINE_PAIR(void, N##_atomic_set, (T* dest, T value), update<WEFT_ATOMIC_EXCHANGE>(peer, dest, value)) \
  FETCHING(N##_atomic_fetch, LOAD, T, (const T* source), source) \
  FETCHING(N##_atomic_swap, EXCHANGE, T, (T* dest, T value), dest, value)
#define STANDARD(_, N, T) \
  WEFT_ROUTINE_PAIR(void, N##_atomic_inc, (T* dest), update<WEFT_ATOMIC_ADD, T>(peer, dest, 1)) \
  FETCHING(N##_atomic_fetch_inc, ADD, T, (T* dest), dest, 1) \
  FETCHING(N##_atomic_compare_swap, COMPARE_SWAP, T, (T* dest, T cond, T value), dest, value, cond) \
  UPDATE(N, _add, ADD, T)
#define BITWISE(_, N, T) UPDATE(N, _and, AND, T) UPDATE(N, _or, OR, T) UPDATE(N, _xor, XOR, T)

#define OLD(RESULT, NAME, PARAMETERS, CALL, OP, T, ...) \
  WEFT_ROUTINE(RESULT, shmem_##NAME, (WEFT_UNWRAP PARAMETERS, int pe), CALL<WEFT_ATOMIC_##OP, T>(on(SHMEM_CTX_DEFAULT, pe), __VA_ARGS__))
#define OLD_EXTENDED(_, N, T) \
  OLD(T, N##_fetch, (const T* source), fetch, LOAD, T, source) \
  OLD(void, N##_set, (T* dest, T value), update, EXCHANGE, T, dest, value) \
  OLD(T, N##_swap, (T* dest, T value), fetch, EXCHANGE, T, dest, value)
#define OLD_STANDARD(_, N, T) \
  OLD(T, N##_cswap, (T* dest, T cond, T value), fetch, COMPARE_SWAP, T, dest, value, cond) \
  OLD(T, N##_finc, (T* dest), fetch, ADD, T, dest, 1) \
  OLD(void, N##_inc, (T* dest), update, ADD, T, dest, 1) \
  OLD(T, N##_fadd, (T* dest, T value), fetch, ADD, T, dest, value) \
  OLD(void, N##_add, (T* dest, T value), update, ADD, T, dest, value)
// NOLINTEND(bugprone-macro-parentheses)

WEFT_SHMEM_EXTENDED_TYPES(EXTENDED, )
WEFT_SHMEM_AMO_TYPES(STANDARD, )
WEFT_SHMEM_BITWISE_TYPES(BITWISE, )
WEFT_SHMEM_OLD_EXTENDED_TYPES(OLD_EXTENDED, )
WEFT_SHMEM_OLD_AMO_TYPES(OLD_STANDARD, )

WEFT_ROUTINE(void, shmem_set_lock, (long* lock), set_lock(lock))
WEFT_ROUTINE(int, shmem_test_lock, (long* lock), try_lock(lock) ? 0 : 1)
WEFT_ROUTINE(void, shmem_clear_lock, (long* lock), clear_lock(lock))
// clang-format on
