/* PE 0 times its operations on PE 1, which waits in a barrier. It is built for weft and for Open MPI alike.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <shmem.h>
#include <string.h>

#include "figures.h"

enum { elements = 1024, stride = 8 };

static long static_words[elements * stride];
static long source[elements];

/* Each returns what it has read, or the last value that it has written. */
static long get(long* words, int batch) {
  long value = 0;
  for (int i = 0; i < batch; ++i) value = shmem_long_g(words, 1);
  return value;
}

static long put(long* words, int batch) {
  for (int i = 0; i < batch; ++i) shmem_long_p(words, source[0] + i, 1), shmem_quiet();
  return source[0] + batch - 1;
}

static long fetch_add(long* words, int batch) {
  long value = 0;
  for (int i = 0; i < batch; ++i) value = shmem_long_atomic_fetch_add(words, 3, 1);
  return value + 3;
}

static long put_strided(long* words, int batch) {
  for (int i = 0; i < batch; ++i) shmem_long_iput(words, source, stride, 1, elements, 1), shmem_quiet();
  return source[elements - 1];
}

static long put_contiguous(long* words, int batch) {
  for (int i = 0; i < batch; ++i) shmem_long_put(words, source, elements, 1), shmem_quiet();
  return source[elements - 1];
}

static long barrier(long* words, int batch) {
  for (int i = 0; i < batch; ++i) shmem_barrier_all();
  return *words;
}

struct work {
  const char* name;
  long (*run)(long* words, int batch);
  int batch;   /* runs in one sample */
  int checked; /* the word at PE 1 that must hold what `run` returns */
  int is_static;
};

/* Returns PE 0's mean time for a sample. */
static double take_samples(const struct work* work, long* words, long* report, double* samples, int count) {
  const int me = shmem_my_pe();
  for (int i = 0; i < elements; ++i) source[i] += i + 1;
  words[work->checked] = count;
  shmem_barrier_all();
  long result = 0;
  const double start = now_ns();
  double last = start;
  for (int sample = 0; sample < count && (me == 0 || work->run == barrier); ++sample) {
    result = work->run(words, work->batch);
    const double now = now_ns();
    samples[sample] = (now - last) / work->batch;
    last = now;
  }
  for (int pe = 0; me == 0 && pe < 2; ++pe)
    shmem_long_put(report, (long[]){result, (long)(last - start)}, 2, pe);
  shmem_barrier_all();
  if (me == 1 && words[work->checked] != report[0]) {
    fprintf(stderr, "%s: a word is %ld, not %ld\n", work->name, words[work->checked], report[0]);
    shmem_global_exit(1);
  }
  return (double)report[1] / count;
}

int main(int argc, char** argv) {
  static const struct work works[] = {{"g", get, 256, 0, 0},
                                      {"p", put, 256, 0, 0},
                                      {"static_p", put, 256, 0, 1},
                                      {"fetch_add", fetch_add, 256, 0, 0},
                                      {"iput", put_strided, 4, (elements - 1) * stride, 0},
                                      {"put", put_contiguous, 4, elements - 1, 0},
                                      {"barrier", barrier, 32, 0, 0}};
  static double samples[max_samples];
  /* Before the library starts, so that its threads share their PE's core. */
  const char* const rank = getenv("PMIX_RANK");
  cpu_set_t core;
  CPU_ZERO(&core);
  if (argc > 3 && rank != NULL) CPU_SET(atoi(argv[1 + atoi(rank)]), &core);
  if (sched_setaffinity(0, sizeof core, &core) != 0) return 2;

  shmem_init();
  long* const heap_words = shmem_align(4096, sizeof static_words);
  long* const report = shmem_malloc(2 * sizeof *report);
  for (int word = 4; word < argc; ++word) {
    for (const struct work* work = works; work != works + sizeof works / sizeof *works; ++work) {
      if (strcmp(argv[word], work->name) != 0) continue;
      long* const words = work->is_static ? static_words : heap_words;
      take_samples(work, words, report, samples, 20);
      const int count = samples_in(atof(argv[3]), take_samples(work, words, report, samples, 10));
      take_samples(work, words, report, samples, count);
      if (shmem_my_pe() == 0) print_figures(work->name, samples, count, work->batch);
    }
  }
  shmem_finalize();
  return 0;
}
