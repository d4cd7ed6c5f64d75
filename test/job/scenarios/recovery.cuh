// Jobs that outlive a PE.
#pragma once

#include "job/scenarios/support.cuh"

namespace {

/// None of these can finish. It leaves the status in `words[1]`, or -1 if a wait names no element.
__host__ __device__ void need_everyone(int* words, int pe) {
  nvshmem_int_wait_until(words, NVSHMEM_CMP_NE, 0);
  nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, words + 2, words + 2, 1);
  nvshmem_int_atomic_fetch_inc(words + 2, pe);
  nvshmem_barrier_all();
  const int excluded[2] = {1, 0};
  size_t some[2] = {};
  const bool are_named =
      nvshmem_int_wait_until_any(words, 2, excluded, NVSHMEM_CMP_NE, 0) == 1 &&
      nvshmem_int_wait_until_some(words, 2, some, excluded, NVSHMEM_CMP_NE, 0) == 1 && some[0] == 1;
  words[1] = are_named ? isomem_has_lost_pe() : -1;
}

__global__ void need_everyone_in_kernel(int* words, int pe) { need_everyone(words, pe); }

void lose(int victim) {
  const int me = nvshmem_my_pe();
  int* const words = zeroed<int>(4);
  nvshmem_int_p(words + 3, 100 + me, me);
  isomem_team_use_copy_engines(NVSHMEM_TEAM_WORLD, 1);
  const int before = isomem_has_lost_pe();
  nvshmem_barrier_all();
  if (me == victim && argument == "cut") puts("ready"), fflush(stdout), pause();
  if (me == victim) usleep(100000), raise(SIGKILL);

  isomem_uses_gpu() ? need_everyone_in_kernel<<<1, 1>>>(words, victim)
                    : need_everyone(words, victim);
  nvshmemx_int_broadcast_on_stream(NVSHMEM_TEAM_WORLD, words + 2, words + 2, 1, victim, nullptr);
  if (isomem_uses_gpu()) cudaDeviceSynchronize();
  nvshmem_free(nvshmem_malloc(200 << 20));
  std::string line = "status " + std::to_string(before) + ", then " +
                     std::to_string(nvshmem_int_g(words + 1, me)) + "; numbers";
  std::vector<int> numbers(nvshmem_n_pes());
  isomem_shrink(numbers.data());

  for (const int number : numbers) line += " " + std::to_string(number);
  int* const copy = zeroed<int>();
  nvshmem_int_put(copy, words + 3, 1, nvshmem_my_pe());
  printf("%s; the old heap is %s\n", line.c_str(),
         nvshmem_int_g(copy, nvshmem_my_pe()) == 100 + me ? "kept" : "lost");
  fflush(stdout);
}

SCENARIO(outlive) {
  nvshmem_init();
  isomem_outlive_peers();
  if (argument == "early")
    nvshmem_my_pe() == 1 ? isomem_shrink(nullptr) : static_cast<void>(pause());
  lose(0);
  isomem_free_old_heaps();
  if (argument != "cut") lose(1);
  exchange();
  nvshmem_finalize();
}

/// PE 0's transport fails long before the control plane sees PE 1 go, if it ever does.
SCENARIO(transport_knows_first) {
  if (launcher_rank() == 0) setenv("UNRULY_FAIL_AFTER", "30", 1);
  nvshmem_init();
  int* const word = zeroed<int>();
  isomem_outlive_peers();
  if (nvshmem_my_pe() == 1) sleep(argument == "dies" ? 2 : 50), raise(SIGKILL);
  while (isomem_has_lost_pe() == 0) nvshmem_int_g(word, 1);
  isomem_shrink(nullptr);
  exchange();
  nvshmem_finalize();
}

}  // namespace
