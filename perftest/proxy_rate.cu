// How many requests a second one proxy takes from a kernel. It is for a transport that drops them,
// so nothing here waits for the other PE.
#include <nvshmem.h>
#include <unistd.h>

#include <chrono>

constexpr int blocks = 8;
constexpr int threads = 256;
constexpr int rounds = 5000;

// No two stores are neighbours, which the proxy would merge.
__global__ void post(uint64_t* words, int count) {
  for (int i = 0; i < count; ++i)
    nvshmem_uint64_p(words + 2 * (blockIdx.x * threads + threadIdx.x), i, 1);
}

int main() {
  cudaSetDevice(0);
  nvshmem_init();
  auto* const words =
      static_cast<uint64_t*>(nvshmem_malloc(sizeof(uint64_t) * 2 * blocks * threads));
  if (nvshmem_my_pe() != 0) pause();
  post<<<blocks, threads>>>(words, 1);
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  post<<<blocks, threads>>>(words, rounds);
  const cudaError_t error = cudaDeviceSynchronize();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  if (error == cudaSuccess)
    printf("%.1f million requests a second\n", blocks * threads * rounds / time.count());
  nvshmem_global_exit(error);
}
