// Each PE sends an array to the next with a signal, waits for its own, and checks it.
//
//     isomem-run -n 4 [--cpu] ring
#include <nvshmem.h>
#include <nvshmemx.h>

#include <vector>

constexpr size_t count = 4096;

__global__ void exchange(int* inbox, const int* outbox, uint64_t* arrived, int next) {
  nvshmemx_int_put_signal_block(inbox, outbox, count, arrived, 1, NVSHMEM_SIGNAL_SET, next);
  if (threadIdx.x == 0) nvshmem_signal_wait_until(arrived, NVSHMEM_CMP_EQ, 1);
}

static void require(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  nvshmem_global_exit(1);
}

int main() {
  nvshmem_init();
  const int me = nvshmem_my_pe();
  const int next = (me + 1) % nvshmem_n_pes();
  const int previous = (me + nvshmem_n_pes() - 1) % nvshmem_n_pes();
  if (isomem_uses_gpu()) {
    int gpus = 0;
    require(cudaGetDeviceCount(&gpus));
    require(cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % gpus));
  }

  auto* const inbox = static_cast<int*>(nvshmem_calloc(count, sizeof(int)));
  auto* const outbox = static_cast<int*>(nvshmem_malloc(count * sizeof(int)));
  auto* const arrived = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof(uint64_t)));
  std::vector<int> values(count, 100 + me);
  nvshmem_int_put(outbox, values.data(), count, me);

  if (isomem_uses_gpu()) {
    exchange<<<1, 256>>>(inbox, outbox, arrived, next);
    require(cudaGetLastError());
    require(cudaDeviceSynchronize());
  } else {
    nvshmem_int_put_signal(inbox, outbox, count, arrived, 1, NVSHMEM_SIGNAL_SET, next);
    nvshmem_signal_wait_until(arrived, NVSHMEM_CMP_EQ, 1);
  }

  nvshmem_int_get(values.data(), inbox, count, me);
  const bool right = values == std::vector<int>(count, 100 + previous);
  printf("PE %d got %s data from PE %d, %s\n", me, right ? "the right" : "WRONG", previous,
         isomem_uses_gpu() ? "in a kernel" : "on the CPU backend");
  nvshmem_finalize();
  return right ? 0 : 1;
}
