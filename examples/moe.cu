// The exchange of a mixture-of-experts layer. Dispatch sends each token to its 8 experts, where the
// rows land densely and sorted by expert. Combine fetches the experts' results and sums them.
// It takes few blocks by default, since a model overlaps the exchange with other work.
//
//     isomem-run -n 4 moe [BLOCKS]
#include <cooperative_groups.h>

#include <random>

#include "example.h"

using namespace example;

constexpr int hidden = 7168, tokens = 128, top = 8, choices = tokens * top, experts = 256;
constexpr int threads = 512, warps = threads / 32;

struct alignas(16) Eight {
  __nv_bfloat16 value[8];
};
constexpr int row_length = hidden / 8;

struct Choice {
  int expert;
  float weight;
  int row;  // In the inbox of the expert's PE.
};

struct Layer {
  Choice* choice;
  Eight *input, *inbox, *output;
  int *counts, *all_counts;  // Of the tokens for each expert, from this PE and from each PE.
  int2* span;                // Each expert's first row, and the row after its last.
};

__device__ int owner(int expert) { return expert * nvshmem_n_pes() / experts; }

/// An all-gather of the counts tells every PE where its rows belong.
__device__ void plan(const Layer& layer) {
  __shared__ int next_row[experts], total[experts];
  const int expert = threadIdx.x;
  if (expert < experts) total[expert] = 0;
  __syncthreads();
  for (int c = threadIdx.x; c < choices; c += threads) atomicAdd(total + layer.choice[c].expert, 1);
  __syncthreads();
  if (expert < experts) layer.counts[expert] = total[expert];
  __syncthreads();
  nvshmemx_int_fcollect_block(NVSHMEM_TEAM_WORLD, layer.all_counts, layer.counts, experts);

  if (expert < experts) {
    int sum = 0;
    for (int pe = 0; pe < nvshmem_n_pes(); ++pe) {
      if (pe == nvshmem_my_pe()) next_row[expert] = sum;
      sum += layer.all_counts[pe * experts + expert];
    }
    total[expert] = sum;
  }
  __syncthreads();
  if (expert < experts) {
    const int owners_first = (owner(expert) * experts + nvshmem_n_pes() - 1) / nvshmem_n_pes();
    int first = 0;
    for (int other = owners_first; other < expert; ++other) first += total[other];
    layer.span[expert] = {first, first + total[expert]};
    next_row[expert] += first;
  }
  __syncthreads();
  for (int c = threadIdx.x; c < choices; c += threads)
    layer.choice[c].row = atomicAdd(next_row + layer.choice[c].expert, 1);
}

/// A PE's counts also say that it has fetched the last round's rows, so these may be overwritten.
__global__ void dispatch(Layer layer) {
  const auto grid = cooperative_groups::this_grid();
  if (blockIdx.x == 0) plan(layer);
  grid.sync();
  for (int c = grid.thread_rank() / 32; c < choices; c += gridDim.x * warps) {
    const Choice choice = layer.choice[c];
    nvshmemx_put128_nbi_warp(layer.inbox + choice.row * row_length,
                             layer.input + c / top * row_length, row_length, owner(choice.expert));
  }
  grid.sync();
  if (blockIdx.x == 0) nvshmemx_barrier_all_block();
}

/// Stands in for the experts, and is not timed. Each adds a number of its own.
__global__ void run_experts(Layer layer) {
  if (owner(blockIdx.x) != nvshmem_my_pe()) return;
  const int2 span = layer.span[blockIdx.x];
  for (int i = span.x * row_length + threadIdx.x; i < span.y * row_length; i += threads) {
    for (auto& value : layer.inbox[i].value) value = static_cast<float>(value) + blockIdx.x % 127;
  }
}

