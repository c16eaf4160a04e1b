/* Usage: shmem_scenes SCENE. Programs that end badly, or that ask about one thing. */
#define _GNU_SOURCE
/* Old programs have this, which is also a part of routines' names. */
#define uint64 uint64_t
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static long word, words[8], psync[SHMEM_SYNC_SIZE], in_child;
static const char* scene;

static int is(const char* name) { return strcmp(scene, name) == 0; }

static void make_a_mistake(long* block) {
  long local = 0;
  shmem_team_t team;
  shmem_ctx_t ctx;
  if (is("stack")) shmem_long_p(&local, 1, 0);
  if (is("pe")) shmem_long_g(&word, shmem_n_pes());
  if (is("negative_pe")) shmem_long_atomic_add(&word, 1, -1);
  if (is("beyond")) shmem_putmem(block, words, (size_t)1 << 40, 0);
  if (is("overflow")) shmem_long_get(words, words, SIZE_MAX / 4, 0);
  if (is("stride")) shmem_long_iput(words, words, 0, 1, 2, 0);
  if (is("block_stride")) shmem_long_ibget(words, words, 3, 2, 3, 2, 0);
  if (is("far_stride")) shmem_long_iget(words, words, 1, 1 << 30, 2, 0);
  if (is("misaligned")) shmem_long_atomic_inc((long*)((char*)words + 4), 0);
  if (is("constant")) shmem_putmem((void*)"text", words, 1, 0);
  if (is("signal")) shmem_putmem_signal(words, words, 8, (uint64_t*)&local, 1, SHMEM_SIGNAL_SET, 0);
  if (is("signal_op")) shmem_putmem_signal(words, words, 8, (uint64_t*)&word, 1, 9, 0);
  if (is("wait")) shmem_long_wait_until(&local, SHMEM_CMP_NE, 0);
  if (is("compare")) shmem_long_test(&word, 17, 0);
  if (is("lock")) shmem_clear_lock(&word);
  if (is("free")) shmem_free(&word);
  if (is("alignment")) shmem_align(24, 8);
  if (is("root")) shmem_long_broadcast(SHMEM_TEAM_WORLD, words, words, 1, 9);
  if (is("reduce")) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &local, &word, 1);
  if (is("active_set")) shmem_barrier(0, 0, 9, psync);
  if (is("context")) shmem_ctx_long_p(SHMEM_CTX_INVALID, &word, 1, 0);
  if (is("dead_context") && shmem_ctx_create(0, &ctx) == 0)
    shmem_ctx_destroy(ctx), shmem_ctx_long_p(ctx, &word, 1, 0);
  if (is("world")) shmem_team_destroy(SHMEM_TEAM_WORLD);
  if (is("member") && shmem_team_create_ctx(SHMEM_TEAM_WORLD, 0, &ctx) == 0) shmem_ctx_long_g(ctx, &word, 7);
  if (is("mask")) shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, SHMEM_TEAM_NUM_CONTEXTS, &team);
}

static void note_child(void) { in_child = 1; }

/* The parent and its peer write on, and the child sees none of it. */
static void fork_a_child(int right) {
  int go[2], status = 0;
  word = 1;
  const pid_t child = pipe(go) == 0 ? fork() : -1;
  char byte = 0;
  if (child == 0) {
    if (read(go[0], &byte, 1) != 1 || word != 1 || words[0] != 0 || in_child != 1) _exit(9);
    words[1] = 5;
    shmem_long_p(&word, 7, right);
  }
  word = 2;
  shmem_barrier_all();
  shmem_long_p(words, 3, right);
  shmem_barrier_all();
  if (write(go[1], &byte, 1) == 1) waitpid(child, &status, 0);
  shmem_barrier_all();
  printf("child %d, parent %ld %ld %ld %ld\n", WEXITSTATUS(status), word, words[0], words[1], in_child);
}

static void print_heap_size(void) {
  size_t mebibytes = 0;
  while (shmem_malloc(1 << 20) != NULL) ++mebibytes;
  printf("%zu MiB\n", mebibytes);
}

/* Enough PEs for a broadcast in two stages, and a reduction in two batches. */
static void use_many(int me, int pes) {
  word = me;
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &words[0], &word, 1);
  shmem_long_broadcast(SHMEM_TEAM_WORLD, &words[1], &word, 1, pes - 2);
  for (int i = 0; i < 200; ++i) shmem_barrier_all();
  printf("%ld %ld\n", words[0], words[1]);
}

