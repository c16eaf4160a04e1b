/* An MPI program that knows nothing of weft, and checks its own results. Its arguments name the parts to run.
 */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                             \
  do {                                                                               \
    if (!(condition)) {                                                              \
      fprintf(stderr, "rank %d, line %d: not so: %s\n", rank, __LINE__, #condition); \
      MPI_Abort(MPI_COMM_WORLD, 3);                                                  \
    }                                                                                \
  } while (0)

#define WORLD MPI_COMM_WORLD
enum { most = 300000, thread_count = 3 };

static int rank, size, next, previous;
static int sent[most], received[most];

static int value(int from, int seed, int index) { return from * 1000003 + seed * 7 + index; }
static void fill(int seed) {
  for (int i = 0; i < most; ++i) sent[i] = value(rank, seed, i);
}
static void expect(int from, int seed, int count) {
  for (int i = 0; i < count; ++i) CHECK(received[i] == value(from, seed, i));
}
static int count_of(const MPI_Status* status) {
  int count = 0;
  MPI_Get_count(status, MPI_INT, &count);
  return count;
}

static void point_to_point(void) {
  MPI_Request request;
  MPI_Status status;
  for (int count = 0; count <= most; count = count * 5 + 1) {
    fill(count);
    MPI_Sendrecv(sent, count, MPI_INT, next, 1, received, most, MPI_INT, previous, 1, WORLD, &status);
    CHECK(count_of(&status) == count);
    expect(previous, count, count);
    fill(count + 1);
    MPI_Issend(sent, count, MPI_INT, previous, 2, WORLD, &request);
    MPI_Recv(received, most, MPI_INT, next, MPI_ANY_TAG, WORLD, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(next, count + 1, count);
  }
  MPI_Barrier(WORLD);

  /* A wildcard takes each sender's messages in order, whatever path they came by. */
  int* turns = calloc(size, sizeof *turns);
  for (int i = 0; i < 40 * (rank == 0 ? size - 1 : 1); ++i) {
    if (rank != 0) {
      MPI_Send(sent, i % 4 == 0 ? 40000 : 1, MPI_INT, 0, i, WORLD);
    } else {
      MPI_Recv(received, most, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
      CHECK(status.MPI_TAG == turns[status.MPI_SOURCE]++);
    }
  }
  free(turns);
  MPI_Barrier(WORLD);

  for (int tag = 0; tag < 10000; ++tag) MPI_Send(&tag, 1, MPI_INT, next, tag, WORLD);
  for (int tag = 9999; tag >= 0; --tag) {
    MPI_Recv(received, 1, MPI_INT, previous, tag, WORLD, &status);
    CHECK(received[0] == tag);
  }

  int cancelled = 0;
  MPI_Irecv(received, 1, MPI_INT, previous, 20000, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled);

  MPI_Comm lenient;
  MPI_Comm_dup(WORLD, &lenient);
  MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
  int class = 0;
  MPI_Isend(sent, 100, MPI_INT, next, 0, lenient, &request);
  MPI_Error_class(MPI_Recv(received, 10, MPI_INT, previous, 0, lenient, &status), &class);
  CHECK(class == MPI_ERR_TRUNCATE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&lenient);
}

static void probes(void) {
  MPI_Request requests[2];
  MPI_Status status;
  MPI_Message message;
  int found = 1;
  MPI_Iprobe(previous, 77, WORLD, &found, &status);
  CHECK(!found);
  for (int count = 3; count <= most; count *= 300) {
    fill(count);
    MPI_Isend(sent, count, MPI_INT, next, 5, WORLD, &requests[0]);
    MPI_Isend(sent, 2, MPI_INT, next, 5, WORLD, &requests[1]);
    MPI_Probe(MPI_ANY_SOURCE, 5, WORLD, &status);
    CHECK(status.MPI_SOURCE == previous && count_of(&status) == count);
    MPI_Mprobe(previous, 5, WORLD, &message, &status);
    MPI_Recv(received, most, MPI_INT, previous, 5, WORLD, &status);
    CHECK(count_of(&status) == 2);
    MPI_Mrecv(received, most, MPI_INT, &message, &status);
    expect(previous, count, count);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

static void datatypes(void) {
  for (int count = 10; count <= most / 3; count *= 100) {
    MPI_Datatype thirds, pairs;
    MPI_Type_vector(count, 1, 3, MPI_INT, &thirds);
    MPI_Type_vector(count / 2, 2, 4, MPI_INT, &pairs);
    MPI_Type_commit(&thirds);
    MPI_Type_commit(&pairs);
    fill(count);
    memset(received, 0, sizeof received);
    MPI_Sendrecv(sent, 1, thirds, next, 0, received, 1, pairs, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * count; ++i)
      CHECK(received[i] == (i % 4 < 2 ? value(previous, count, 3 * (i / 4 * 2 + i % 4)) : 0));
    MPI_Type_free(&thirds);
    MPI_Type_free(&pairs);
  }
}

static void collectives(void) {
  for (int count = 1; count <= most / size; count *= 200) {
    fill(count);
    memcpy(received, sent, sizeof sent);
    MPI_Bcast(received, count, MPI_INT, size - 1, WORLD);
    expect(size - 1, count, count);
    MPI_Request request;
    MPI_Iallreduce(sent, received, count, MPI_INT, MPI_MIN, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(0, count, count);
    MPI_Scan(sent, received, count, MPI_INT, MPI_MAX, WORLD);
    expect(rank, count, count);
    MPI_Alltoall(sent, count, MPI_INT, received, count, MPI_INT, WORLD);
    for (int i = 0; i < size * count; ++i)
      CHECK(received[i] == value(i / count, count, rank * count + i % count));
    MPI_Allgather(sent, count, MPI_INT, received, count, MPI_INT, WORLD);
    for (int i = 0; i < size * count; ++i) CHECK(received[i] == value(i / count, count, i % count));
  }
}

static void use_window(MPI_Win window, const int* own) {
  for (int count = 1; count <= most; count *= 500) {
    fill(count);
    MPI_Win_fence(0, window);
    MPI_Put(sent, count, MPI_INT, next, 0, count, MPI_INT, window);
    MPI_Win_fence(0, window);
    memcpy(received, own, count * sizeof *own);
    expect(previous, count, count);
    MPI_Get(received, count, MPI_INT, next, 0, count, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    expect(rank, count, count);
  }

  const int zeros[3] = {0, 0, 0}, one = 1, claim = rank + 1;
  int seen = 0, winners = 0;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
  MPI_Put(zeros, 3, MPI_INT, rank, 0, 3, MPI_INT, window);
  MPI_Win_unlock(rank, window);
  MPI_Barrier(WORLD);
  MPI_Win_lock_all(0, window);
  for (int i = 0, last = -1; i < 50; ++i, last = seen) {
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Fetch_and_op(&one, &seen, MPI_INT, 0, 1, MPI_SUM, window);
    MPI_Win_flush(0, window);
    CHECK(seen > last);
  }
  MPI_Compare_and_swap(&claim, zeros, &seen, MPI_INT, 0, 2, window);
  MPI_Win_unlock_all(window);
  const int won = seen == 0;
  MPI_Allreduce(&won, &winners, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Get(received, 2, MPI_INT, 0, 0, 2, MPI_INT, window);
  MPI_Win_unlock(0, window);
  CHECK(winners == 1 && received[0] == 50 * size && received[1] == 50 * size);
  MPI_Win_free(&window);
}

static void one_sided(void) {
  static int own[most];
  MPI_Win window;
  MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, WORLD, &window);
  use_window(window, own);
}

static void allocated_window(void) {
  int* own = NULL;
  MPI_Win window;
  MPI_Win_allocate(sizeof sent, sizeof *own, MPI_INFO_NULL, WORLD, &own, &window);
  use_window(window, own);
}

static void* converse(void* tag_pointer) {
  const int tag = *(int*)tag_pointer;
  int* out = malloc(2 * 20000 * sizeof *out);
  int* in = out + 20000;
  for (int round = 0; round < 40; ++round) {
    const int count = round % 8 == 0 ? 20000 : 2;
    for (int i = 0; i < count; ++i) out[i] = value(rank, tag + round, i);
    MPI_Sendrecv(out, count, MPI_INT, next, tag, in, count, MPI_INT, previous, tag, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; ++i) CHECK(in[i] == value(previous, tag + round, i));
  }
  free(out);
  return NULL;
}

static void threads(void) {
  pthread_t running[thread_count];
  int tags[thread_count];
  for (int i = 0; i < thread_count; ++i) {
    tags[i] = i;
    CHECK(pthread_create(&running[i], NULL, converse, &tags[i]) == 0);
  }
  for (int i = 0; i < thread_count; ++i) pthread_join(running[i], NULL);
}

/* For a launcher that lets the others live. */
static void death(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Barrier(WORLD);
  if (rank == 1) raise(SIGKILL);
  const int result = MPI_Recv(received, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  printf("the receive %s\n", result == MPI_SUCCESS ? "succeeded" : "failed");
  exit(0);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } parts[] = {{"point_to_point", point_to_point},
               {"probes", probes},
               {"datatypes", datatypes},
               {"collectives", collectives},
               {"one_sided", one_sided},
               {"allocated_window", allocated_window},
               {"threads", threads},
               {"death", death}};
  const int wanted = argc > 1 && strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, wanted, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  CHECK(provided >= wanted);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  for (int word = 1; word < argc; ++word) {
    size_t part = 0;
    while (part < sizeof parts / sizeof *parts && strcmp(argv[word], parts[part].name) != 0) ++part;
    CHECK(part < sizeof parts / sizeof *parts);
    parts[part].run();
    MPI_Barrier(WORLD);
  }
  return MPI_Finalize();
}
