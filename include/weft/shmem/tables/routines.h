/* Every routine of OpenSHMEM. WEFT_SHMEM_ROUTINES calls X(result, name, parameter...) for each.
 * To read plain declarations, run `weft-oshcc -E` on a file that includes <shmem.h>. */
#pragma once

#include "types.h"

/* clang-format off */
/* shmem_NAME, and shmem_ctx_NAME, which takes a context first. */
#define WEFT_SHMEM_PAIR(X, RESULT, NAME, ...) \
  X(RESULT, shmem_##NAME, __VA_ARGS__) X(RESULT, shmem_ctx_##NAME, shmem_ctx_t ctx, __VA_ARGS__)

#define WEFT_SHMEM_UNTYPED(X) \
  X(void, shmem_init, void) \
  X(int, shmem_init_thread, int requested, int* provided) \
  X(void, shmem_query_thread, int* provided) \
  X(void, shmem_finalize, void) \
  X(WEFT_SHMEM_NORETURN void, shmem_global_exit, int status) \
  X(int, shmem_my_pe, void) \
  X(int, shmem_n_pes, void) \
  X(int, shmem_pe_accessible, int pe) \
  X(int, shmem_addr_accessible, const void* addr, int pe) \
  X(void*, shmem_ptr, const void* dest, int pe) \
  X(void, shmem_info_get_version, int* major, int* minor) \
  X(void, shmem_info_get_name, char* name) \
  X(void, shmem_pcontrol, int level, ...) \
  \
  X(void*, shmem_malloc, size_t size) \
  X(void*, shmem_malloc_with_hints, size_t size, long hints) \
  X(void*, shmem_calloc, size_t count, size_t size) \
  X(void*, shmem_align, size_t alignment, size_t size) \
  X(void*, shmem_realloc, void* ptr, size_t size) \
  X(void, shmem_free, void* ptr) \
  \
  X(int, shmem_team_my_pe, shmem_team_t team) \
  X(int, shmem_team_n_pes, shmem_team_t team) \
  X(int, shmem_team_get_config, shmem_team_t team, long config_mask, shmem_team_config_t* config) \
  X(int, shmem_team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team) \
  X(int, shmem_team_split_strided, shmem_team_t parent_team, int start, int stride, int size, \
    const shmem_team_config_t* config, long config_mask, shmem_team_t* new_team) \
  X(int, shmem_team_split_2d, shmem_team_t parent_team, int xrange, \
    const shmem_team_config_t* xaxis_config, long xaxis_mask, shmem_team_t* xaxis_team, \
    const shmem_team_config_t* yaxis_config, long yaxis_mask, shmem_team_t* yaxis_team) \
  X(void, shmem_team_destroy, shmem_team_t team) \
  \
  X(int, shmem_ctx_create, long options, shmem_ctx_t* ctx) \
  X(int, shmem_team_create_ctx, shmem_team_t team, long options, shmem_ctx_t* ctx) \
  X(void, shmem_ctx_destroy, shmem_ctx_t ctx) \
  X(int, shmem_ctx_get_team, shmem_ctx_t ctx, shmem_team_t* team) \
  \
  X(void, shmem_fence, void) \
  X(void, shmem_ctx_fence, shmem_ctx_t ctx) \
  X(void, shmem_quiet, void) \
  X(void, shmem_ctx_quiet, shmem_ctx_t ctx) \
  X(void, shmem_barrier_all, void) \
  X(void, shmem_sync_all, void) \
  X(int, shmem_team_sync, shmem_team_t team) \
  X(uint64_t, shmem_signal_fetch, const uint64_t* sig_addr) \
  X(uint64_t, shmem_signal_wait_until, uint64_t* sig_addr, int cmp, uint64_t cmp_value) \
  X(void, shmem_set_lock, long* lock) \
  X(int, shmem_test_lock, long* lock) \
  X(void, shmem_clear_lock, long* lock)

/* Transfers. PUT and GET are the whole names, as long_put, put64 or putmem. */
#define WEFT_SHMEM_CONTIGUOUS(X, PUT, GET, T) \
  WEFT_SHMEM_PAIR(X, void, PUT, T* dest, const T* source, size_t nelems, int pe) \
  WEFT_SHMEM_PAIR(X, void, GET, T* dest, const T* source, size_t nelems, int pe) \
  WEFT_SHMEM_PAIR(X, void, PUT##_nbi, T* dest, const T* source, size_t nelems, int pe) \
  WEFT_SHMEM_PAIR(X, void, GET##_nbi, T* dest, const T* source, size_t nelems, int pe) \
  WEFT_SHMEM_PAIR(X, void, PUT##_signal, T* dest, const T* source, size_t nelems, \
                  uint64_t* sig_addr, uint64_t signal, int sig_op, int pe) \
  WEFT_SHMEM_PAIR(X, void, PUT##_signal_nbi, T* dest, const T* source, size_t nelems, \
                  uint64_t* sig_addr, uint64_t signal, int sig_op, int pe)
#define WEFT_SHMEM_STRIDED(X, NAME, T) \
  WEFT_SHMEM_PAIR(X, void, NAME, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe)
#define WEFT_SHMEM_BLOCKED(X, NAME, T) \
  WEFT_SHMEM_PAIR(X, void, NAME, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, \
                  size_t bsize, size_t nblocks, int pe)
#define WEFT_SHMEM_TYPED_RMA(X, N, T) \
  WEFT_SHMEM_PAIR(X, void, N##_p, T* dest, T value, int pe) \
  WEFT_SHMEM_PAIR(X, T, N##_g, const T* source, int pe) \
  WEFT_SHMEM_CONTIGUOUS(X, N##_put, N##_get, T) \
  WEFT_SHMEM_STRIDED(X, N##_iput, T) WEFT_SHMEM_STRIDED(X, N##_iget, T) \
  WEFT_SHMEM_BLOCKED(X, N##_ibput, T) WEFT_SHMEM_BLOCKED(X, N##_ibget, T)
#define WEFT_SHMEM_SIZED_RMA(X, BITS) \
  WEFT_SHMEM_CONTIGUOUS(X, put##BITS, get##BITS, void) \
  WEFT_SHMEM_STRIDED(X, iput##BITS, void) WEFT_SHMEM_STRIDED(X, iget##BITS, void) \
  WEFT_SHMEM_BLOCKED(X, ibput##BITS, void) WEFT_SHMEM_BLOCKED(X, ibget##BITS, void)

/* Atomics. */
#define WEFT_SHMEM_FETCHING(X, NAME, T, ...) \
  WEFT_SHMEM_PAIR(X, T, NAME, __VA_ARGS__, int pe) \
  WEFT_SHMEM_PAIR(X, void, NAME##_nbi, T* fetch, __VA_ARGS__, int pe)
#define WEFT_SHMEM_UPDATE(X, N, OP, T) \
  WEFT_SHMEM_PAIR(X, void, N##OP, T* dest, T value, int pe) \
  WEFT_SHMEM_FETCHING(X, N##_fetch##OP, T, T* dest, T value)
#define WEFT_SHMEM_EXTENDED_AMO(X, N, T) \
  WEFT_SHMEM_PAIR(X, void, N##_atomic_set, T* dest, T value, int pe) \
  WEFT_SHMEM_FETCHING(X, N##_atomic_fetch, T, const T* source) \
  WEFT_SHMEM_FETCHING(X, N##_atomic_swap, T, T* dest, T value)
#define WEFT_SHMEM_STANDARD_AMO(X, N, T) \
  WEFT_SHMEM_PAIR(X, void, N##_atomic_inc, T* dest, int pe) \
  WEFT_SHMEM_FETCHING(X, N##_atomic_fetch_inc, T, T* dest) \
  WEFT_SHMEM_FETCHING(X, N##_atomic_compare_swap, T, T* dest, T cond, T value) \
  WEFT_SHMEM_UPDATE(X, N##_atomic, _add, T)
#define WEFT_SHMEM_BITWISE_AMO(X, N, T) \
  WEFT_SHMEM_UPDATE(X, N##_atomic, _and, T) WEFT_SHMEM_UPDATE(X, N##_atomic, _or, T) WEFT_SHMEM_UPDATE(X, N##_atomic, _xor, T)

/* Waits and tests. */
#define WEFT_SHMEM_WAIT_ONE(X, N, T) \
  X(void, shmem_##N##_wait_until, T* ivar, int cmp, T cmp_value) \
  X(int, shmem_##N##_test, T* ivar, int cmp, T cmp_value)
#define WEFT_SHMEM_WAIT_SET(X, RESULT, NAME, T, ...) \
  X(RESULT, shmem_##NAME, T* ivars, __VA_ARGS__, const int* status, int cmp, T cmp_value) \
  X(RESULT, shmem_##NAME##_vector, T* ivars, __VA_ARGS__, const int* status, int cmp, T* cmp_values)
#define WEFT_SHMEM_WAIT_MANY(X, N, T) \
  WEFT_SHMEM_WAIT_SET(X, void, N##_wait_until_all, T, size_t nelems) \
  WEFT_SHMEM_WAIT_SET(X, size_t, N##_wait_until_any, T, size_t nelems) \
  WEFT_SHMEM_WAIT_SET(X, size_t, N##_wait_until_some, T, size_t nelems, size_t* indices) \
  WEFT_SHMEM_WAIT_SET(X, int, N##_test_all, T, size_t nelems) \
  WEFT_SHMEM_WAIT_SET(X, size_t, N##_test_any, T, size_t nelems) \
  WEFT_SHMEM_WAIT_SET(X, size_t, N##_test_some, T, size_t nelems, size_t* indices)

/* Collectives. The names start with HEAD and end with TAIL. */
#define WEFT_SHMEM_MOVES(X, HEAD, TAIL, T) \
  X(int, HEAD##_broadcast##TAIL, shmem_team_t team, T* dest, const T* source, size_t nelems, int PE_root) \
  X(int, HEAD##_collect##TAIL, shmem_team_t team, T* dest, const T* source, size_t nelems) \
  X(int, HEAD##_fcollect##TAIL, shmem_team_t team, T* dest, const T* source, size_t nelems) \
  X(int, HEAD##_alltoall##TAIL, shmem_team_t team, T* dest, const T* source, size_t nelems) \
  X(int, HEAD##_alltoalls##TAIL, shmem_team_t team, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, \
    size_t nelems)
#define WEFT_SHMEM_TYPED_MOVES(X, N, T) WEFT_SHMEM_MOVES(X, shmem_##N, , T)
#define WEFT_SHMEM_REDUCE(X, NAME, T) \
  X(int, shmem_##NAME##_reduce, shmem_team_t team, T* dest, const T* source, size_t nreduce)
#define WEFT_SHMEM_MASK_REDUCE(X, N, T) \
  WEFT_SHMEM_REDUCE(X, N##_and, T) WEFT_SHMEM_REDUCE(X, N##_or, T) WEFT_SHMEM_REDUCE(X, N##_xor, T)
#define WEFT_SHMEM_ORDER_REDUCE(X, N, T) WEFT_SHMEM_REDUCE(X, N##_max, T) WEFT_SHMEM_REDUCE(X, N##_min, T)
#define WEFT_SHMEM_SUM_REDUCE(X, N, T) WEFT_SHMEM_REDUCE(X, N##_sum, T) WEFT_SHMEM_REDUCE(X, N##_prod, T)

/* What OpenSHMEM 1.5 deprecates and still lists. */
#define WEFT_SHMEM_ACTIVE_SET int PE_start, int logPE_stride, int PE_size
#define WEFT_SHMEM_OLD_UNTYPED(X) \
  X(void, start_pes, int npes) \
  X(int, _my_pe, void) \
  X(int, _num_pes, void) \
  X(void*, shmalloc, size_t size) \
  X(void*, shmemalign, size_t alignment, size_t size) \
  X(void*, shrealloc, void* ptr, size_t size) \
  X(void, shfree, void* ptr) \
  X(void, shmem_wait, long* ivar, long cmp_value) \
  X(void, shmem_wait_until, long* ivar, int cmp, long cmp_value) \
  X(void, shmem_barrier, WEFT_SHMEM_ACTIVE_SET, long* pSync) \
  X(void, shmem_sync, WEFT_SHMEM_ACTIVE_SET, long* pSync)
#define WEFT_SHMEM_OLD_WAIT(X, N, T) X(void, shmem_##N##_wait, T* ivar, T cmp_value)
#define WEFT_SHMEM_OLD_EXTENDED_AMO(X, N, T) \
  X(T, shmem_##N##_fetch, const T* source, int pe) \
  X(void, shmem_##N##_set, T* dest, T value, int pe) \
  X(T, shmem_##N##_swap, T* dest, T value, int pe)
#define WEFT_SHMEM_OLD_AMO(X, N, T) \
  X(T, shmem_##N##_cswap, T* dest, T cond, T value, int pe) \
  X(T, shmem_##N##_finc, T* dest, int pe) \
  X(void, shmem_##N##_inc, T* dest, int pe) \
  X(T, shmem_##N##_fadd, T* dest, T value, int pe) \
  X(void, shmem_##N##_add, T* dest, T value, int pe)
#define WEFT_SHMEM_OLD_MOVE(X, NAME, ...) \
  X(void, NAME, void* dest, const void* source, __VA_ARGS__, WEFT_SHMEM_ACTIVE_SET, long* pSync)
#define WEFT_SHMEM_OLD_MOVES(X, BITS) \
  WEFT_SHMEM_OLD_MOVE(X, shmem_broadcast##BITS, size_t nelems, int PE_root) \
  WEFT_SHMEM_OLD_MOVE(X, shmem_collect##BITS, size_t nelems) \
  WEFT_SHMEM_OLD_MOVE(X, shmem_fcollect##BITS, size_t nelems) \
  WEFT_SHMEM_OLD_MOVE(X, shmem_alltoall##BITS, size_t nelems) \
  WEFT_SHMEM_OLD_MOVE(X, shmem_alltoalls##BITS, ptrdiff_t dst, ptrdiff_t sst, size_t nelems)
#define WEFT_SHMEM_TO_ALL(X, NAME, T) \
  X(void, shmem_##NAME##_to_all, T* dest, const T* source, int nreduce, WEFT_SHMEM_ACTIVE_SET, T* pWrk, long* pSync)
#define WEFT_SHMEM_MASK_TO_ALL(X, N, T) \
  WEFT_SHMEM_TO_ALL(X, N##_and, T) WEFT_SHMEM_TO_ALL(X, N##_or, T) WEFT_SHMEM_TO_ALL(X, N##_xor, T)
#define WEFT_SHMEM_ORDER_TO_ALL(X, N, T) WEFT_SHMEM_TO_ALL(X, N##_max, T) WEFT_SHMEM_TO_ALL(X, N##_min, T)
#define WEFT_SHMEM_SUM_TO_ALL(X, N, T) WEFT_SHMEM_TO_ALL(X, N##_sum, T) WEFT_SHMEM_TO_ALL(X, N##_prod, T)

#define WEFT_SHMEM_ROUTINES(X) \
  WEFT_SHMEM_UNTYPED(X) \
  WEFT_SHMEM_RMA_TYPES(WEFT_SHMEM_TYPED_RMA, X) \
  WEFT_SHMEM_SIZES(WEFT_SHMEM_SIZED_RMA, X) \
  WEFT_SHMEM_CONTIGUOUS(X, putmem, getmem, void) \
  WEFT_SHMEM_EXTENDED_TYPES(WEFT_SHMEM_EXTENDED_AMO, X) \
  WEFT_SHMEM_AMO_TYPES(WEFT_SHMEM_STANDARD_AMO, X) \
  WEFT_SHMEM_BITWISE_TYPES(WEFT_SHMEM_BITWISE_AMO, X) \
  WEFT_SHMEM_WAIT_TYPES(WEFT_SHMEM_WAIT_ONE, X) \
  WEFT_SHMEM_AMO_TYPES(WEFT_SHMEM_WAIT_MANY, X) \
  WEFT_SHMEM_RMA_TYPES(WEFT_SHMEM_TYPED_MOVES, X) \
  WEFT_SHMEM_MOVES(X, shmem, mem, void) \
  WEFT_SHMEM_MASK_TYPES(WEFT_SHMEM_MASK_REDUCE, X) \
  WEFT_SHMEM_RMA_TYPES(WEFT_SHMEM_ORDER_REDUCE, X) \
  WEFT_SHMEM_SUM_TYPES(WEFT_SHMEM_SUM_REDUCE, X) \
  WEFT_SHMEM_OLD_UNTYPED(X) \
  WEFT_SHMEM_OLD_INTEGER_TYPES(WEFT_SHMEM_OLD_WAIT, X) \
  WEFT_SHMEM_OLD_EXTENDED_TYPES(WEFT_SHMEM_OLD_EXTENDED_AMO, X) \
  WEFT_SHMEM_OLD_AMO_TYPES(WEFT_SHMEM_OLD_AMO, X) \
  WEFT_SHMEM_OLD_SIZES(WEFT_SHMEM_OLD_MOVES, X) \
  WEFT_SHMEM_OLD_INTEGER_TYPES(WEFT_SHMEM_MASK_TO_ALL, X) \
  WEFT_SHMEM_OLD_REAL_TYPES(WEFT_SHMEM_ORDER_TO_ALL, X) \
  WEFT_SHMEM_OLD_SUM_TYPES(WEFT_SHMEM_SUM_TO_ALL, X)

/* weft's own, which <shmemx.h> describes. */
#define WEFT_SHMEM_EXTENSIONS(X) \
  X(int, shmemx_heap_create, size_t size, const char* place, shmemx_heap_t* heap) \
  X(void, shmemx_heap_destroy, shmemx_heap_t heap) \
  X(void*, shmemx_heap_malloc, shmemx_heap_t heap, size_t size) \
  X(void*, shmemx_heap_align, shmemx_heap_t heap, size_t alignment, size_t size)
/* clang-format on */
