/* Usage: with_mpi START END. Each says which library goes first: `mpi` or `shmem`. */
#include <mpi.h>
#include <shmem.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  static int by_shmem, by_mpi;
  if (strcmp(argv[1], "shmem") == 0) shmem_init();
  MPI_Init(&argc, &argv);
  shmem_init();

  int rank = -1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  shmem_int_atomic_add(&by_shmem, rank + 1, 0);
  shmem_barrier_all();
  MPI_Allreduce(&by_shmem, &by_mpi, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank %d is PE %d and has %d\n", rank, shmem_my_pe(), by_mpi);

  if (strcmp(argv[2], "shmem") == 0) shmem_finalize();
  MPI_Finalize();
  shmem_finalize();
  return 0;
}
