/* Heat spreads over a torus, of which each PE has one tile. Rows of the halo go as contiguous puts, and
 * columns as strided ones. The answer does not depend on the number of PEs.
 *
 *   weft-oshcc -O2 -o halo shmem_halo.c && mpirun -n 4 ./halo
 *
 * It keeps to OpenSHMEM 1.4, so that other libraries can run it too. */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { side = 120, steps = 50 };

static int pes_down, pes_across, rows, columns;

/* A tile's own cells count from 1. */
static double* cell(double* tile, int row, int column) { return &tile[row * (columns + 2) + column]; }

static int neighbour(int down, int across) {
  const int me = shmem_my_pe();
  return (me / pes_across + down + pes_down) % pes_down * pes_across +
         (me + across + pes_across) % pes_across;
}

static int index_on_torus(int row, int column) {
  const int me = shmem_my_pe();
  return (me / pes_across * rows + row - 1) * side + me % pes_across * columns + column - 1;
}

static void exchange(double* tile) {
  const int pitch = columns + 2;
  shmem_double_put(cell(tile, rows + 1, 1), cell(tile, 1, 1), columns, neighbour(-1, 0));
  shmem_double_put(cell(tile, 0, 1), cell(tile, rows, 1), columns, neighbour(1, 0));
  shmem_double_iput(cell(tile, 1, columns + 1), cell(tile, 1, 1), pitch, pitch, rows, neighbour(0, -1));
  shmem_double_iput(cell(tile, 1, 0), cell(tile, 1, columns), pitch, pitch, rows, neighbour(0, 1));
  shmem_barrier_all();
}

static void relax(double* to, double* from) {
  for (int r = 1; r <= rows; ++r) {
    for (int c = 1; c <= columns; ++c)
      *cell(to, r, c) =
          (*cell(from, r - 1, c) + *cell(from, r + 1, c) + *cell(from, r, c - 1) + *cell(from, r, c + 1)) / 4;
  }
}

int main(void) {
  shmem_init();
  const int pes = shmem_n_pes();
  for (int down = 1; down * down <= pes; ++down) pes_down = pes % down == 0 ? down : pes_down;
  pes_across = pes / pes_down;
  if (side % pes_down != 0 || side % pes_across != 0) {
    fprintf(stderr, "%d by %d PEs do not divide a side of %d\n", pes_down, pes_across, side);
    shmem_global_exit(2);
  }
  rows = side / pes_down;
  columns = side / pes_across;
  const size_t cells = (size_t)(rows + 2) * (columns + 2);
  double* const tiles[] = {shmem_calloc(cells, sizeof(double)), shmem_calloc(cells, sizeof(double))};
  for (int r = 1; r <= rows; ++r) {
    for (int c = 1; c <= columns; ++c) *cell(tiles[0], r, c) = index_on_torus(r, c) * 7919 % 1009;
  }

  for (int step = 0; step < steps; ++step) {
    exchange(tiles[step % 2]);
    relax(tiles[1 - step % 2], tiles[step % 2]);
  }

  unsigned long* const checksum = shmem_calloc(1, sizeof *checksum);
  uint64_t sum = 0;
  for (int r = 1; r <= rows; ++r) {
    for (int c = 1; c <= columns; ++c) {
      uint64_t bits;
      memcpy(&bits, cell(tiles[steps % 2], r, c), sizeof bits);
      sum += bits * (2 * index_on_torus(r, c) + 1);
    }
  }
  shmem_ulong_atomic_add(checksum, sum, 0);
  shmem_barrier_all();
  if (shmem_my_pe() == 0) printf("checksum %016lx after %d steps\n", *checksum, steps);
  shmem_finalize();
  return 0;
}
