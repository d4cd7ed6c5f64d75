#pragma once

#include <nvshmem.h>

// Several units define this, and with -rdc the linker keeps any one of them.
__host__ __device__ inline void send_rank(int* inbox) {
  nvshmem_int_p(inbox, 100 + nvshmem_my_pe(), (nvshmem_my_pe() + 1) % nvshmem_n_pes());
}

static __global__ void send_kernel(int* inbox) { send_rank(inbox); }

/// On a GPU, the kernel is launched with no call to the library before it.
static inline void send(int* inbox) {
  if (!isomem_uses_gpu()) return send_rank(inbox);
  send_kernel<<<1, 1>>>(inbox);
  if (const cudaError_t error = cudaDeviceSynchronize()) puts(cudaGetErrorString(error));
}
