/* Usage: shmem_suite [PART...]. Each PE prints "passed", and how many PEs it can map. */
#include "suite.h"

int me, pes, left, right;
void* area;
shmem_ctx_t ctx;

void report(const char* function, int line, const char* condition) {
  fprintf(stderr, "PE %d, %s, line %d: not so: %s\n", me, function, line, condition);
  shmem_global_exit(3);
}

void complete(void) {
  shmem_ctx_quiet(ctx);
  shmem_quiet();
}

void settle(void) {
  shmem_ctx_quiet(ctx);
  shmem_barrier_all();
}

void* fresh_area(void) {
  settle();
  memset(area, 0, area_bytes);
  shmem_sync_all();
  return area;
}

static int is_wanted(const char* name, int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], name) == 0) return 1;
  }
  return argc == 1;
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } parts[] = {{"setup", test_setup},
               {"memory", test_memory},
               {"teams", test_teams},
               {"transfers", test_transfers},
               {"atomics", test_atomics},
               {"waits", test_waits},
               {"collectives", test_collectives},
               {"active_sets", test_active_sets},
               {"threads", test_threads}};
  static _Alignas(64) char static_area[area_bytes];

  int provided = -1;
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0 && provided == SHMEM_THREAD_MULTIPLE);
  me = shmem_my_pe();
  pes = shmem_n_pes();
  CHECK(me >= 0 && me < pes && pes <= 5);
  left = (me + pes - 1) % pes;
  right = (me + 1) % pes;
  shmem_team_t all;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &all) == 0);
  CHECK(shmem_team_create_ctx(all, 0, &ctx) == 0);

  void* const areas[] = {shmem_malloc(area_bytes), static_area};
  for (size_t part = 0; part < sizeof parts / sizeof *parts; ++part) {
    for (int i = 0; i < 2 && is_wanted(parts[part].name, argc, argv); ++i) {
      area = areas[i];
      parts[part].run();
    }
  }
  int mapped = 0;
  for (int pe = 0; pe < pes; ++pe) mapped += shmem_ptr(static_area, pe) != NULL;
  static_area[0] = 42;
  shmem_finalize();
  CHECK(static_area[0] == 42 && shmem_my_pe() == me);
  printf("passed, mapping %d of %d\n", mapped, pes);
  return 0;
}