static void use_pool(int right) {
  shmemx_heap_t heap;
  if (shmemx_heap_create(1 << 20, "pool=far", &heap) != 0) exit(4);
  long* const block = shmemx_heap_malloc(heap, sizeof *block);
  uint64_t* const signal = (uint64_t*)&word;
  const long value = 11;
  shmem_uint64_atomic_add(signal, 0, right);
  shmem_long_put_signal(block, &value, 1, signal, 1, SHMEM_SIGNAL_SET, right);
  shmem_signal_wait_until(signal, SHMEM_CMP_EQ, 1);
  printf("%ld\n", *block);
  fflush(stdout);
  if (system(getenv("MEANWHILE")) != 0) exit(5);
  shmem_barrier_all();
}

static void* kept;
static void clean_up(void) { shmem_free(kept), shmem_finalize(); }

/* Each PE spins in another way until the token comes. */
static void pass_a_token(int me, int right) {
  for (long lap = 1; lap <= 300; ++lap) {
    if (me == 0) shmem_long_atomic_set(&word, lap, right);
    while ((me % 3 == 0   ? shmem_long_atomic_fetch(&word, me)
            : me % 3 == 1 ? shmem_long_g(&word, me)
                          : shmem_long_atomic_compare_swap(&word, lap, lap, me)) != lap)
      continue;
    if (me != 0) shmem_long_atomic_set(&word, lap, right);
  }
  printf("%ld\n", word);
}

static sem_t flushing;

static ssize_t write_slowly(void* cookie, const char* bytes, size_t size) {
  (void)cookie, (void)bytes;
  sem_post(&flushing);
  usleep(200000);
  return (ssize_t)size;
}

/* The last PE ends the job. Each other one goes its own way out while the library flushes its streams. */
static void overtake_the_ending(int me, int pes) {
  sem_init(&flushing, 0, 0);
  if (me != pes - 1) fputc('.', fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly}));
  shmem_barrier_all();
  if (me == pes - 1) is("overtaken_death") ? (void)raise(SIGKILL) : shmem_global_exit(7);
  sem_wait(&flushing);
  if (me == 0) exit(0);
  if (me == 1) exit(5);
  shmem_finalize();
  _exit(0);
}

static int late_pipe[2], real_stderr;

/* Passes a copy on first, so that the pipe is empty only once the text is safe. */
static void* forward_late(void* unused) {
  char text[256];
  int copy[2];
  const ssize_t size = pipe(copy) == 0 ? tee(late_pipe[0], copy[1], sizeof text, 0) : -1;
  usleep(50000);
  if (size <= 0 || read(copy[0], text, size) != size || write(real_stderr, text, size) != size ||
      read(late_pipe[0], text, size) != size)
    _exit(9);
  return unused;
}

/* Like a launcher, the reader of stderr passes on nothing once the job has been aborted. */
static void fail_before_a_slow_reader(void) {
  pthread_t reader;
  real_stderr = dup(STDERR_FILENO);
  if (pipe(late_pipe) != 0 || dup2(late_pipe[1], STDERR_FILENO) < 0) exit(9);
  if (pthread_create(&reader, NULL, forward_late, NULL) != 0) exit(9);
  pthread_detach(reader);
  shmem_long_g(&word, -1);
}

int main(int argc, char** argv) {
  scene = argc > 1 ? argv[1] : "";
  if (is("early")) shmem_long_p(&word, 1, 0);
  if (is("old_handler")) atexit(clean_up);
  pthread_atfork(NULL, NULL, note_child);
  is("implicit") ? start_pes(0) : shmem_init();
  const int me = shmem_my_pe(), pes = shmem_n_pes(), right = (me + 1) % pes;
  if (is("size")) print_heap_size();
  long* const block = is("size") ? NULL : shmem_malloc(8);

  if (is("hello") || is("global_exit") || is("global_exit_0") || is("all_exit"))
    printf("PE %d of %d\n", me, pes);
  kept = block;
  if (is("old_handler") || (is("deserter") && me == 0)) return 0;
  if (is("global_exit_0")) atexit(clean_up);
  if (is("overtaken_exit") || is("overtaken_death")) overtake_the_ending(me, pes);
  if (is("token")) pass_a_token(me, right);
  if (is("fork")) fork_a_child(right);
  if (is("many")) use_many(me, pes);
  if (is("pool")) use_pool(right);
  if (is("twice")) shmem_free(block), shmem_free(block);
  shmem_barrier_all();
  if (is("all_exit")) shmem_global_exit(6);
  if (me == pes - 1) {
    make_a_mistake(block);
    if (is("slow_reader")) fail_before_a_slow_reader();
    if (is("killed")) raise(SIGKILL);
    if (is("exit")) exit(4);
    if (is("global_exit")) shmem_global_exit(7);
    if (is("global_exit_0")) shmem_global_exit(0);
  }
  /* The first PE is not in the library when the last one ends. */
  while (me == 0 && (is("killed") || is("global_exit"))) pause();
  if (is("implicit")) return shmem_long_p(&word, 1, right), 0;
  shmem_finalize();
  if (is("late")) shmem_long_g(&word, 0);
  return 0;
}
