// Puts and gets, and their order.
#include "adapters/shmem/routines/routine.hpp"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define PLAIN(NAME, MOVE, T, BYTES, UNTIL) \
  WEFT_ROUTINE_PAIR(void, NAME, (T* dest, const T* source, size_t nelems), \
                    MOVE(peer, dest, source, bytes_of(nelems, BYTES), Until::UNTIL))
#define SIGNALLED(NAME, T, BYTES, UNTIL) \
  WEFT_ROUTINE_PAIR(void, NAME, (T* dest, const T* source, size_t nelems, uint64_t* sig_addr, uint64_t signal, int sig_op), \
                    put_with_signal(peer, dest, source, bytes_of(nelems, BYTES), sig_addr, signal, sig_op, Until::UNTIL))
#define CONTIGUOUS(PUT, GET, T, BYTES) \
  PLAIN(PUT, put, T, BYTES, buffer_free) PLAIN(PUT##_nbi, put, T, BYTES, started) \
  PLAIN(GET, get, T, BYTES, done) PLAIN(GET##_nbi, get, T, BYTES, started) \
  SIGNALLED(PUT##_signal, T, BYTES, buffer_free) SIGNALLED(PUT##_signal_nbi, T, BYTES, started)
#define STRIDED(NAME, BLOCK_NAME, MOVE, T, BYTES) \
  WEFT_ROUTINE_PAIR(void, NAME, (T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems), \
                    MOVE(peer, dest, source, {dst, sst, 1, nelems, BYTES})) \
  WEFT_ROUTINE_PAIR(void, BLOCK_NAME, (T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks), \
                    MOVE(peer, dest, source, {dst, sst, bsize, nblocks, BYTES}))

#define TYPED(_, N, T) \
  WEFT_ROUTINE_PAIR(void, N##_p, (T* dest, T value), put_value(peer, dest, value)) \
  WEFT_ROUTINE_PAIR(T, N##_g, (const T* source), get_value(peer, source)) \
  CONTIGUOUS(N##_put, N##_get, T, sizeof(T)) \
  STRIDED(N##_iput, N##_ibput, put_rows, T, sizeof(T)) STRIDED(N##_iget, N##_ibget, get_rows, T, sizeof(T))
#define SIZED(_, BITS) \
  CONTIGUOUS(put##BITS, get##BITS, void, BITS / 8) \
  STRIDED(iput##BITS, ibput##BITS, put_rows, void, BITS / 8) STRIDED(iget##BITS, ibget##BITS, get_rows, void, BITS / 8)
// NOLINTEND(bugprone-macro-parentheses)

WEFT_SHMEM_RMA_TYPES(TYPED, )
WEFT_SHMEM_SIZES(SIZED, )
CONTIGUOUS(putmem, getmem, void, 1)

WEFT_ROUTINE(void, shmem_fence, (), fence(job().teams().default_context()))
WEFT_ROUTINE(void, shmem_quiet, (), quiet(job().teams().default_context()))
WEFT_ROUTINE(void, shmem_ctx_fence, (shmem_ctx_t ctx), ctx != SHMEM_CTX_INVALID ? fence(context_of(ctx)) : void())
WEFT_ROUTINE(void, shmem_ctx_quiet, (shmem_ctx_t ctx), ctx != SHMEM_CTX_INVALID ? quiet(context_of(ctx)) : void())
// clang-format on
