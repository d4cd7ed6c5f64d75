#pragma once

#include <nvshmem.h>

/// Prints what the previous PE sent.
static inline void exchange(void) {
  const int me = nvshmem_my_pe();
  int* const inbox = (int*)nvshmem_malloc(sizeof(int));
  nvshmem_int_p(inbox, me, (me + 1) % nvshmem_n_pes());
  nvshmem_barrier_all();
  printf("PE %d of %d got %d\n", me, nvshmem_n_pes(), nvshmem_int_g(inbox, me));
  fflush(stdout);
}
