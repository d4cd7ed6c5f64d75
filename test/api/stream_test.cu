// Streams, graphs and launches.
#include "api/support.h"

namespace {

__global__ void add_one(int* value) { ++*value; }
__global__ void accumulate(int* sum, const int* a, const int* b, const short* c) {
  *sum += *a + *b + *c;
}

__global__ void wait_for(uint64_t* signal, uint64_t value, volatile int* started) {
  if (threadIdx.x != 0) return;
  started[blockIdx.x] = 1;
  nvshmem_signal_wait_until(signal, NVSHMEM_CMP_GE, value);
}

__global__ void count_blocks(int* count) {
  if (threadIdx.x == 0) nvshmem_int_atomic_inc(count, nvshmem_my_pe());
  if (blockIdx.x == 0) nvshmemx_barrier_all_block();
}

/// Returns once a block that waits for `signal` is running on each of `blocks`.
std::shared_ptr<int[]> start_waiters(int blocks, int threads, uint64_t* signal, uint64_t value) {
  auto started = visible<int>(blocks);
  wait_for<<<blocks, threads, 0, test_stream()>>>(signal, value, started.get());
  require(cudaGetLastError());
  for (int i = 0; i < blocks; ++i) {
    while (static_cast<volatile int*>(started.get())[i] == 0) std::this_thread::yield();
  }
  return started;
}

}  // namespace

TEST_CASE("on-stream calls replay in a graph", "[gpu][isomem]") {
  constexpr int replays = 50;
  const Symmetric<int> mine(std::vector<int>{1000 * me()});
  const Symmetric<int> inbox(3);
  const Symmetric<short> narrow(1);
  const Symmetric<int> sum(1);
  const Symmetric<uint64_t> signal(1);
  cudaStream_t stream = test_stream();

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add_one<<<1, 1, 0, stream>>>(mine);
  nvshmemx_short_p_on_stream(narrow, 3, next_pe(), stream);
  nvshmemx_int_put_signal_on_stream(inbox, mine, 1, signal, 1, NVSHMEM_SIGNAL_SET, next_pe(),
                                    stream);
  nvshmemx_signal_wait_until_on_stream(signal, NVSHMEM_CMP_EQ, 1, stream);
  nvshmemx_int_get_on_stream(inbox + 1, mine, 1, previous_pe(), stream);
  accumulate<<<1, 1, 0, stream>>>(sum, inbox, inbox + 1, narrow);
  nvshmemx_signal_op_on_stream(signal, 0, NVSHMEM_SIGNAL_SET, me(), stream);
  nvshmemx_short_p_on_stream(narrow, 0, me(), stream);
  nvshmemx_quiet_on_stream(stream);
  nvshmemx_barrier_all_on_stream(stream);
  require(cudaStreamEndCapture(stream, &graph));
  require(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  for (int i = 0; i < replays; ++i) require(cudaGraphLaunch(runnable, stream));
  settle();

  CHECK(sum.read()[0] == replays * (2000 * previous_pe() + 3) + replays * (replays + 1));
  require(cudaGraphExecDestroy(runnable));
  require(cudaGraphDestroy(graph));
}

TEST_CASE("a kernel that fills the GPU can wait for host calls, and holds up no host barrier",
          "[gpu][isomem]") {
  const Symmetric<uint64_t> signal(1);
  const Symmetric<int> data(1);
  int blocks = 0;
  REQUIRE(nvshmemx_collective_launch_query_gridsize(reinterpret_cast<void*>(wait_for), 1024,
                                                    nullptr, 0, &blocks) == 0);
  // Under MPS the PEs' shares of the GPU may overlap, so only one fills its share.
  const auto started = me() == 0 ? start_waiters(blocks, 1024, signal, 1) : nullptr;
  nvshmem_barrier_all();
  nvshmem_int_p(data, 7, next_pe());
  nvshmem_barrier_all();
  CHECK(nvshmem_int_g(data, me()) == 7);
  untyped::signal_op(At<Scope::host>{}, +signal, 1, NVSHMEM_SIGNAL_SET, me());
  settle();
}

TEST_CASE("collective launch runs the largest resident grid, and refuses a larger one", "[gpu]") {
  const Symmetric<int> count(1);
  int* argument = count;
  void* arguments[] = {static_cast<void*>(&argument)};
  const void* const kernel = reinterpret_cast<void*>(count_blocks);
  int blocks = 0;
  REQUIRE(nvshmemx_collective_launch_query_gridsize(kernel, 256, arguments, 0, &blocks) == 0);
  // On a shared GPU, NVIDIA's largest grids do not fit side by side.
  if (!is_isomem) blocks /= 2;
  CHECK(nvshmemx_collective_launch(kernel, is_isomem ? dim3(0, 0, 0) : dim3(blocks), 256, arguments,
                                   0, test_stream()) == 0);
  CHECK(nvshmemx_collective_launch(kernel, 2, 256, arguments, 0, test_stream()) == 0);
  settle();
  CHECK(count.read()[0] == blocks + 2);
  for (const dim3 grid : {dim3(100 * blocks), dim3(1, 0, 1)}) {
    if (!is_isomem) break;  // NVIDIA's prints an error, but returns 0.
    CHECK(nvshmemx_collective_launch(kernel, grid, 256, arguments, 0, test_stream()) ==
          NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED);
  }
}

#ifdef ISOMEM_VERSION

namespace {

/// Overwrites the source of a non-blocking put as soon as `flush` allows.
struct Flush : Body {
  uint8_t* dest;
  uint8_t* source;
  const uint8_t* zeros;
  size_t bytes;
  int me;
  int pe;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    untyped::put_nbi(at, dest, source, bytes, pe);
#ifdef __CUDA_ARCH__
    Where::value == Scope::block  ? nvshmemx_flush_block()
    : Where::value == Scope::warp ? nvshmemx_flush_warp()
                                  : nvshmemx_flush();
#else
    Where::value == Scope::stream ? nvshmemx_flush_on_stream(at.stream) : nvshmemx_flush();
#endif
    untyped::get(at, source, zeros, bytes, me);
  }
};

}  // namespace

TEST_CASE("after flush a put's source may change") {
  constexpr size_t bytes = 200000;
  const Symmetric<uint8_t> zeros(bytes);
  for (const Scope scope : scopes()) {
    const Symmetric<uint8_t> source(pattern(me(), bytes));
    const Symmetric<uint8_t> dest(bytes);
    run(scope, Flush{{}, dest, source, zeros, bytes, me(), next_pe()});
    CHECK(dest.read() == pattern(previous_pe(), bytes));
  }
}

#endif
