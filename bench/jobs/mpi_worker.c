/* Two MPI ranks that time one another. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <string.h>

#include "figures.h"

#define WORLD MPI_COMM_WORLD
enum { large = 1 << 20, window = 64, many = 10000, few = 10, first_idle_tag = 100 };

static int rank;
static unsigned char *out, *in;

static void ping_pong(int size) {
  if (rank == 0) MPI_Send(out, size, MPI_BYTE, 1, 1, WORLD);
  MPI_Recv(in, size, MPI_BYTE, !rank, 1, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(out, size, MPI_BYTE, 0, 1, WORLD);
}

static void stream(int size) {
  MPI_Request requests[window];
  for (int i = 0; i < window; ++i) {
    rank == 0 ? MPI_Isend(out + i * size, size, MPI_BYTE, 1, 1, WORLD, &requests[i])
              : MPI_Irecv(in + i * size, size, MPI_BYTE, 0, 1, WORLD, &requests[i]);
  }
  MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
  rank == 0 ? MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE)
            : MPI_Send(NULL, 0, MPI_BYTE, 0, 2, WORLD);
}

struct work {
  const char* name;
  void (*run)(int size);
  int size;
  int messages; /* in one run, not counting the acknowledgement of a stream */
  int batch;    /* runs in one sample */
  int posted;   /* receives that stand before the timed ones, and match none of them */
  int unexpected;
};

static void check_bytes(const struct work* work, int seed) {
  const int size = work->run == stream ? work->size * window : work->size;
  for (int i = 0; i < size; ++i) out[i] = (unsigned char)(i % 251 + seed + rank);
  work->run(work->size);
  for (int i = 0; i < size && (rank == 1 || work->run != stream); ++i) {
    if (in[i] == (unsigned char)(i % 251 + seed + !rank)) continue;
    fprintf(stderr, "%s: byte %d is wrong\n", work->name, i);
    MPI_Abort(WORLD, 1);
  }
}

/* Returns rank 0's mean time for a sample. */
static double take_samples(const struct work* work, double* samples, int count) {
  const double start = now_ns();
  double last = start;
  for (int sample = 0; sample < count; ++sample) {
    for (int i = 0; i < work->batch; ++i) work->run(work->size);
    const double now = now_ns();
    samples[sample] = (now - last) / work->batch / work->messages;
    last = now;
  }
  double mean = (last - start) / count;
  MPI_Bcast(&mean, 1, MPI_DOUBLE, 0, WORLD);
  return mean;
}

static void measure(const struct work* work, double turn_ns) {
  static MPI_Request idle[many];
  static double samples[max_samples];
  const int idle_count = work->posted + work->unexpected;
  for (int i = 0; i < idle_count; ++i) {
    work->posted != 0 ? MPI_Irecv(NULL, 0, MPI_BYTE, !rank, first_idle_tag + i, WORLD, &idle[i])
                      : MPI_Isend(NULL, 0, MPI_BYTE, !rank, first_idle_tag + i, WORLD, &idle[i]);
  }
  check_bytes(work, 1);
  take_samples(work, samples, 20);
  const int count = samples_in(turn_ns, take_samples(work, samples, 10));
  take_samples(work, samples, count);
  check_bytes(work, 2);
  for (int i = 0; i < idle_count; ++i) {
    work->posted != 0 ? MPI_Send(NULL, 0, MPI_BYTE, !rank, first_idle_tag + i, WORLD)
                      : MPI_Recv(NULL, 0, MPI_BYTE, !rank, first_idle_tag + i, WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Waitall(idle_count, idle, MPI_STATUSES_IGNORE);
  if (rank == 0) print_figures(work->name, samples, count, work->batch);
}

int main(int argc, char** argv) {
  static const struct work works[] = {
      {"latency", ping_pong, 8, 2, 8, 0, 0},         {"large", ping_pong, large, 2, 1, 0, 0},
      {"rate", stream, 8, window, 1, 0, 0},          {"many_posted", ping_pong, 8, 2, 8, many, 0},
      {"few_posted", ping_pong, 8, 2, 8, few, 0},    {"many_unexpected", ping_pong, 8, 2, 8, 0, many},
      {"few_unexpected", ping_pong, 8, 2, 8, 0, few}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  cpu_set_t core;
  CPU_ZERO(&core);
  if (argc > 3) CPU_SET(atoi(argv[1 + rank]), &core);
  out = aligned_alloc(4096, large);
  in = aligned_alloc(4096, large);
  if (sched_setaffinity(0, sizeof core, &core) != 0 || out == NULL || in == NULL) MPI_Abort(WORLD, 2);
  for (int word = 4; word < argc; ++word) {
    for (size_t i = 0; i < sizeof works / sizeof *works; ++i) {
      if (strcmp(argv[word], works[i].name) == 0) measure(&works[i], atof(argv[3]));
    }
  }
  return MPI_Finalize();
}
