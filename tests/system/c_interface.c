/* The C interface, from C. It runs on whatever path the environment chooses. */
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define CHECK_OK(call) CHECK((call) == WEFT_OK)

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: %s (last error: %s)\n", __FILE__, line, text, weft_last_error());
  exit(1);
}

static void transfers_layouts_and_chains_work(weft_queue* queue, const weft_region* region) {
  const uint64_t words[4] = {64, 2, 3, 4};
  const weft_dimension dimension = {.count = 4, .stride = 64};
  weft_layout* column = NULL;
  CHECK_OK(weft_layout_strided(8, &dimension, 1, &column));
  const weft_op put = {.struct_size = sizeof put,
                       .kind = WEFT_OP_PUT,
                       .region = region,
                       .buffer = (void*)words,
                       .size = sizeof words,
                       .region_layout = column,
                       .tag = 9};
  CHECK_OK(weft_prepare(queue, &put));
  weft_submit(queue);
  weft_completion done;
  CHECK(weft_reap(queue, &done, 1, 1) == 1 && done.tag == 9 && done.status == WEFT_OK);
  weft_layout_destroy(column);

  uint64_t word = 0;
  CHECK_OK(weft_get(queue, region, 192, &word, sizeof word));
  CHECK(word == 4);
  CHECK(weft_put(queue, region, 4090, &word, sizeof word) == WEFT_ERROR_OUT_OF_RANGE);
  CHECK(weft_last_failure(queue).outcome == WEFT_NOT_APPLIED);

  weft_chain* chain = NULL;
  weft_step load = {.struct_size = sizeof load, .kind = WEFT_STEP_LOAD, .size = 8};
  CHECK_OK(weft_chain_create(&chain));
  CHECK_OK(weft_chain_add(chain, &load, &load.a.value));
  weft_value second = 0;
  CHECK_OK(weft_chain_add(chain, &load, &second));
  const weft_op run = {.struct_size = sizeof run, .kind = WEFT_OP_CHAIN, .region = region, .chain = chain};
  CHECK_OK(weft_execute(queue, &run));
  CHECK(weft_chain_result(chain, second) == 2);
  weft_chain_destroy(chain);
}

/* What lies beyond a short struct's size is not the library's to read or write. */
static void short_structs_end_at_their_size(weft_runtime* runtime, weft_queue* queue) {
  weft_request request;
  memset(&request, 0xff, sizeof request);
  request.struct_size = offsetof(weft_request, pool);
  request.size = 100;
  weft_region* region = NULL;
  CHECK_OK(weft_acquire(runtime, &request, &region));

  weft_region_info info = {.struct_size = offsetof(weft_region_info, data), .data = &info};
  weft_region_query(region, &info);
  CHECK(info.size == 100 && info.data == &info && info.pool == NULL);
  weft_queue_stats stats = {.struct_size = offsetof(weft_queue_stats, wire_bytes), .wire_bytes = 7};
  weft_queue_query(queue, &stats);
  CHECK(stats.wire_bytes == 7);

  uint64_t word = 5;
  const weft_op fields = {.struct_size = offsetof(weft_op, region_layout),
                          .kind = WEFT_OP_GET,
                          .region = region,
                          .buffer = &word,
                          .size = sizeof word};
  weft_op get;
  memset(&get, 0xff, sizeof get);
  memcpy(&get, &fields, fields.struct_size);
  CHECK_OK(weft_execute(queue, &get));
  CHECK(word == 0);
  CHECK_OK(weft_prepare(queue, &get));
  weft_submit(queue);
  weft_completion done;
  CHECK(weft_reap(queue, &done, 1, 1) == 1 && done.tag == 0 && done.status == WEFT_OK);
  weft_release(region);
}

/* A newer header's fields are fine at their defaults, and are never silently ignored otherwise. */
static void long_structs_work_unless_they_ask_for_more(weft_runtime* runtime, weft_queue* queue) {
  struct {
    weft_request known;
    uint64_t newer;
  } request = {{.struct_size = sizeof request, .size = 100}, 0};
  weft_region* region = NULL;
  CHECK_OK(weft_acquire(runtime, &request.known, &region));

  struct {
    weft_region_info known;
    uint64_t newer;
  } info = {{.struct_size = sizeof info}, 7};
  weft_region_query(region, &info.known);
  CHECK(info.known.size == 100 && info.newer == 7);

  uint64_t word = 0;
  struct {
    weft_op known;
    uint64_t newer;
  } get = {{.struct_size = sizeof get, .kind = WEFT_OP_GET, .region = region, .buffer = &word, .size = 8}, 0};
  CHECK_OK(weft_execute(queue, &get.known));
  get.newer = 1;
  CHECK(weft_execute(queue, &get.known) != WEFT_OK);
  weft_release(region);

  request.newer = 1;
  CHECK(weft_acquire(runtime, &request.known, &region) != WEFT_OK);
}

