#include <shmem.h>

#include "exchange.h"

int main(void) {
  shmem_init();
  nvshmemx_init_attr(NVSHMEMX_INIT_WITH_SHMEM, NULL);
  exchange();
  nvshmem_finalize();
  shmem_finalize();
}
