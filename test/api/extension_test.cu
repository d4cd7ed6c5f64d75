// What Isomem adds to the collectives: channels, grids, batches, copy engines and users' buffers.
#include "api/teams.h"

#ifdef ISOMEM_VERSION

#include <dlfcn.h>

#include <isomem/collectives.cuh>

namespace {

int triangle() { return n_pes() * (n_pes() - 1) / 2; }

std::vector<int> ramp(int first, size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// What `rounds` sums in place make of `ramp(pe, count)`.
std::vector<int> summed_ramp(size_t count, int rounds) {
  std::vector<int> values(count);
  for (size_t i = 0; i < count; ++i) {
    auto value = static_cast<unsigned>(i * n_pes() + triangle());
    for (int round = 1; round < rounds; ++round) value *= n_pes();
    values[i] = static_cast<int>(value);
  }
  return values;
}

__global__ void sum_on_own_channel(int* data, size_t count, int rounds) {
  const isomem::Channel channel(NVSHMEM_TEAM_WORLD, static_cast<int>(blockIdx.x));
  int* const mine = data + blockIdx.x * count;
  for (int i = 0; i < rounds; ++i)
    isomem::reduce(isomem::Block{}, channel, mine, mine, count, isomem::Op::sum);
  isomem::barrier(isomem::Block{}, channel);
}

/// Threads write and read other elements than their block's share of the collective.
__global__ void sum_as_a_grid(int* data, int* result, size_t count) {
  const size_t threads = size_t{gridDim.x} * blockDim.x;
  const size_t thread = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (size_t i = thread; i < count; i += threads) data[i] = nvshmem_my_pe() + static_cast<int>(i);
  isomem::reduce(isomem::Grid{}, NVSHMEM_TEAM_WORLD, data, data, count, isomem::Op::sum);
  isomem::broadcast(isomem::Grid{}, NVSHMEM_TEAM_WORLD, data + count, data, count, 0);
  for (size_t i = thread; i < count; i += threads) result[i] = data[count + i];
  isomem::barrier(isomem::Grid{}, NVSHMEM_TEAM_WORLD);
}

__global__ void call_badly(float* data, int* results) {
  using isomem::Thread;
  results[0] = isomem::broadcast(Thread{}, NVSHMEM_TEAM_INVALID, data, data + 1, 1, 0);
  results[1] = isomem::broadcast(Thread{}, 4000, data, data + 1, 1, 0);
  results[2] = isomem::broadcast(Thread{}, NVSHMEM_TEAM_WORLD, data, data + 1, 1, nvshmem_n_pes());
  results[3] = isomem::barrier(Thread{}, {NVSHMEM_TEAM_WORLD, isomem::channels});
  results[4] = isomem::reduce(Thread{}, NVSHMEM_TEAM_WORLD, data, data + 1, 1, isomem::Op::bit_xor);
}

__global__ void hold_sm(volatile int* started, const volatile int* released) {
  started[blockIdx.x] = 1;
  for (const long long start = clock64(); *released == 0 && clock64() - start < 6000000000;)
    __nanosleep(10000);
}

template <class Work>
void replay(int times, Work work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  require(cudaStreamBeginCapture(test_stream(), cudaStreamCaptureModeGlobal));
  work();
  require(cudaStreamEndCapture(test_stream(), &graph));
  require(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  for (int i = 0; i < times; ++i) require(cudaGraphLaunch(runnable, test_stream()));
  settle();
  require(cudaGraphExecDestroy(runnable));
  require(cudaGraphDestroy(graph));
}

/// The driver, which the tests do not link because they also run where there is none.
#define DRIVER(name) \
  reinterpret_cast<decltype(&name)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

}  // namespace

TEST_CASE("blocks run collectives on one team at the same time", "[gpu]") {
  const size_t count = GENERATE(10, 30000);
  const Symmetric<int> data(ramp(me(), isomem::channels * count));
  sum_on_own_channel<<<isomem::channels, 64>>>(data, count, 5);
  settle();
  CHECK(data.read() == summed_ramp(isomem::channels * count, 5));
}

TEST_CASE("a whole grid runs one collective", "[gpu]") {
  const size_t count = GENERATE(3, 500001);
  const Symmetric<int> data(2 * count);
  for (const int blocks : {1, 7, 40}) {
    const Symmetric<int> result(count);
    sum_as_a_grid<<<blocks, 64>>>(data, result, count);
    settle();
    CHECK(first_difference(result.read(), summed_ramp(count, 1)) == count);
  }
}

TEST_CASE("a kernel's bad team, root, channel or operation is an error, and changes nothing",
          "[gpu]") {
  const Symmetric<float> data(std::vector<float>{1, 2});
  const Symmetric<int> results(5);
  call_badly<<<1, 1>>>(data, results);
  settle();
  CHECK(results.read() == std::vector<int>(5, NVSHMEMX_ERROR_INVALID_VALUE));
  CHECK(data.read() == std::vector<float>{1, 2});
}

TEST_CASE("collectives replay in a graph", "[gpu]") {
  const size_t count = GENERATE(10, 5000, 500000);
  const bool by_engines = GENERATE(false, true);
  const Symmetric<int> data(ramp(me(), count));
  const Symmetric<int> copy(count);
  const nvshmem_team_t team = second_world();
  isomem_team_use_copy_engines(team, by_engines ? 1 : 0);
  replay(7, [&] {
    nvshmemx_int_sum_reduce_on_stream(team, data, data, count, test_stream());
    nvshmemx_int_broadcast_on_stream(team, copy, data, count, n_pes() - 1, test_stream());
  });
  isomem_team_use_copy_engines(team, 0);
  CHECK(first_difference(copy.read(), summed_ramp(count, 7)) == count);
}

TEST_CASE("a batch keeps the order of its collectives and of the calls among them") {
  constexpr size_t large = 100000;
  const Symmetric<int> small(ramp(me(), 10));
  const Symmetric<int> big(ramp(me(), large));
  const Symmetric<int> copies(20);
  const Symmetric<double> other(std::vector<double>{1.5 * me()});
  const nvshmem_team_t team = second_world();
  cudaStream_t stream = test_stream();
  isomem_batch_begin();
  for (int i = 0; i < 19; ++i)
    nvshmemx_int_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, small, small, 10, stream);
  nvshmemx_int_get_on_stream(copies, small, 10, me(), stream);
  isomem_batch_begin();
  nvshmemx_double_max_reduce_on_stream(team, other, other, 1, stream);
  isomem_batch_end();
  nvshmemx_int_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, big, big, large, stream);
  nvshmemx_int_broadcast_on_stream(NVSHMEM_TEAM_WORLD, copies + 10, big, 10, 0, stream);
  isomem_batch_end();
  settle();

