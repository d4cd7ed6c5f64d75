#pragma once

#include <isomem/recovery.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#define SCENARIO(name)                                           \
  void name();                                                   \
  const bool has_##name = scenarios.emplace(#name, name).second; \
  void name()

namespace {

std::map<std::string, void (*)()> scenarios;
std::string argument;
std::unique_ptr<int, void (*)(void*)> owned(nullptr, nvshmem_free);

int launcher_rank() {
  const char* const rank = std::getenv("ISOMEM_RANK");
  return std::stoi(rank != nullptr ? rank : std::getenv("PMI_RANK"));
}

template <class T>
T* zeroed(size_t count = 1) {
  return static_cast<T*>(nvshmem_calloc(count, sizeof(T)));
}

/// Prints what the previous PE sent.
void exchange() {
  int* const inbox = zeroed<int>();
  nvshmem_int_p(inbox, nvshmem_my_pe(), (nvshmem_my_pe() + 1) % nvshmem_n_pes());
  nvshmem_barrier_all();
  printf("PE %d of %d got %d\n", nvshmem_my_pe(), nvshmem_n_pes(),
         nvshmem_int_g(inbox, nvshmem_my_pe()));
  nvshmem_free(inbox);
}

__global__ void wait_in_kernel(int* flag, int rounds) {
  for (int i = 0; i < rounds; ++i) nvshmem_int_wait_until(flag, NVSHMEM_CMP_NE, 0);
}

/// Waits for what never comes, in a kernel if there is a GPU.
void wait_in_vain(int* flag, int rounds = 1000000) {
  if (isomem_uses_gpu()) {
    wait_in_kernel<<<2, 64>>>(flag, rounds);
    cudaDeviceSynchronize();
  } else {
    nvshmem_int_wait_until(flag, NVSHMEM_CMP_NE, 0);
  }
  puts("the wait returned");
  fflush(stdout);
}

/// For `seconds_after_fault`.
void print_time_of_fault() {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  printf("the fault comes at %.3f\n", now.count());
}

size_t entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

}  // namespace
