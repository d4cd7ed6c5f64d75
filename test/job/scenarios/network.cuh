// Jobs whose PEs cannot map each other.
#pragma once

#include "job/scenarios/support.cuh"

namespace {

/// For a second and a half, whatever happens to the network meanwhile.
SCENARIO(keep_counting) {
  nvshmem_init();
  int* const count = zeroed<int>();
  bool right = true;
  for (int i = 0; i < 150; ++i, usleep(10000)) {
    right &= nvshmem_int_atomic_fetch_inc(count, 1 - nvshmem_my_pe()) == i;
    if (i == 0) puts("counting"), fflush(stdout);
  }
  nvshmem_finalize();
  printf("the count is %s\n", right ? "right" : "wrong");
}

SCENARIO(ask_a_leaver) {
  if (launcher_rank() == 1) setenv("UNRULY_FAIL_AFTER", "30", 1);
  nvshmem_init();
  int* const word = zeroed<int>();
  for (int i = 0; i < 100 && nvshmem_my_pe() == 0; ++i, usleep(1000)) nvshmem_int_g(word, 1);
  nvshmem_finalize();
}

__global__ void collect_from(int* dest, const int* global) {
  __shared__ int shared;
  shared = 1;
  nvshmem_int_fcollect(NVSHMEM_TEAM_WORLD, dest, global != nullptr ? global : &shared, 1);
}

SCENARIO(private_source) {
  cudaSetDevice(0);
  nvshmem_init();
  int* global = nullptr;
  if (argument == "cudaMalloc") cudaMalloc(&global, sizeof(int));
  collect_from<<<1, 1>>>(static_cast<int*>(nvshmem_calloc(2, sizeof(int))), global);
  nvshmem_finalize();
}

SCENARIO(everyone_to_everyone) {
  nvshmem_init();
  const int me = nvshmem_my_pe();
  const int pes = nvshmem_n_pes();
  constexpr int count = 20000;
  int* const inbox = zeroed<int>(size_t{count} * pes);
  const std::vector<int> mine(count, me);
  for (int pe = 0; pe < pes; ++pe) nvshmem_int_put_nbi(inbox + me * count, mine.data(), count, pe);
  nvshmem_barrier_all();
  int wrong = 0;
  for (int i = 0; i < count * pes; ++i) wrong += inbox[i] == i / count ? 0 : 1;
  printf("%d wrong\n", wrong);
  nvshmem_finalize();
}

SCENARIO(idle) {
  const size_t threads_before = entries("/proc/self/task");
  nvshmem_init();
  exchange();
  const auto naps = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
  };
  const long before = naps();
  usleep(500000);
  printf("%zu helpers, %s\n", entries("/proc/self/task") - threads_before,
         naps() > before + 200 ? "napping" : "not napping");
  nvshmem_finalize();
}

}  // namespace
