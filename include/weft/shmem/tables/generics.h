/* The type-generic forms of C11. */
#pragma once

#include "types.h"

/* Never defined. A call that names it has a pointer to a type for which OpenSHMEM lacks the routine. */
void weft_shmem_no_routine_for_this_type(void);

/* clang-format off */
#define WEFT_SHMEM_FIRST(first, ...) (first)
#define WEFT_SHMEM_SECOND(first, second, ...) (second)
#define WEFT_SHMEM_CASE(OP, N, T) T*: shmem_##N##OP, const T*: shmem_##N##OP,
#define WEFT_SHMEM_CTX_CASE(OP, N, T) T*: shmem_ctx_##N##OP, const T*: shmem_ctx_##N##OP,
#define WEFT_SHMEM_CHOOSE(CASE, TYPES, OP, pointer) \
  _Generic(pointer, WEFT_SHMEM_##TYPES(CASE, OP) default: weft_shmem_no_routine_for_this_type)

/* By the first argument, by the one after a team, and by the one after a context if there is any. */
#define WEFT_SHMEM_PLAIN(TYPES, OP, ...) \
  WEFT_SHMEM_CHOOSE(WEFT_SHMEM_CASE, TYPES, OP, WEFT_SHMEM_FIRST(__VA_ARGS__, 0))(__VA_ARGS__)
#define WEFT_SHMEM_TEAM(TYPES, OP, ...) \
  WEFT_SHMEM_CHOOSE(WEFT_SHMEM_CASE, TYPES, OP, WEFT_SHMEM_SECOND(__VA_ARGS__, 0))(__VA_ARGS__)
#define WEFT_SHMEM_CTX(TYPES, OP, ...) \
  _Generic(WEFT_SHMEM_FIRST(__VA_ARGS__, 0), \
    shmem_ctx_t: WEFT_SHMEM_CHOOSE(WEFT_SHMEM_CTX_CASE, TYPES, OP, WEFT_SHMEM_SECOND(__VA_ARGS__, 0)), \
    default: WEFT_SHMEM_CHOOSE(WEFT_SHMEM_CASE, TYPES, OP, WEFT_SHMEM_FIRST(__VA_ARGS__, 0)))(__VA_ARGS__)

#define shmem_p(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _p, __VA_ARGS__)
#define shmem_g(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _g, __VA_ARGS__)
#define shmem_put(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _put, __VA_ARGS__)
#define shmem_get(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _get, __VA_ARGS__)
#define shmem_put_nbi(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _get_nbi, __VA_ARGS__)
#define shmem_put_signal(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _put_signal_nbi, __VA_ARGS__)
#define shmem_iput(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _iput, __VA_ARGS__)
#define shmem_iget(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _iget, __VA_ARGS__)
#define shmem_ibput(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _ibput, __VA_ARGS__)
#define shmem_ibget(...) WEFT_SHMEM_CTX(RMA_DISTINCT, _ibget, __VA_ARGS__)

#define shmem_atomic_set(...) WEFT_SHMEM_CTX(EXTENDED_DISTINCT, _atomic_set, __VA_ARGS__)
#define shmem_atomic_fetch(...) WEFT_SHMEM_CTX(EXTENDED_DISTINCT, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) WEFT_SHMEM_CTX(EXTENDED_DISTINCT, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_swap(...) WEFT_SHMEM_CTX(EXTENDED_DISTINCT, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) WEFT_SHMEM_CTX(EXTENDED_DISTINCT, _atomic_swap_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) WEFT_SHMEM_CTX(AMO_DISTINCT, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_and(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) WEFT_SHMEM_CTX(BITWISE_DISTINCT, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_wait_until(...) WEFT_SHMEM_PLAIN(WAIT_DISTINCT, _wait_until, __VA_ARGS__)
#define shmem_test(...) WEFT_SHMEM_PLAIN(WAIT_DISTINCT, _test, __VA_ARGS__)
#define shmem_wait_until_all(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test_all(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _test_all, __VA_ARGS__)
#define shmem_test_all_vector(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _test_all_vector, __VA_ARGS__)
#define shmem_test_any(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _test_any, __VA_ARGS__)
#define shmem_test_any_vector(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _test_any_vector, __VA_ARGS__)
#define shmem_test_some(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _test_some, __VA_ARGS__)
#define shmem_test_some_vector(...) WEFT_SHMEM_PLAIN(AMO_DISTINCT, _test_some_vector, __VA_ARGS__)

#define shmem_sync(...) \
  _Generic(WEFT_SHMEM_FIRST(__VA_ARGS__, 0), shmem_team_t: shmem_team_sync, default: shmem_sync)(__VA_ARGS__)
#define shmem_broadcast(...) WEFT_SHMEM_TEAM(RMA_DISTINCT, _broadcast, __VA_ARGS__)
#define shmem_collect(...) WEFT_SHMEM_TEAM(RMA_DISTINCT, _collect, __VA_ARGS__)
#define shmem_fcollect(...) WEFT_SHMEM_TEAM(RMA_DISTINCT, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) WEFT_SHMEM_TEAM(RMA_DISTINCT, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) WEFT_SHMEM_TEAM(RMA_DISTINCT, _alltoalls, __VA_ARGS__)
#define shmem_max_reduce(...) WEFT_SHMEM_TEAM(RMA_DISTINCT, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) WEFT_SHMEM_TEAM(RMA_DISTINCT, _min_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) WEFT_SHMEM_TEAM(SUM_DISTINCT, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) WEFT_SHMEM_TEAM(SUM_DISTINCT, _prod_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) WEFT_SHMEM_TEAM(MASK_DISTINCT, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) WEFT_SHMEM_TEAM(MASK_DISTINCT, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) WEFT_SHMEM_TEAM(MASK_DISTINCT, _xor_reduce, __VA_ARGS__)

/* Deprecated. */
#define shmem_fetch(...) WEFT_SHMEM_PLAIN(OLD_EXTENDED_TYPES, _fetch, __VA_ARGS__)
#define shmem_set(...) WEFT_SHMEM_PLAIN(OLD_EXTENDED_TYPES, _set, __VA_ARGS__)
#define shmem_swap(...) WEFT_SHMEM_PLAIN(OLD_EXTENDED_TYPES, _swap, __VA_ARGS__)
#define shmem_cswap(...) WEFT_SHMEM_PLAIN(OLD_AMO_TYPES, _cswap, __VA_ARGS__)
#define shmem_finc(...) WEFT_SHMEM_PLAIN(OLD_AMO_TYPES, _finc, __VA_ARGS__)
#define shmem_inc(...) WEFT_SHMEM_PLAIN(OLD_AMO_TYPES, _inc, __VA_ARGS__)
#define shmem_fadd(...) WEFT_SHMEM_PLAIN(OLD_AMO_TYPES, _fadd, __VA_ARGS__)
#define shmem_add(...) WEFT_SHMEM_PLAIN(OLD_AMO_TYPES, _add, __VA_ARGS__)
/* clang-format on */