  auto expected = summed_ramp(10, 19);
  for (const int value : summed_ramp(10, 1)) expected.push_back(value);
  CHECK(copies.read() == expected);
  CHECK(other.read()[0] == 1.5 * (n_pes() - 1));
}

TEST_CASE("scatter and gather work in place", "[algorithm]") {
  const size_t count = GENERATE(3, 20000);
  const Symmetric<int> data(me() == 0 ? ramp(1, count * n_pes())
                                      : std::vector<int>(count * n_pes()));
  int* const part = data + me() * count;
  const int last = n_pes() - 1;
  CHECK(nvshmemx_int_scatter_on_stream(NVSHMEM_TEAM_WORLD, part, data, count, 0, test_stream()) ==
        0);
  CHECK(nvshmemx_int_gather_on_stream(NVSHMEM_TEAM_WORLD, data, part, count, last, test_stream()) ==
        0);
  settle();
  if (me() == last) CHECK(data.read() == ramp(1, count * n_pes()));
}

TEST_CASE("a batch of small collectives is one launch", "[gpu][mapped]") {
  const Symmetric<int> data(ramp(me(), 10));
  cudaGraph_t graph = nullptr;
  size_t nodes = 0;
  require(cudaStreamBeginCapture(test_stream(), cudaStreamCaptureModeGlobal));
  isomem_batch_begin();
  for (int i = 0; i < 10; ++i)
    nvshmemx_int_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, data + i, data + i, 1, test_stream());
  isomem_batch_end();
  require(cudaStreamEndCapture(test_stream(), &graph));
  require(cudaGraphGetNodes(graph, nullptr, &nodes));
  CHECK(nodes == 1);
  require(cudaGraphDestroy(graph));
}

