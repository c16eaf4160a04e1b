// Collectives, over a team and over an active set.
#include "adapters/shmem/routines/routine.hpp"

namespace weft::shmem {
namespace {

using program::Combine;

// Nonzero for SHMEM_TEAM_INVALID.
template <class... Parameters>
int in_team(shmem_team_t handle, void (Group::*collective)(Parameters...) const,
            std::type_identity_t<Parameters>... arguments) {
  Teams& teams = job().teams();
  Team* const team = teams.find(handle);
  if (team == nullptr) return -1;
  (teams.group_of(*team).*collective)(arguments...);
  return 0;
}

Group active_set(int start, int log_stride, int size, long* sync) {
  return Group::of_active_set(job().teams().default_context(), start, log_stride, size, sync);
}

// The barrier's own atomics complete the stores.
void complete_and_wait(const Group& group) {
  fence(job().teams().default_context());
  group.barrier();
}

std::size_t count_of(int nreduce) {
  if (nreduce < 0) base::fail(Errc::invalid_argument, "nreduce is {}", nreduce);
  return nreduce;
}

}  // namespace
}  // namespace weft::shmem

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define TEAM(NAME, T, PARAMETERS, COLLECTIVE, ...) \
  WEFT_ROUTINE(int, NAME, (shmem_team_t team, T* dest, const T* source, WEFT_UNWRAP PARAMETERS), \
               in_team(team, &Group::COLLECTIVE, dest, source, __VA_ARGS__))
#define MOVES(HEAD, TAIL, T, BYTES) \
  TEAM(HEAD##_broadcast##TAIL, T, (size_t nelems, int root), broadcast, bytes_of(nelems, BYTES), root, true) \
  TEAM(HEAD##_collect##TAIL, T, (size_t nelems), collect, bytes_of(nelems, BYTES), true) \
  TEAM(HEAD##_fcollect##TAIL, T, (size_t nelems), collect, bytes_of(nelems, BYTES), false) \
  TEAM(HEAD##_alltoall##TAIL, T, (size_t nelems), exchange, 1, 1, nelems, BYTES) \
  TEAM(HEAD##_alltoalls##TAIL, T, (ptrdiff_t dst, ptrdiff_t sst, size_t nelems), exchange, dst, sst, nelems, BYTES)
#define TYPED_MOVES(_, N, T) MOVES(shmem_##N, , T, sizeof(T))

#define SET_PARAMETERS int start, int log_stride, int size
#define SET active_set(start, log_stride, size, sync)
#define OLD(NAME, PARAMETERS, COLLECTIVE, ...) \
  WEFT_ROUTINE(void, NAME, (void* dest, const void* source, WEFT_UNWRAP PARAMETERS, SET_PARAMETERS, long* sync), \
               SET.COLLECTIVE(dest, source, __VA_ARGS__))
#define OLD_MOVES(_, BITS) \
  OLD(shmem_broadcast##BITS, (size_t nelems, int root), broadcast, bytes_of(nelems, BITS / 8), root, false) \
  OLD(shmem_collect##BITS, (size_t nelems), collect, bytes_of(nelems, BITS / 8), true) \
  OLD(shmem_fcollect##BITS, (size_t nelems), collect, bytes_of(nelems, BITS / 8), false) \
  OLD(shmem_alltoall##BITS, (size_t nelems), exchange, 1, 1, nelems, BITS / 8) \
  OLD(shmem_alltoalls##BITS, (ptrdiff_t dst, ptrdiff_t sst, size_t nelems), exchange, dst, sst, nelems, BITS / 8)

#define REDUCE(NAME, T, COMBINE) TEAM(shmem_##NAME##_reduce, T, (size_t nreduce), reduce, nreduce, reduction_of<T, Combine::COMBINE>)
#define TO_ALL(NAME, T, COMBINE) \
  WEFT_ROUTINE(void, shmem_##NAME##_to_all, (T* dest, const T* source, int nreduce, SET_PARAMETERS, T* /*work*/, long* sync), \
               SET.reduce(dest, source, count_of(nreduce), reduction_of<T, Combine::COMBINE>))
#define MASKS(FORM, N, T) FORM(N##_and, T, bit_and) FORM(N##_or, T, bit_or) FORM(N##_xor, T, bit_xor)
#define ORDERS(FORM, N, T) FORM(N##_max, T, max) FORM(N##_min, T, min)
#define SUMS(FORM, N, T) FORM(N##_sum, T, sum) FORM(N##_prod, T, product)
// NOLINTEND(bugprone-macro-parentheses)

WEFT_ROUTINE(void, shmem_barrier_all, (), complete_and_wait(job().teams().world()))
WEFT_ROUTINE(void, shmem_sync_all, (), job().teams().world().barrier())
WEFT_ROUTINE(int, shmem_team_sync, (shmem_team_t team), in_team(team, &Group::barrier))
WEFT_SHMEM_RMA_TYPES(TYPED_MOVES, )
MOVES(shmem, mem, void, 1)
WEFT_SHMEM_MASK_TYPES(MASKS, REDUCE)
WEFT_SHMEM_RMA_TYPES(ORDERS, REDUCE)
WEFT_SHMEM_SUM_TYPES(SUMS, REDUCE)

WEFT_ROUTINE(void, shmem_barrier, (SET_PARAMETERS, long* sync), complete_and_wait(SET))
WEFT_ROUTINE(void, shmem_sync, (SET_PARAMETERS, long* sync), SET.barrier())
WEFT_SHMEM_OLD_SIZES(OLD_MOVES, )
WEFT_SHMEM_OLD_INTEGER_TYPES(MASKS, TO_ALL)
WEFT_SHMEM_OLD_REAL_TYPES(ORDERS, TO_ALL)
WEFT_SHMEM_OLD_SUM_TYPES(SUMS, TO_ALL)
// clang-format on
