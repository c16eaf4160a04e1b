/* The C interface: writes one column of a matrix in one operation, and reads the matrix back. */
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

enum { rows = 64, columns = 16, chosen = 5 };

/* A set-up call leaves a sentence that names the cause and the cure. */
static void set_up(weft_status status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "%s\n", weft_last_error());
  exit(1);
}

int main(void) {
  static int32_t matrix[rows][columns];
  int32_t values[rows];
  for (int row = 0; row < rows; ++row) values[row] = row + 1;

  weft_runtime* runtime;
  weft_region* region;
  weft_queue* queue;
  weft_layout* column;
  const weft_request request = {.struct_size = sizeof request, .size = sizeof matrix};
  const weft_dimension down = {.count = rows, .stride = sizeof matrix[0]};
  set_up(weft_runtime_open(NULL, &runtime));
  set_up(weft_acquire(runtime, &request, &region));
  set_up(weft_queue_create(runtime, NULL, &queue));
  set_up(weft_layout_strided(sizeof values[0], &down, 1, &column));

  const weft_op put = {.struct_size = sizeof put,
                       .kind = WEFT_OP_PUT,
                       .region = region,
                       .offset = chosen * sizeof values[0],
                       .buffer = values,
                       .size = sizeof values,
                       .region_layout = column};
  weft_status status = weft_execute(queue, &put);
  if (status == WEFT_OK) status = weft_get(queue, region, 0, matrix, sizeof matrix);

  weft_layout_destroy(column);
  weft_queue_destroy(queue);
  weft_release(region);
  weft_runtime_close(runtime);
  if (status != WEFT_OK) {
    fprintf(stderr, "%s\n", weft_status_text(status));
    return 1;
  }

  int wrong = 0;
  for (int row = 0; row < rows; ++row) {
    for (int at = 0; at < columns; ++at) wrong += matrix[row][at] != (at == chosen ? values[row] : 0);
  }
  printf("%d of %d cells are wrong\n", wrong, rows * columns);
  return wrong != 0;
}
