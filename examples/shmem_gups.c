/* Random access, as in the HPC Challenge: every PE flips bits all over a table that is spread over all PEs.
 *
 *   weft-oshcc -O2 -o gups shmem_gups.c && mpirun -n 4 ./gups [LOG2_WORDS_PER_PE]
 *
 * It keeps to OpenSHMEM 1.4, so that other libraries can run it too. */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_s(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static uint64_t next_random(uint64_t x) {
  x ^= x << 13;
  x ^= x >> 7;
  return x ^ x << 17;
}

static void update(uint64_t* table, uint64_t words) {
  const uint64_t all_words = words * shmem_n_pes();
  uint64_t random = 0x9e3779b97f4a7c15 * (shmem_my_pe() + 1);
  for (uint64_t i = 0; i < 4 * words; ++i) {
    random = next_random(random);
    const uint64_t index = random % all_words;
    shmem_uint64_atomic_xor(&table[index % words], random, (int)(index / words));
  }
  shmem_barrier_all();
}

int main(int argc, char** argv) {
  shmem_init();
  const int me = shmem_my_pe(), bits = argc > 1 ? atoi(argv[1]) : 16;
  const uint64_t words = bits >= 0 && bits < 48 ? UINT64_C(1) << bits : 0;
  uint64_t* const table = shmem_calloc(words, sizeof *table);
  unsigned long* const totals = shmem_calloc(2, sizeof *totals);
  if (table == NULL) {
    fprintf(stderr, "there is no room for a table of 2^%d words\n", bits);
    shmem_global_exit(2);
  }

  const double start_s = now_s();
  update(table, words);
  const double rate = 4e-9 * (double)words * shmem_n_pes() / (now_s() - start_s);
  uint64_t checksum = 0;
  for (uint64_t i = 0; i < words; ++i) checksum += table[i] * (2 * (me * words + i) + 1);
  shmem_ulong_atomic_add(&totals[0], checksum, 0);
  shmem_barrier_all();

  /* The same updates again undo the first. */
  update(table, words);
  uint64_t wrong = 0;
  for (uint64_t i = 0; i < words; ++i) wrong += table[i] != 0;
  shmem_ulong_atomic_add(&totals[1], wrong, 0);
  shmem_barrier_all();

  if (me == 0) {
    printf("checksum %016lx, %lu words wrong\n", totals[0], totals[1]);
    fprintf(stderr, "%.4f billion updates a second\n", rate);
  }
  shmem_finalize();
  return wrong != 0;
}