static void mistakes_are_refused(weft_runtime* runtime, weft_queue* queue, const weft_region* region) {
  weft_region* none = NULL;
  weft_request request = {.size = 100};
  CHECK(weft_acquire(runtime, &request, &none) == WEFT_ERROR_INVALID_ARGUMENT);
  CHECK(strstr(weft_last_error(), "struct_size") != NULL);
  request.struct_size = sizeof request;
  CHECK(weft_acquire(NULL, &request, &none) == WEFT_ERROR_INVALID_ARGUMENT);
  CHECK(weft_acquire(runtime, NULL, &none) == WEFT_ERROR_INVALID_ARGUMENT);
  CHECK(weft_acquire(runtime, &request, NULL) == WEFT_ERROR_INVALID_ARGUMENT);
  CHECK(weft_attach(runtime, NULL, 0, &none) == WEFT_ERROR_INVALID_ARGUMENT);
  request.flags = 1U << 30;
  CHECK(weft_acquire(runtime, &request, &none) == WEFT_ERROR_INVALID_ARGUMENT);
  request.flags = 0;
  request.size = 0;
  CHECK(weft_acquire(runtime, &request, &none) == WEFT_ERROR_INVALID_ARGUMENT);
  CHECK(none == NULL);

  const weft_op wrong[] = {
      {.struct_size = sizeof(weft_op), .region = region},
      {.struct_size = sizeof(weft_op), .kind = WEFT_OP_GET},
      {.struct_size = sizeof(weft_op), .kind = WEFT_OP_GET, .region = region, .size = 8},
      {.struct_size = sizeof(weft_op), .kind = WEFT_OP_CHAIN, .region = region},
      {.struct_size = sizeof(weft_op), .kind = WEFT_OP_ATOMIC, .region = region, .atomic = (weft_atomic)15},
      {.struct_size = sizeof(weft_op), .kind = WEFT_OP_ATOMIC, .region = region, .type = (weft_type)7},
      {.struct_size = sizeof(weft_op),
       .kind = WEFT_OP_ATOMIC,
       .region = region,
       .buffer = &request,
       .size = 4},
  };
  for (size_t index = 0; index < sizeof wrong / sizeof wrong[0]; ++index) {
    CHECK(weft_execute(queue, &wrong[index]) == WEFT_ERROR_INVALID_ARGUMENT);
  }
}

static void every_status_has_a_text_and_every_end_takes_null(void) {
#define CHECK_TEXT(NAME, name, number, text) CHECK(strcmp(weft_status_text(WEFT_ERROR_##NAME), text) == 0);
  WEFT_STATUS_TABLE(CHECK_TEXT)
  CHECK(weft_status_text(WEFT_STATUS_MAX) != NULL);
  weft_runtime_close(NULL);
  weft_release(NULL);
  weft_queue_destroy(NULL);
  weft_layout_destroy(NULL);
  weft_chain_destroy(NULL);
  weft_unpin(NULL);
}

int main(void) {
  weft_runtime* runtime = NULL;
  weft_region* region = NULL;
  weft_queue* queue = NULL;
  const weft_request request = {.struct_size = sizeof request, .size = 4096};
  CHECK_OK(weft_runtime_open(NULL, &runtime));
  CHECK_OK(weft_acquire(runtime, &request, &region));
  CHECK_OK(weft_queue_create(runtime, NULL, &queue));

  transfers_layouts_and_chains_work(queue, region);
  short_structs_end_at_their_size(runtime, queue);
  long_structs_work_unless_they_ask_for_more(runtime, queue);
  mistakes_are_refused(runtime, queue, region);
  every_status_has_a_text_and_every_end_takes_null();

  weft_region_info info = {.struct_size = sizeof info};
  weft_region_query(region, &info);
  puts(info.path == WEFT_PATH_MAPPED ? "mapped" : "fabric");
  weft_queue_destroy(queue);
  weft_release(region);
  weft_runtime_close(runtime);
  return 0;
}
