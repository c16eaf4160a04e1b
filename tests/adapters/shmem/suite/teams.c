#include "suite.h"

/* Each member tells the next, by its number in the team, which PE it is. */
static void reaches_its_members(shmem_team_t team) {
  shmem_ctx_t own;
  shmem_team_t found;
  const int self = shmem_team_my_pe(team), size = shmem_team_n_pes(team);
  CHECK(shmem_team_create_ctx(team, SHMEM_CTX_SERIALIZED, &own) == 0);
  CHECK(shmem_ctx_get_team(own, &found) == 0 && found == team);
  CHECK(shmem_team_translate_pe(team, self, SHMEM_TEAM_WORLD) == me);
  shmem_ctx_int_p(own, area, me + 1, (self + 1) % size);
  shmem_ctx_destroy(own);
  CHECK(shmem_team_sync(team) == 0);
  CHECK(*(int*)area == shmem_team_translate_pe(team, (self + size - 1) % size, SHMEM_TEAM_WORLD) + 1);
  CHECK(shmem_sync(team) == 0);
}

static void strided(void) {
  shmem_team_t even, inner;
  shmem_team_config_t config = {.num_contexts = 3};
  fresh_area();
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, (pes + 1) / 2, &config, SHMEM_TEAM_NUM_CONTEXTS,
                                 &even) == 0);
  config.num_contexts = 0;
  if (me % 2 != 0) {
    CHECK(even == SHMEM_TEAM_INVALID && shmem_team_my_pe(even) == -1 && shmem_team_n_pes(even) == -1);
    CHECK(shmem_team_get_config(even, 0, &config) != 0 && shmem_team_sync(even) != 0);
    CHECK(shmem_team_split_strided(even, 0, 1, 1, NULL, 0, &inner) != 0 && inner == SHMEM_TEAM_INVALID);
  } else {
    CHECK(shmem_team_my_pe(even) == me / 2 && shmem_team_n_pes(even) == (pes + 1) / 2);
    CHECK(shmem_team_get_config(even, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0 && config.num_contexts == 3);
    CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 1, even) == -1);
    reaches_its_members(even);
    const int last = (pes - 1) / 2;
    CHECK(shmem_team_split_strided(even, last, 0, 1, NULL, 0, &inner) == 0);
    CHECK(shmem_team_translate_pe(inner, 0, SHMEM_TEAM_WORLD) == (me == 2 * last ? me : -1));
    shmem_team_destroy(inner);
  }
  shmem_team_destroy(even);

  const int bad[][3] = {{-1, 1, 1}, {0, 1, 0}, {0, 1, pes + 1}, {pes, 1, 1}, {0, 0, 2}, {0, INT32_MAX, 3}};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, bad[i][0], bad[i][1], bad[i][2], NULL, 0, &inner) != 0);
    CHECK(inner == SHMEM_TEAM_INVALID);
  }
}

static void grid(int range) {
  shmem_team_t row, column;
  CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, range, NULL, 0, &row, NULL, 0, &column) == 0);
  int in_row = 0, in_column = 0;
  for (int pe = 0; pe < pes; ++pe) in_row += pe / range == me / range, in_column += pe % range == me % range;
  CHECK(shmem_team_my_pe(row) == me % range && shmem_team_n_pes(row) == in_row);
  CHECK(shmem_team_my_pe(column) == me / range && shmem_team_n_pes(column) == in_column);
  fresh_area();
  reaches_its_members(row);
  fresh_area();
  reaches_its_members(column);
  shmem_team_destroy(row);
  shmem_team_destroy(column);
}

/* The last PE alone runs out, and all are told. */
static void too_many(void) {
  shmem_team_t teams[128];
  int count = 0;
  while (shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, 1, 1, NULL, 0, &teams[count]) == 0)
    CHECK(++count < 128);
  CHECK(count == 125 && teams[count] == SHMEM_TEAM_INVALID);
  while (count > 0) shmem_team_destroy(teams[--count]);
}

static void contexts(void) {
  shmem_ctx_t own;
  shmem_team_t team;
  CHECK(shmem_ctx_get_team(SHMEM_CTX_DEFAULT, &team) == 0 && team == SHMEM_TEAM_WORLD);
  CHECK(shmem_ctx_get_team(SHMEM_CTX_INVALID, &team) != 0 && team == SHMEM_TEAM_INVALID);
  CHECK(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &own) != 0 && own == SHMEM_CTX_INVALID);
  shmem_ctx_quiet(own), shmem_ctx_fence(own), shmem_ctx_destroy(own);
  CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE, &own) == 0);
  CHECK(shmem_ctx_get_team(own, &team) == 0 && team == SHMEM_TEAM_WORLD);
  shmem_ctx_destroy(own);

  /* A team takes its contexts with it, and completes them. */
  int* const word = fresh_area();
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &team) == 0);
  CHECK(shmem_team_create_ctx(team, 0, &own) == 0);
  shmem_ctx_int_p(own, word, 9, right);
  shmem_team_destroy(team);
  shmem_sync_all();
  CHECK(*word == 9);
}

void test_teams(void) {
  strided();
  for (int range = 2; range <= 6; range += 4) grid(range);
  too_many();
  contexts();
  fresh_area();
  reaches_its_members(SHMEM_TEAM_SHARED);
}
