#include "measure.h"

namespace perftest {
namespace {

constexpr size_t padding = 4096;

template <class Work>
double on_host_clock(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

template <class Work>
double on_gpu_clock(cudaStream_t stream, Work work) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&stop));
  nvshmemx_barrier_all_on_stream(stream);
  require(cudaEventRecord(start, stream));
  work();
  require(cudaEventRecord(stop, stream));
  require(cudaEventSynchronize(stop));
  float milliseconds = 0;
  require(cudaEventElapsedTime(&milliseconds, start, stop));
  require(cudaEventDestroy(start));
  require(cudaEventDestroy(stop));
  return 1e3 * milliseconds;
}

template <class Work>
cudaGraphExec_t capture(cudaStream_t stream, Work work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  require(cudaStreamEndCapture(stream, &graph));
  require(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  require(cudaGraphDestroy(graph));
  require(cudaGraphUpload(runnable, stream));
  require(cudaStreamSynchronize(stream));
  return runnable;
}

void clear(void* address, size_t bytes) {
  if (on_gpu()) {
    require(cudaMemset(address, 0, bytes));
    require(cudaDeviceSynchronize());
  } else {
    std::memset(address, 0, bytes);
  }
}

}  // namespace

std::map<std::string, std::map<std::string, Benchmark>>& benchmarks() {
  static std::map<std::string, std::map<std::string, Benchmark>> all;
  return all;
}

std::vector<char> fetch(const void* address, size_t bytes) {
  std::vector<char> copy(bytes);
  copy_bytes(copy.data(), address, bytes);
  return copy;
}

double slowest(double mine) {
  static auto* const shared = static_cast<double*>(nvshmem_malloc(sizeof(double)));
  copy_bytes(shared, &mine, sizeof(mine));
  nvshmem_barrier_all();
  for (int pe = 0; pe < nvshmem_n_pes(); ++pe) mine = std::max(mine, nvshmem_double_g(shared, pe));
  nvshmem_barrier_all();
  return mine;
}

void Operation::prepare(const Buffers& buffers) {
  std::vector<char> bytes(buffers.bytes);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = pattern(buffers.me, i);
  copy_bytes(buffers.source, bytes.data(), bytes.size());
}

Bench::Bench(const Case& spec, size_t element_bytes, bool one_element_per_call, int place)
    : threads(spec.threads != 0            ? spec.threads
              : spec.scope == Scope::block ? 256
              : spec.scope == Scope::warp  ? 32
                                           : 1),
      spec_(spec) {
  const size_t per_block = spec.scope == Scope::thread ? threads
                           : spec.scope == Scope::warp ? threads / 32
                                                       : 1;
  const size_t groups = in_kernel(spec.scope) ? spec.blocks * per_block : 1;
  if (groups == 0) throw std::runtime_error("a warp needs --threads of at least 32");
  if ((spec.dest_offset | spec.source_offset) % element_bytes != 0) {
    throw std::runtime_error("offsets must be whole elements; try --type uint8");
  }
  const size_t wanted = one_element_per_call ? 0
                        : spec.message != 0  ? spec.message
                                             : spec.bytes / groups;
  const size_t message = std::max<size_t>(wanted / element_bytes, 1) * element_bytes;
  const size_t bytes = std::max<size_t>(spec.bytes / message, 1) * message;

  const size_t room = (bytes / padding + 2) * padding;
  const size_t skipped = place * padding;
  memory_ = static_cast<char*>(nvshmem_align(padding, skipped + padding + 2 * room));
  if (memory_ == nullptr) throw std::runtime_error("out of symmetric memory; lower --bytes");
  char* const start = memory_ + skipped;
  const int pes = spec.pair ? std::min(nvshmem_n_pes(), 2) : nvshmem_n_pes();
  buffers = {start + padding + spec.dest_offset,
             start + padding + room + spec.source_offset,
             reinterpret_cast<uint64_t*>(start),
             bytes,
             message,
             std::max<size_t>(bytes / element_bytes / pes, 1) * element_bytes,
             nvshmem_my_pe(),
             pes,
             spec.quiet,
             NVSHMEM_TEAM_WORLD};
  if (spec.split || spec.pair)
    nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, buffers.n_pes, nullptr, 0, &buffers.team);
  if (on_gpu()) require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

Bench::~Bench() {
  if (std::uncaught_exceptions() != 0) return;  // The other PEs are not freeing.
  if (stream != nullptr) cudaStreamDestroy(stream);
  if (buffers.team != NVSHMEM_TEAM_WORLD) nvshmem_team_destroy(buffers.team);
  nvshmem_free(memory_);
}

double Bench::time_once(const std::function<void(int)>& issue, int iterations) {
  const auto work = [&] { issue(iterations); };
  auto* const graph = spec_.graph && spec_.scope == Scope::stream ? capture(stream, work) : nullptr;
  clear(memory_, buffers.dest + buffers.bytes - memory_);
  nvshmem_barrier_all();
  const double time = spec_.scope == Scope::host ? on_host_clock(work)
                      : graph == nullptr
                          ? on_gpu_clock(stream, work)
                          : on_gpu_clock(stream, [&] { require(cudaGraphLaunch(graph, stream)); });
  if (graph != nullptr) require(cudaGraphExecDestroy(graph));
  return slowest(time) / iterations;
}

Result Bench::run(const std::function<void(int)>& issue, const std::function<bool(int)>& check) {
  time_once(issue, 1);  // Loads the kernels.
  const double most = spec_.scope == Scope::stream ? 300 : 5000;
  const auto enough = [&](double each) {
    return static_cast<int>(std::clamp(5e3 / each, 1.0, most));
  };
  int iterations = spec_.iterations != 0 ? spec_.iterations : enough(time_once(issue, 1));
  if (spec_.iterations == 0 && iterations > 1) iterations = enough(time_once(issue, iterations));
  std::array<double, 5> times{};
  for (double& time : times) time = time_once(issue, iterations);
  std::sort(times.begin(), times.end());
  const bool correct = slowest(check(iterations) ? 0 : 1) == 0;
  return {times[times.size() / 2], buffers.bytes, buffers.bytes / buffers.message, correct};
}

}  // namespace perftest