TEST_CASE("a copy-engine alltoall finishes while another kernel holds every SM", "[gpu][mapped]") {
  const size_t bytes = GENERATE(100, 1 << 20);
  const Symmetric<uint8_t> source(std::vector<uint8_t>(bytes * n_pes(), 1 + me()));
  const Symmetric<uint8_t> dest(bytes * n_pes());
  isomem_team_use_copy_engines(NVSHMEM_TEAM_SHARED, 1);

  // Under MPS the PEs' shares of the GPU may overlap, so only the first fills its share.
  int blocks = 0;
  require(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
  blocks = me() == 0 ? 2 * blocks : 0;
  const auto flags = visible<int>(blocks + 1);
  volatile int* const started = flags.get();
  cudaStream_t busy = nullptr;
  require(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  // MPS gives a process few hardware queues. Streams of different priority do not share one.
  cudaStream_t urgent = nullptr;
  require(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, -1));
  if (blocks != 0) hold_sm<<<blocks, 1024, 0, busy>>>(started, started + blocks);
  for (int i = 0; i < blocks; ++i) {
    while (started[i] == 0) std::this_thread::yield();
  }

  nvshmemx_alltoallmem_on_stream(NVSHMEM_TEAM_SHARED, dest, source, bytes, urgent);
  require(cudaStreamSynchronize(urgent));
  CHECK((blocks == 0 || cudaStreamQuery(busy) == cudaErrorNotReady));
  started[blocks] = 1;
  settle();
  require(cudaStreamDestroy(busy));
  require(cudaStreamDestroy(urgent));
  isomem_team_use_copy_engines(NVSHMEM_TEAM_SHARED, 0);

  std::vector<uint8_t> expected;
  for (int pe = 0; pe < n_pes(); ++pe) expected.insert(expected.end(), bytes, 1 + pe);
  CHECK(first_difference(dest.read(), expected) == expected.size());
}

TEST_CASE("a framework's own VMM buffer becomes symmetric", "[gpu]") {
  constexpr size_t bytes = 4 << 20;
  constexpr size_t count = bytes / sizeof(int);
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED,
                                 CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 {CU_MEM_LOCATION_TYPE_DEVICE}};
  require(cudaGetDevice(&properties.location.id));
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr address = 0;
  REQUIRE(DRIVER(cuMemCreate)(&handle, bytes, &properties, 0) == CUDA_SUCCESS);
  REQUIRE(DRIVER(cuMemAddressReserve)(&address, bytes, 0, 0, 0) == CUDA_SUCCESS);
  REQUIRE(DRIVER(cuMemMap)(address, bytes, 0, handle, 0) == CUDA_SUCCESS);
  REQUIRE(DRIVER(cuMemSetAccess)(address, bytes, &access, 1) == CUDA_SUCCESS);
  void* const buffer = reinterpret_cast<void*>(address);

  for (int round = 0; round < 2; ++round) {
    auto values = ramp(me(), count);
    copy_bytes(buffer, values.data(), bytes);
    int* const symmetric = static_cast<int*>(nvshmemx_buffer_register_symmetric(buffer, bytes, 0));
    REQUIRE(symmetric != nullptr);
    CHECK(nvshmem_int_g(symmetric + count - 1, next_pe()) ==
          next_pe() + static_cast<int>(count) - 1);
    CHECK(nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, symmetric, symmetric, count) == 0);
    CHECK(nvshmemx_buffer_unregister_symmetric(symmetric, bytes) == 0);
    CHECK(nvshmem_ptr(symmetric, me()) == nullptr);
    copy_bytes(values.data(), buffer, bytes);
    CHECK(first_difference(values, summed_ramp(count, 1)) == count);
  }
  DRIVER(cuMemUnmap)(address, bytes);
  DRIVER(cuMemAddressFree)(address, bytes);
  DRIVER(cuMemRelease)(handle);
}

TEST_CASE("a buffer that is not VMM memory is refused on every PE") {
  int on_the_stack = 0;
  CHECK(nvshmemx_buffer_register_symmetric(&on_the_stack, sizeof(on_the_stack), 0) == nullptr);
  CHECK(nvshmemx_buffer_unregister_symmetric(+Symmetric<int>(1), 4) != 0);
}

#endif
