#include <algorithm>

#include "device/kernels.h"
#include "isomem/core/group.h"

namespace isomem::device {
namespace {

constexpr size_t most_blocks = 32;

/// All the threads of a launch. They cannot sync.
struct Launch {
  __device__ static int rank() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }
  __device__ static int size() { return static_cast<int>(gridDim.x * blockDim.x); }
};

struct CollectiveBlock : core::Block {};

/// The next kernel may be launched from here on. Any sooner, and it could fill the GPU while a peer
/// still waits for a kernel of another stream here.
__device__ void on_all_arrived(const CollectiveBlock& /*block*/) {
  core::arch::admit_next_kernel();
}

template <class C>
__global__ void __launch_bounds__(most_threads, 2)
    run(const __grid_constant__ C command, const State state) {
  core::arch::await_previous_kernel();
  if constexpr (is_planned<C>) {
    command(CollectiveBlock{}, state, static_cast<int>(blockIdx.x));
  } else {
    command(std::conditional_t<std::is_same_v<C, StridedCopy>, Launch, core::Block>{}, state);
  }
}

struct Shape {
  size_t blocks;
  size_t threads;
};

size_t power_of_two_from(size_t count) {
  size_t power = 1;
  while (power < std::min(count, most_threads)) power *= 2;
  return power;
}

/// A power of two of threads divides evenly among a team's members.
Shape one_block(size_t items) { return {1, std::max<size_t>(power_of_two_from(items), 32)}; }

Shape shape_of(const StridedCopy& copy) {
  return {std::min(1 + (copy.count - 1) / most_threads, most_blocks),
          one_block(copy.count).threads};
}
Shape shape_of(const PutSignal& put) { return one_block(32 + put.put.bytes / 16); }
Shape shape_of(const Drain& /*drain*/) { return {1, 1}; }
Shape shape_of(const NicProbe& /*probe*/) { return {1, 1}; }
Shape shape_of(const Compare& /*compare*/) { return {1, 1}; }
Shape shape_of(const Atomic& /*atomic*/) { return {1, 1}; }
Shape shape_of(const MulticastProbe& /*probe*/) { return one_block(1); }
Shape shape_of(const WaitAll& wait) { return one_block(wait.count); }
Shape shape_of(const Barrier& barrier) { return one_block(barrier.team.size); }
Shape shape_of(const Batch& /*batch*/) { return one_block(most_threads); }
Shape shape_of(const Plan& plan) {
  const size_t words = power_of_two_from((plan.slice_bytes + 3) / 4);
  return {static_cast<size_t>(plan.blocks), one_block(words * plan.team.size).threads};
}

template <class C>
Shape shape_of(const C& command, const State& /*state*/) {
  return shape_of(command);
}
Shape shape_of(const RemoteCopy& copy, const State& state) {
  return one_block(
      std::max(copy.count, state.queues.relays != nullptr ? copy.first.bytes / 64 : 0));
}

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

        const auto [blocks, threads] = shape_of(chosen, state);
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
