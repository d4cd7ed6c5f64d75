#include <algorithm>

#include "device/kernels.h"
#include "isomem/core/group.h"

namespace isomem::device {
namespace {

constexpr size_t most_threads = 512;
constexpr size_t most_blocks = 32;

/// All the threads of a launch. They cannot sync.
struct Launch {
  __device__ static int rank() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }
  __device__ static int size() { return static_cast<int>(gridDim.x * blockDim.x); }
};

template <class C>
constexpr bool spans_blocks = std::is_same_v<C, StridedCopy>;

template <class C>
__global__ void __launch_bounds__(most_threads) run(const C command, const State state) {
  core::arch::await_previous_kernel();

  command(std::conditional_t<spans_blocks<C>, Launch, core::Block>{}, state);
}

// How many threads a command has work for.

size_t threads_for(const StridedCopy& copy, const State&) { return copy.count; }
size_t threads_for(const PutSignal& put, const State&) { return 32 + put.bytes / 16; }
size_t threads_for(const Atomic&, const State&) { return 1; }
size_t threads_for(const WaitAll& wait, const State&) { return wait.count; }
size_t threads_for(const Barrier&, const State& state) { return state.n_pes; }

/// Only code compiled for sm_90 or later waits for its predecessor, even on a newer GPU.
bool can_overlap = false;

template <class... Cs>
cudaError_t load_all(const std::variant<Cs...>& /*commands*/) {
  cudaFuncAttributes attributes{};
  cudaError_t error = cudaSuccess;
  ((error = error != cudaSuccess ? error : cudaFuncGetAttributes(&attributes, run<Cs>)), ...);
  can_overlap = attributes.ptxVersion >= 90;
  return error;
}

}  // namespace

cudaError_t load_kernels() { return load_all(Command{}); }

cudaError_t launch(const Command& command, const State& state, cudaStream_t stream) {
  return std::visit(
      [&](const auto& chosen) {
        using C = std::decay_t<decltype(chosen)>;
        const size_t wanted = std::max<size_t>(threads_for(chosen, state), 1);
        const size_t threads = wanted == 1 ? 1 : std::min((wanted + 31) / 32 * 32, most_threads);
        const size_t blocks =
            spans_blocks<C> ? std::min((wanted + threads - 1) / threads, most_blocks) : 1;
        // The launch overlaps with the end of the previous kernel, which saves about 0.5 us.
        cudaLaunchAttribute overlap{};
        overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        overlap.val.programmaticStreamSerializationAllowed = 1;
        const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0,
                                        stream,       &overlap,      can_overlap ? 1U : 0U};
        return cudaLaunchKernelEx(&config, run<C>, chosen, state);
      },
      command);
}

}  // namespace isomem::device
