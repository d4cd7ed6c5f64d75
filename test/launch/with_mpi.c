// An MPI program, which starts its job in the way that its argument names.
#include <mpi.h>

#include "exchange.h"

static void init_from(MPI_Comm* communicator) {
  nvshmemx_init_attr_t attributes;
  nvshmemx_set_attr_mpi_comm_args(communicator, &attributes);
  nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attributes);
}

int main(int argc, char** argv) {
  const char* const how = argv[1];
  if (strcmp(how, "first") == 0) nvshmem_init();
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm half;
  MPI_Comm crossed;  // Each of four ranks has the same place in it, but another partner.
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 || rank == 3, rank, &crossed);

  if (strcmp(how, "plain") == 0) nvshmem_init();
  if (strcmp(how, "world") == 0) init_from(NULL);
  if (strcmp(how, "halves") == 0 || strcmp(how, "crossed") == 0) {
    init_from(&half);
    init_from(strcmp(how, "crossed") == 0 ? &crossed : &half);
    nvshmem_finalize();
  }
  exchange();
  nvshmem_finalize();
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
