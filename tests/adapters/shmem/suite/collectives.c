/* Collectives over the world, and over a team that leaves out the first PE. */
#include "collectives.h"

static shmem_team_t team;
static int self, size;

/* clang-format off */
#define ROOT_GETS_IT 1
#define REDUCE _reduce
#define RUN(FORM, N, VERB, TAIL, ...) CHECK(FORM(N, VERB, TAIL, team, __VA_ARGS__) == 0)
#define EVERY(WITH) \
  RMA_TYPES(WITH, moves) MASK_TYPES(WITH, masks) RMA_TYPES(WITH, orders) SUM_TYPES(WITH, sums)
EVERY(DEFINE_2)
moves(SIZED, mem, char)

/* Every member has a share of several pieces, and the last one's is short. */
static void long_reduction_in_place(long* values, long count) {
  /* clang-format on */
  for (long i = 0; i < count; ++i) values[i] = i * (self + 1);
  CHECK(shmem_long_sum_reduce(team, values, values, count) == 0);
  for (long i = 0; i < count; ++i) CHECK(values[i] == i * size * (size + 1) / 2);
}

static void run_in(shmem_team_t given, long* values, long count) {
  team = given;
  self = shmem_team_my_pe(team);
  size = shmem_team_n_pes(team);
  if (team == SHMEM_TEAM_INVALID) {
    CHECK(shmem_long_broadcast(team, values, values, 1, 0) != 0 &&
          shmem_long_sum_reduce(team, values, values, 1) != 0);
    return;
  }
  EVERY(RUN_2)
  moves_SIZED_mem();
  long_reduction_in_place(values, count);
  static const long constant = 12;
  CHECK(shmem_long_broadcast(team, values, &constant, 1, 0) == 0 && *values == 12);
  CHECK(shmem_long_sum_reduce(team, NULL, NULL, 0) == 0 && shmem_broadcastmem(team, NULL, NULL, 0, 0) == 0);
}

void test_collectives(void) {
  enum { count = 30011 };
  long* const values = shmem_malloc(count * sizeof *values);
  shmem_team_t most = SHMEM_TEAM_INVALID;
  if (pes > 2) CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, pes - 1, NULL, 0, &most) == 0);
  run_in(SHMEM_TEAM_WORLD, values, count);
  run_in(most, values, count);
  shmem_team_destroy(most);
  shmem_free(values);
}