/// A warp sums one slice of a token at a time. It fetches into shared memory, which NVIDIA's
/// library allows only among mapped PEs.
__global__ void __launch_bounds__(threads) combine(Layer layer) {
  const auto grid = cooperative_groups::this_grid();
  if (blockIdx.x == 0) nvshmemx_barrier_all_block();
  grid.sync();
  constexpr int each = 4, slice = 32 * each, slices = row_length / slice;
  __shared__ Eight fetched[warps][slice];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  for (int s = grid.thread_rank() / 32; s < tokens * slices; s += gridDim.x * warps) {
    float sum[each][8] = {};
#pragma unroll 1
    for (int k = 0; k < top; ++k) {
      const Choice from = layer.choice[s / slices * top + k];
      nvshmemx_get128_warp(fetched[warp], layer.inbox + from.row * row_length + s % slices * slice,
                           slice, owner(from.expert));
      for (int i = 0; i < each; ++i) {
        const Eight part = fetched[warp][32 * i + lane];
        for (int j = 0; j < 8; ++j) sum[i][j] += from.weight * static_cast<float>(part.value[j]);
      }
      __syncwarp();
    }
    for (int i = 0; i < each; ++i) {
      Eight rounded;
      for (int j = 0; j < 8; ++j) rounded.value[j] = sum[i][j];
      layer.output[s * slice + 32 * i + lane] = rounded;
    }
  }
}

/// The n-th most popular expert is chosen about 1/n as often as the first.
static std::vector<Choice> route(unsigned seed) {
  std::vector<double> popularity;
  for (int n = 1; n <= experts; ++n) popularity.push_back(1.0 / n);
  std::shuffle(popularity.begin(), popularity.end(), std::mt19937());
  std::mt19937 random(seed);
  std::vector<Choice> routes;
  for (int token = 0; token < tokens; ++token) {
    auto left = popularity;
    for (int k = 0; k < top; ++k) {
      const int expert = std::discrete_distribution<int>(left.begin(), left.end())(random);
      left[expert] = 0;
      routes.push_back({expert, (k + 1) / 32.0F, 0});
    }
  }
  return routes;
}

int main(int argc, char** argv) {
  const int blocks = argc > 1 ? strtol(argv[1], nullptr, 10) : 14;
  require(blocks > 0, "BLOCKS must be a positive number");
  nvshmem_init();
  cudaStream_t stream = choose_gpu();
  const int me = nvshmem_my_pe(), pes = nvshmem_n_pes();
  const auto rows = [](size_t count) { return allocate<Eight>(count * row_length); };
  const Layer layer{allocate<Choice>(choices), rows(tokens),
                    rows(pes * choices),       rows(tokens),
                    allocate<int>(experts),    allocate<int>(pes * experts),
                    allocate<int2>(experts)};
  upload(layer.choice, route(me));
  const double time = microseconds(50, [&] {
    launch_resident(dispatch, blocks, threads, stream, layer);
    launch_resident(combine, blocks, threads, stream, layer);
  });

  // New routes, and values so small that only the last rounding is inexact.
  const std::vector<Choice> routes = route(pes + me);
  std::vector<__nv_bfloat16> input, wanted;
  for (int i = 0; i < tokens * hidden; ++i) {
    const float value = scramble(uint64_t{tokens * hidden} * me + i) % 128;
    const Choice* const chosen = &routes[i / hidden * top];
    float sum = 0;
    for (int k = 0; k < top; ++k) sum += chosen[k].weight * (value + chosen[k].expert % 127);
    input.emplace_back(value);
    wanted.emplace_back(sum);
  }
  upload(layer.choice, routes);
  upload(layer.input->value, input);
  launch_resident(dispatch, blocks, threads, stream, layer);
  run_experts<<<experts, threads, 0, stream>>>(layer);
  launch_resident(combine, blocks, threads, stream, layer);
  const auto got = download(layer.output->value, wanted.size());
  return finish("Dispatch and combine by " + std::to_string(blocks) + " blocks", time,
                std::equal(got.begin(), got.end(), wanted.begin(), std::equal_to<float>()));
}
