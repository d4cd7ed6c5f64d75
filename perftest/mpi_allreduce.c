// MPI's time for a sum of 32 MiB of floats: the median of five runs, the slowest rank's.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 8 << 20, runs = 5 };

static int by_time(const void* a, const void* b) {
  return *(const double*)a < *(const double*)b ? -1 : 1;
}

int main(int argc, char** argv) {
  static float source[count];
  static float dest[count];
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; i < count; ++i) source[i] = 1;

  double times[1 + runs];  // The first run warms up.
  for (int run = 0; run <= runs; ++run) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    MPI_Allreduce(source, dest, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    const double mine = MPI_Wtime() - start;
    MPI_Allreduce(&mine, times + run, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  qsort(times + 1, runs, sizeof(double), by_time);
  if (rank == 0)
    printf("MPI allreduce of 32 MiB on %d ranks: %.0f us\n", size, 1e6 * times[1 + runs / 2]);
  MPI_Finalize();
  return dest[count - 1] == (float)size ? 0 : 1;
}
