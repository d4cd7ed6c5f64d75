// A small program that puts, signals and waits. Its build time, its kernel's registers and the GPU
// memory that it prints are what a user pays for the library.
#include <nvshmem.h>
#include <nvshmemx.h>

__global__ void pass_on(float* dest, const float* source, size_t count, uint64_t* signal, int pe) {
  nvshmemx_float_put_signal_block(dest, source, count, signal, 1, NVSHMEM_SIGNAL_SET, pe);
  if (threadIdx.x == 0) nvshmem_signal_wait_until(signal, NVSHMEM_CMP_EQ, 1);
}

static size_t free_bytes() {
  size_t available = 0;
  size_t total = 0;
  cudaMemGetInfo(&available, &total);
  return available;
}

int main() {
  constexpr size_t count = 1024;
  cudaSetDevice(0);
  const size_t before = free_bytes();
  nvshmem_init();
  auto* const data = static_cast<float*>(nvshmem_calloc(2 * count, sizeof(float)));
  auto* const signal = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof(uint64_t)));
  pass_on<<<1, 256>>>(data, data + count, count, signal, (nvshmem_my_pe() + 1) % nvshmem_n_pes());
  cudaFuncAttributes kernel{};
  if (cudaDeviceSynchronize() != cudaSuccess ||
      cudaFuncGetAttributes(&kernel, pass_on) != cudaSuccess)
    return 1;
  printf("%zu MiB of GPU memory, %d registers, %zu B of stack\n", (before - free_bytes()) >> 20,
         kernel.numRegs, kernel.localSizeBytes);
  nvshmem_finalize();
}
