// The tile calls by their own names, in kernels. core_test.cpp has their logic on a CPU.
#include "cxx/support.h"
#include "cxx/tiles.h"

namespace {

using namespace nvshmemx;
constexpr auto push = NVLS_ONE_SHOT_PUSH_NBI;
constexpr auto pull = NVLS_ONE_SHOT_PULL_NBI;

#define DEFINE_KERNEL(name, T, scope, op)                                                          \
  __global__ void name(Call call, Geometry g, nvshmem_team_t team, int next, T* sources, T* dests, \
                       int* status) {                                                              \
    *status = g.with_tensors(call, sources, dests, [&](auto from, auto to, auto start, auto end) { \
      using S = decltype(from);                                                                    \
      using B = decltype(end);                                                                     \
      const auto wait = [&] { return tile_collective_wait##scope<push>(team, 0); };                \
      switch (call) {                                                                              \
        case Call::put:                                                                            \
          return tile_put##scope<S, S, B, PEER_PUSH_NBI>(from, to, start, end, next, 0);           \
        case Call::get:                                                                            \
          return tile_get##scope<S, S, B, PEER_PULL_NBI>(from, to, start, end, next, 0);           \
        case Call::broadcast:                                                                      \
          if (nvshmem_team_my_pe(team) == g.root)                                                  \
            tile_broadcast##scope<S, S, B, push>(team, from, to, start, end, 0);                   \
          return wait();                                                                           \
        case Call::allgather:                                                                      \
          tile_allgather##scope<S, S, B, push>(team, from, to, start, end, 0);                     \
          return wait();                                                                           \
        case Call::reduce_by_root:                                                                 \
          return tile_##op##_reduce##scope<S, S, B, NVLS_TWO_SHOT_PUSH_NBI>(team, from, to, start, \
                                                                            end, g.root, 0);       \
        case Call::rooted_reduce:                                                                  \
          return tile_##op##_rooted_reduce##scope<S, S, B, pull>(team, from, to, start, end,       \
                                                                 g.root, 0);                       \
        default:                                                                                   \
          return tile_##op##_reduce##scope<S, S, B, pull>(team, from, to, start, end, 0);          \
      }                                                                                            \
    });                                                                                            \
  }
DEFINE_KERNEL(block_sums, half, _block, sum)
// The other scopes differ only in their group, and each takes seconds to compile.
#ifdef EVERY_SCOPE
DEFINE_KERNEL(warpgroup_minima, float, _warpgroup, min)
DEFINE_KERNEL(warp_maxima, __nv_bfloat16, _warp, max)
DEFINE_KERNEL(thread_minima, int, , min)
#endif

template <class T, class Combine>
void check_every_call(void (*kernel)(Call, Geometry, nvshmem_team_t, int, T*, T*, int*), dim3 block,
                      Combine combine) {
  const isomem::Buffer<int> status(1);
  for (unsigned seed = 0; seed < (all_are_mapped() ? 12U : 2U); ++seed) {
    const TestTeam& team = test_teams()[seed % 4 < 2 ? 2 : 0];
    const Geometry g(seed, team.size());
    const isomem::Buffer<T> sources(g.elements);
    const isomem::Buffer<T> dests(g.elements);
    for (Call call{}; call != Call::count; call = Call(int(call) + 1)) {
      fill(sources.data(), g.elements, [&](int i) { return tile_input(team.rank(), i); });
      fill(dests.data(), g.elements, [](int) { return untouched; });
      nvshmem_barrier_all();
      kernel<<<1, block>>>(call, g, team.handle, team.members[(team.rank() + 1) % team.size()],
                           sources.data(), dests.data(), status.data());
      finish_kernel();
      const auto expected = tile_result(g, call, team.rank(), team.size(), combine);
      CAPTURE(seed, call);
      CHECK(read(status.data(), 1)[0] == 0);
      CHECK(first_wrong((call == Call::reduce_in_place ? sources : dests).data(), g.elements,
                        [&](size_t i) { return expected[i]; }) == expected.size());
    }
  }
}

