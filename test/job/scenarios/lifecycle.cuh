// Jobs that start and end.
#pragma once

#include "job/scenarios/support.cuh"

namespace {

__global__ void keep_putting(int* data, size_t count, int pe) {
  for (int i = 0; i < 2000; ++i) nvshmemx_int_put_block(data, data + count, count, pe);
}

size_t mappings(const char* access) {
  size_t count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    count += line.find(access) != std::string::npos ? 1 : 0;
  return count;
}

void init_with(const nvshmemx_uniqueid_t& id, int rank, int size) {
  nvshmemx_init_attr_t attributes;
  memset(&attributes, 0xee, sizeof(attributes));  // Programs leave it uninitialised.
  nvshmemx_set_attr_uniqueid_args(rank, size, &id, &attributes);
  nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
}

/// For any launcher. The PE that the argument names never calls init.
SCENARIO(place) {
  for (const char* variable : {"PMI_RANK", "PMIX_RANK", "RANK"}) {
    if (const char* rank = std::getenv(variable); rank != nullptr && argument == rank) pause();
  }
  nvshmem_init();
  const auto in = [](nvshmem_team_t team) {
    return std::to_string(nvshmem_team_my_pe(team)) + "/" +
           std::to_string(nvshmem_team_n_pes(team));
  };
  printf("PE %d is %s on its node and %s across\n", nvshmem_my_pe(), in(NVSHMEMX_TEAM_NODE).c_str(),
         in(NVSHMEMX_TEAM_SAME_MYPE_NODE).c_str());
  exchange();
  nvshmem_finalize();
  if (argument != "twice") return;
  nvshmem_init();
  exchange();
}

SCENARIO(unique_id) {
  nvshmemx_uniqueid_t id;
  printf("%s\n", nvshmemx_get_uniqueid(&id) == 0 ? "made" : "refused");
}

SCENARIO(stages) {
  const auto report = [](const char* when) {
    printf("%s: status %d\n", when, std::min(nvshmemx_init_status(), 2));
  };
  report("at first");
  if (argument == "chosen") cudaSetDevice(0);
  argument == "thread" ? std::thread(nvshmem_init).join() : nvshmem_init();
  report("after init");
  argument == "thread" ? std::thread(exchange).join() : exchange();
  report("after malloc");
  nvshmemx_hostlib_init_attr(0, nullptr);
  nvshmem_finalize();
  report("after the inner finalize");
  exchange();
  nvshmemx_hostlib_finalize();
  report("at last");
}

SCENARIO(cycles) {
  const int cycles = argument.empty() ? 20 : std::stoi(argument);
  std::array<size_t, 5> first{};
  for (int cycle = 0; cycle < cycles; ++cycle) {
    nvshmemx_uniqueid_t unused;
    nvshmemx_get_uniqueid(&unused);
    nvshmem_init();
    exchange();
    // While all PEs are in the same state, since they may share the GPU.
    size_t available = 0;
    size_t total = 0;
    if (isomem_uses_gpu()) cudaMemGetInfo(&available, &total);
    nvshmem_finalize();
    usleep(2000);  // A joined thread lingers in /proc for a moment.
    const std::array<size_t, 5> now{entries("/proc/self/fd"), entries("/proc/self/task"),
                                    mappings("rw-s"), total - available, mappings("")};
    if (cycle == 1) first = now;
    if (cycle != cycles - 1) continue;
    printf("growth: %zd descriptors, %zd threads, %zd mappings, %zd bytes on the GPU\n",
           now[0] - first[0], now[1] - first[1], now[2] - first[2], now[3] - first[3]);
    // The C library keeps a few stacks and arenas for later threads.
    printf("private mappings %s\n", now[4] <= first[4] + 16 ? "are flat" : "grow");
  }
}

SCENARIO(regroup) {
  nvshmem_init();
  const int old_rank = nvshmem_my_pe();
  auto* const shared = zeroed<nvshmemx_uniqueid_t>();
  nvshmemx_uniqueid_t id;
  nvshmemx_get_uniqueid(&id);
  nvshmem_putmem(shared, &id, sizeof(id), old_rank);
  nvshmem_barrier_all();
  nvshmem_getmem(&id, shared, sizeof(id), old_rank | 1);  // Made by the new job's last PE.
  if (argument != "nested") nvshmem_finalize();
  init_with(id, old_rank % 2, 2);
  exchange();
  nvshmem_finalize();
}

SCENARIO(growth_fails) {
  if (launcher_rank() == 1) setenv("NVSHMEM_MAX_MEMORY_PER_GPU", "70M", 1);
  nvshmem_init();
  printf("large: %s\n", nvshmem_malloc(100 << 20) == nullptr ? "null" : "memory");
  printf("small: %s\n", nvshmem_malloc(67 << 20) == nullptr ? "null" : "memory");
  exchange();
  nvshmem_finalize();
}

/// Makes one stage of init fail on PE 1.
SCENARIO(init_fails) {
  const auto limit = [](int resource, rlim_t value) {
    const rlimit both{value, value};
    setrlimit(resource, &both);
  };
  if (launcher_rank() == 1) {
    if (argument == "setting") setenv("NVSHMEM_CUMEM_GRANULARITY", "lots", 1);
    if (argument == "addresses") limit(RLIMIT_AS, size_t{4} << 30);
    if (argument == "memory") limit(RLIMIT_FSIZE, 1 << 20);
    if (argument == "layout") isomem_register_unit([]() -> void* { return nullptr; }, 999);
    if (argument == "absent") return;
    if (argument == "gpu") {
      setenv("ISOMEM_BACKEND", "cuda", 1);
      setenv("CUDA_VISIBLE_DEVICES", "", 1);
    }
  }
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  if (argument == "number") attributes.args.cuda_device_id = 99 * launcher_rank();
  const int result = nvshmemx_hostlib_init_attr(0, &attributes);
  printf("init %s, status %d\n", result == 0 ? "succeeded" : "failed", nvshmemx_init_status());
}

SCENARIO(no_finalize) {
  nvshmem_init();
  constexpr size_t count = 1 << 16;
  int* const data = zeroed<int>(2 * count);
  const int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
  if (isomem_uses_gpu()) {
    keep_putting<<<1, 256>>>(data, count, next);
    wait_in_kernel<<<1, 1>>>(data, 1);
  }
  std::thread([=] {
    while (!isomem_uses_gpu()) nvshmem_int_put(data, data + count, count, next);
  }).detach();
  usleep(20000 * nvshmem_my_pe());
}

/// The first use of each of the library's kernels comes while a waiting kernel is resident.
SCENARIO(first_use) {
  nvshmem_init();
  auto* const words = zeroed<uint64_t>(4);
  int* const flag = zeroed<int>();
  const int me = nvshmem_my_pe();
  cudaStream_t waiting = nullptr;
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  wait_in_kernel<<<1, 1, 0, waiting>>>(flag, 1);
  nvshmemx_uint64_iput_on_stream(words, words + 1, 1, 1, 1, me, stream);
  nvshmemx_uint64_put_signal_on_stream(words, words + 1, 1, words + 2, 1, NVSHMEM_SIGNAL_ADD, me,
                                       stream);
  nvshmemx_signal_wait_until_on_stream(words + 2, NVSHMEM_CMP_EQ, 1, stream);
  nvshmemx_barrier_all_on_stream(stream);
  nvshmemx_uint64_max_reduce_on_stream(NVSHMEM_TEAM_WORLD, words, words, 1, stream);
  nvshmemx_uint64_broadcast_on_stream(NVSHMEM_TEAM_WORLD, words, words, 1, 0, stream);
  isomem_batch_begin();
  nvshmemx_uint64_broadcast_on_stream(NVSHMEM_TEAM_WORLD, words, words, 1, 0, stream);
  isomem_batch_end();
  cudaStreamSynchronize(stream);
  nvshmem_free(nvshmem_calloc(1, 100 << 20));
  nvshmem_int_atomic_inc(flag, me);
  printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
  nvshmem_finalize();
}

void print_sum() {
  auto* const data = zeroed<float>(1 << 16);
  nvshmem_float_p(data, nvshmem_my_pe() == 0 ? 0x1p24F : 1.F, nvshmem_my_pe());
  nvshmem_float_sum_reduce(NVSHMEM_TEAM_WORLD, data, data, 1 << 16);
  // In rank order the ones are lost, but the emulated switch adds them up first.
  printf("added %s\n",
         nvshmem_float_g(data, nvshmem_my_pe()) == 0x1p24F ? "in rank order" : "by the switch");
}

SCENARIO(multicast) {
  if (argument == "fails" && launcher_rank() == 1) {
    // Room for the job's addresses, but not for their alias.
    const rlimit both{size_t{46} << 30, size_t{46} << 30};
    setrlimit(RLIMIT_AS, &both);
  }
  nvshmem_init();
  print_sum();
  nvshmem_malloc(100 << 20);
  print_sum();
  nvshmem_finalize();
}

SCENARIO(footprint) {
  nvshmem_init();
  exchange();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  printf("%s\n", usage.ru_maxrss < 64 << 10 ? "small" : "large");
  nvshmem_finalize();
}

/// Stays alive, so that a test can look at the job from outside.
SCENARIO(linger) {
  nvshmem_init();
  nvshmem_barrier_all();
  printf("%d\n", getpid());
  fflush(stdout);
  pause();
}

}  // namespace
