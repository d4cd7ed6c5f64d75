// Wrong calls, and PEs that go.
#pragma once

#include "job/scenarios/support.cuh"

namespace {

__global__ void exit_from_kernel(int status) {
  printf("a kernel's last words\n");
  nvshmem_global_exit(status);
}

SCENARIO(mismatch) {
  nvshmem_init();
  int* const first = zeroed<int>();
  int* const second = zeroed<int>();
  const bool odd_one = nvshmem_my_pe() == 1;
  if (argument == "size") nvshmem_malloc(odd_one ? 200 : 100);
  if (argument == "free") nvshmem_free(odd_one ? first : second);
  if (argument == "call") odd_one ? nvshmem_barrier_all() : static_cast<void>(nvshmem_malloc(8));
  if (argument == "exit" && odd_one) return;
  if (argument == "exit") nvshmem_barrier_all();
  if (argument == "node" && odd_one) nvshmem_barrier(NVSHMEMX_TEAM_NODE);
  if (nvshmem_team_t team = 0; argument == "team") {
    nvshmem_team_split_strided(team, 2, 1, 2, nullptr, 0, &team);
    if (nvshmem_my_pe() == 2) nvshmem_barrier(team);
  }
  if (argument == "stream" && !odd_one) nvshmemx_barrier_all_on_stream(nullptr);
  nvshmem_finalize();
  puts("went on");
}

SCENARIO(bad_call) {
  static int not_symmetric[2];
  if (argument == "before init") nvshmem_barrier_all();
  nvshmem_init();
  auto* const words = zeroed<uint64_t>(2);
  auto* const ints = reinterpret_cast<int*>(words);
  if (argument == "double free") nvshmem_free(words);
  if (argument == "double free") nvshmem_free(words);
  if (nvshmem_my_pe() == 1) {
    printf("earlier output\n");
    if (argument == "pe") nvshmem_int_p(ints, 1, 7);
    if (argument == "address") nvshmemx_int_put_on_stream(not_symmetric, ints, 1, 0, nullptr);
    if (argument == "peer address") nvshmem_int_g(static_cast<int*>(nvshmem_ptr(ints, 0)), 0);
    if (argument == "length") nvshmem_getmem(not_symmetric, ints, size_t{1} << 40, 0);
    if (argument == "count") nvshmem_int_put(ints, ints, SIZE_MAX, 0);
    if (argument == "null") nvshmem_int_put(ints, nullptr, 1, 0);
    if (argument == "stride") nvshmem_int_iput(ints, ints, 0, 1, 1, 0);
    if (argument == "misaligned")
      nvshmem_uint64_atomic_inc(reinterpret_cast<uint64_t*>(ints + 1), 0);
    if (argument == "compare") nvshmem_int_test(ints, 17, 0);
    if (argument == "signal") nvshmemx_signal_op(words, 1, 3, 0);
    if (argument == "alignment") nvshmem_align(48, 8);
  }
  nvshmem_finalize();
}

/// On a GPU, PE 0 leaves the waiting to a kernel.
void wait_inside_isomem(int* flag) {
  if (isomem_uses_gpu() && nvshmem_my_pe() == 0) {
    wait_in_kernel<<<2, 64>>>(flag, 1);
    nvshmem_finalize();
  } else {
    nvshmem_int_wait_until(flag, NVSHMEM_CMP_NE, 0);
  }
  puts("the wait returned");
}

/// The last PE goes, in the way that the argument names, while the others wait.
SCENARIO(one_goes) {
  nvshmem_init();
  int* const flag = zeroed<int>();
  printf("buffered output\n");
  if (nvshmem_my_pe() != nvshmem_n_pes() - 1)
    return argument == "returns" ? wait_inside_isomem(flag) : wait_in_vain(flag);
  usleep(300000);
  if (argument == "killed") raise(SIGKILL);
  if (argument == "fails with an owner") owned.reset(flag);
  if (argument.rfind("fails", 0) == 0) exit(3);
  if (argument == "terminated") {
    wait_in_kernel<<<1, 1>>>(flag, 1);
    kill(getpid(), SIGTERM);
    pause();
  }
  if (argument == "returns") return;
  if (argument == "host exit") nvshmem_global_exit(5);
  if (argument == "clean exit") nvshmem_global_exit(0);
  if (argument == "kernel exit") {
    exit_from_kernel<<<1, 1>>>(5);
    cudaDeviceSynchronize();
    puts("the wait returned");
  }
}

__global__ void meet_in_kernel(int* data, bool reduces) {
  reduces ? nvshmemx_int_sum_reduce_block(NVSHMEM_TEAM_WORLD, data, data, 1)
          : nvshmemx_barrier_block(NVSHMEM_TEAM_WORLD);
}

/// The last PE exits with no finalize, and the others wait as the argument says.
SCENARIO(needs_a_leaver) {
  nvshmem_init();
  int* const word = zeroed<int>();
  isomem_team_use_copy_engines(NVSHMEM_TEAM_WORLD, 1);
  if (nvshmem_my_pe() == nvshmem_n_pes() - 1) return usleep(300000), print_time_of_fault();
  if (argument == "variable") wait_in_kernel<<<2, 64>>>(word, 1);
  if (argument == "barrier" || argument == "reduce")
    meet_in_kernel<<<1, 64>>>(word, argument == "reduce");
  if (argument == "engines")
    nvshmemx_int_broadcast_on_stream(NVSHMEM_TEAM_WORLD, word, word, 1, 0, nullptr);
  if (argument == "hosts") nvshmem_my_pe() == 0 ? nvshmem_barrier_all() : void(pause());
  if (isomem_uses_gpu()) cudaDeviceSynchronize();
  puts("the wait returned");
}

/// PE 0's kernel waits for its own host, which sleeps and then computes, after PE 1 has exited.
SCENARIO(own_signal) {
  nvshmem_init();
  int* const flag = zeroed<int>();
  if (nvshmem_my_pe() == 1) return;
  wait_in_kernel<<<1, 1>>>(flag, 1);
  if (usleep(1500000) != 0) puts("the sleep was cut short");
  for (const clock_t start = clock(); clock() - start < 2 * CLOCKS_PER_SEC;) continue;
  nvshmem_int_p(flag, 1, 0);
  cudaDeviceSynchronize();
  puts("the wait returned");
}

/// All but the last PE wait for a second thread of PE 0.
SCENARIO(late_signal) {
  nvshmem_init();
  int* const flag = zeroed<int>();
  const int last = nvshmem_n_pes() - 1;
  if (nvshmem_my_pe() == last) return argument == "returns" ? void() : nvshmem_finalize();
  if (nvshmem_my_pe() != 0) return wait_in_vain(flag, 1);
  std::thread late([=] {
    sleep(4);
    for (int pe = 0; pe < last; ++pe) nvshmem_int_p(flag, 1, pe);
  });
  wait_in_vain(flag, 1);
  late.join();
}

/// The last PE dies, and its child lives until its input ends.
SCENARIO(leave_a_child) {
  nvshmem_init();
  if (argument == "outlive") isomem_outlive_peers();
  if (nvshmem_my_pe() == nvshmem_n_pes() - 1) {
    if (fork() != 0) raise(SIGKILL);
    getchar();
    _exit(0);
  }
  nvshmem_barrier_all();
  isomem_shrink(nullptr);
  exchange();
  nvshmem_finalize();
}

/// PE 0 fails while the last PE cannot listen.
SCENARIO(fail_unheard) {
  nvshmem_init();
  int* const process = zeroed<int>();
  *process = getpid();
  nvshmem_barrier_all();
  if (nvshmem_my_pe() != 0) pause();
  const int late = nvshmem_int_g(process, nvshmem_n_pes() - 1);
  kill(late, SIGSTOP);
  usleep(100000);
  print_time_of_fault();
  argument == "exit" ? exit(1) : nvshmem_int_p(process, 0, -1);
}

__global__ void broadcast_from(int root, int* data) {
  nvshmem_int_broadcast(NVSHMEM_TEAM_WORLD, data, data, 1, root);
}

SCENARIO(bad_collective) {
  nvshmem_init();
  int* const data = zeroed<int>(8);
  nvshmem_team_t team = NVSHMEM_TEAM_WORLD;
  int result = 1;
  if (argument == "team") result = nvshmem_int_sum_reduce(17, data, data, 1);
  if (argument == "root")
    result = nvshmemx_int_broadcast_on_stream(team, data, data, 1, 2, nullptr);
  if (argument == "overlap") result = nvshmem_int_alltoall(team, data, data + 1, 1);
  if (argument == "split") result = nvshmem_team_split_strided(team, 1, 1, 2, nullptr, 0, &team);
  if (argument == "groups")
    result = nvshmem_team_split_strided(team, 0, 1, 1 + nvshmem_my_pe(), nullptr, 0, &team);
  if (argument == "count") nvshmem_int_sum_reduce(team, data, data, 1 + nvshmem_my_pe());
  if (argument == "predefined") nvshmem_team_destroy(team);
  if (argument == "kernel") broadcast_from<<<1, 1>>>(9, data);
  printf("%s\n", result != 0 ? "refused" : "accepted");
  nvshmem_finalize();
}

}  // namespace