/// Called as PyTorch does: a team for each block, whose share of the rows may be less than none; no
/// bounds; and a wait by every thread.
__global__ void sum_rows(float* source, float* dest, shape<int64_t, int64_t> size,
                         stride<int64_t, int64_t> steps, int64_t root,
                         const nvshmem_team_t* teams) {
  auto [rows, columns] = size;
  auto [row_step, column_step] = steps;
  const int64_t each = (rows + gridDim.x - 1) / gridDim.x;
  const int64_t first = each * blockIdx.x;
  auto layout = make_layout(make_shape(min(each, rows - first), columns), steps);
  auto from = Tensor(source + first * row_step, layout);
  auto to = Tensor(dest + first * row_step, layout);
  auto none = make_shape();
  tile_sum_rooted_reduce_block<decltype(from), decltype(to), decltype(none),
                               tile_coll_algo_t::NVLS_ONE_SHOT_PULL_NBI>(teams[blockIdx.x], from,
                                                                         to, none, none, root, 0);
  tile_collective_wait<pull>(teams[blockIdx.x], 0);
}

constexpr int wide_pitch = 50000;

__global__ void there_and_back(int* remote, int* own, int* dest, int columns, int pe) {
  const auto layout = make_layout(make_shape(3, columns), make_stride(wide_pitch, 1));
  const auto tile = [&](int* start) { return Tensor(start, layout); };
  auto none = make_shape();
  using S = decltype(tile(own));
  tile_get_block<S, S, decltype(none), PEER_PULL_NBI>(tile(remote), tile(own), none, none, pe, 0);
  tile_put_block<S, S, decltype(none), PEER_PUSH_NBI>(tile(own), tile(dest), none, none, pe, 0);
}

}  // namespace

TEST_CASE("the local side of a tile may be cudaMalloc memory", "[gpu]") {
  const int columns = GENERATE(5, 40001);
  const isomem::Buffer<int> source(3 * wide_pitch);
  const isomem::Buffer<int> dest(3 * wide_pitch);
  fill(source.data(), source.size(), [](int i) { return i + me(); });
  fill(dest.data(), dest.size(), [](int) { return -1; });
  int* own = nullptr;
  require(cudaMalloc(&own, source.size() * sizeof(int)));
  nvshmem_barrier_all();
  there_and_back<<<1, 96>>>(source.data(), own, dest.data(), columns, (me() + 1) % n_pes());
  finish_kernel();
  CHECK(first_wrong(dest.data(), dest.size(), [&](int i) {
          return i % wide_pitch < columns ? i + me() : -1;
        }) == dest.size());
  require(cudaFree(own));
}

TEST_CASE("every tile call is right for odd shapes, strides and bounds", "[gpu]") {
  check_every_call(block_sums, dim3(35, 2), std::plus{});
#ifdef EVERY_SCOPE
  const auto least = [](float a, float b) { return std::min(a, b); };
  check_every_call(warpgroup_minima, 128, least);
  check_every_call(warp_maxima, 32, [](float a, float b) { return std::max(a, b); });
  check_every_call(thread_minima, 1, least);
#else
  WARN("Skipped the scopes other than the block: this build is not for a GPU.");
#endif
}

TEST_CASE("each PE is the root of a tile of its own, or of none", "[gpu]") {
  constexpr int blocks = 4;
  constexpr int64_t rows = 5;
  constexpr int64_t pitch = 1000;
  const int64_t columns = GENERATE(96, 37);
  std::vector<isomem::Team> teams;
  const isomem::Buffer<nvshmem_team_t> handles(blocks);
  fill(handles.data(), blocks,
       [&](int) { return teams.emplace_back(NVSHMEM_TEAM_WORLD, 0, 1, n_pes()).handle(); });
  const isomem::Buffer<float> source(rows * pitch);
  const isomem::Buffer<float> dest(rows * pitch);
  fill(source.data(), source.size(), [](int i) { return tile_input(me(), i); });

  const bool has_tile = me() != 1;
  const int own = has_tile ? 100 * me() : 0;
  sum_rows<<<blocks, 512>>>(source.data() + own, dest.data(), make_shape(rows, columns),
                            make_stride(pitch, int64_t{1}), has_tile ? me() : n_pes(),
                            handles.data());
  finish_kernel();
  CHECK(first_wrong(dest.data(), dest.size(), [&](int i) {
          float sum = 0;
          for (int pe = 0; pe < n_pes(); ++pe) sum += tile_input(pe, own + i);
          return has_tile && i % pitch < columns ? sum : 0;
        }) == dest.size());
}
