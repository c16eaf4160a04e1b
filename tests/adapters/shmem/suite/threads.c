/* Threads that share the default context and a lock, and have contexts and teams of their own. */
#include <pthread.h>

#include "suite.h"

enum { threads = 3, rounds = 20 };

struct shared {
  long counter, guarded, lock, sums[threads];
};

static shmem_team_t parents[threads];

static void* work(void* argument) {
  const shmem_team_t* const parent = argument;
  struct shared* const shared = area;
  long* const sum = &shared->sums[parent - parents];
  shmem_ctx_t own;
  CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own) == 0);
  for (int i = 0; i < rounds; ++i) {
    shmem_long_atomic_inc(&shared->counter, 0);
    shmem_ctx_long_atomic_fetch_inc(own, &shared->counter, 0);
    shmem_set_lock(&shared->lock);
    shmem_long_p(&shared->guarded, shmem_long_g(&shared->guarded, 0) + 1, 0);
    shmem_clear_lock(&shared->lock);

    shmem_team_t team;
    CHECK(shmem_team_split_strided(*parent, 0, 1, pes, NULL, 0, &team) == 0);
    *sum = i + (parent - parents);
    CHECK(shmem_long_sum_reduce(team, sum, sum, 1) == 0 && *sum == (i + (parent - parents)) * pes);
    shmem_team_destroy(team);
  }
  shmem_ctx_destroy(own);
  return NULL;
}

void test_threads(void) {
  const struct shared* const shared = fresh_area();
  pthread_t ids[threads];
  for (int i = 0; i < threads; ++i)
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &parents[i]) == 0);
  for (int i = 0; i < threads; ++i) CHECK(pthread_create(&ids[i], NULL, work, &parents[i]) == 0);
  for (int i = 0; i < threads; ++i) CHECK(pthread_join(ids[i], NULL) == 0);
  settle();
  CHECK(me != 0 ||
        (shared->counter == 2L * threads * rounds * pes && shared->guarded == 1L * threads * rounds * pes));
  for (int i = 0; i < threads; ++i) shmem_team_destroy(parents[i]);
}
