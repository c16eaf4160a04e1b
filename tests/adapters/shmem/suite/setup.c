#include "suite.h"

static long initialised = 77;
static const long constants[] = {5, 6, 7};

static void queries(void) {
  int major = 0, minor = 0, level = -1;
  char name[SHMEM_MAX_NAME_LEN];
  shmem_info_get_version(&major, &minor);
  shmem_info_get_name(name);
  shmem_query_thread(&level);
  CHECK(major == 1 && minor == 5 && _SHMEM_MINOR_VERSION == 5);
  CHECK(strcmp(name, SHMEM_VENDOR_STRING) == 0 && level == SHMEM_THREAD_MULTIPLE);

  /* None of these changes a running job. */
  shmem_init();
  start_pes(0);
  shmem_pcontrol(2, "anything");
  CHECK(_my_pe() == me && _num_pes() == pes);
  CHECK(shmem_pe_accessible(right) && !shmem_pe_accessible(pes) && !shmem_pe_accessible(-1));
}

static void addresses(void) {
  long on_stack = 0;
  CHECK(shmem_addr_accessible(area, right) && shmem_addr_accessible(constants, right));
  CHECK(!shmem_addr_accessible(&on_stack, right) && !shmem_addr_accessible(area, pes));
  CHECK(shmem_ptr(area, me) == area && shmem_ptr(&on_stack, me) == NULL && shmem_ptr(area, pes) == NULL);
  CHECK(shmem_long_g(&initialised, right) == 77 && shmem_long_g(&constants[1], right) == 6);
  long ends[2];
  shmem_long_iget(ends, constants, 1, 2, 2, right);
  CHECK(ends[0] == 5 && ends[1] == 7 && shmem_long_atomic_fetch(constants, right) == 5);

  long* const words = fresh_area();
  for (int pe = 0; pe < pes; ++pe) {
    long* const theirs = shmem_ptr(words, pe);
    const int shares = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) >= 0;
    CHECK(theirs != NULL || !shares);
    theirs != NULL ? (void)(theirs[me] = me + 1) : shmem_long_p(&words[me], me + 1, pe);
  }
  settle();
  for (int pe = 0; pe < pes; ++pe) CHECK(words[pe] == pe + 1);
}

void test_setup(void) {
  queries();
  addresses();
}
