// What NVSHMEM 3.5 added, used as a program for that release uses it. Built against NVIDIA's
// library too, it checks our reading of the interface. The tile collectives are left out, since
// there they need multicast.
#include <vector>

#include "job.h"

#if NVSHMEM_VENDOR_VERSION >= 30500

static_assert(NVSHMEM_PE_INVALID == -1 && NVSHMEMX_PE_ALL == 32768 && NVSHMEMX_PE_ANY == 32768);
static_assert(NVSHMEMX_QP_DEFAULT == 1 && NVSHMEMX_QP_ALL == INT32_MAX);
static_assert(nvshmemx::PEER_PULL_NBI == 0 && nvshmemx::REMOTE_PUSH_NBI == 1);
static_assert(offsetof(nvshmemx_init_args_t, cuda_device_id) == 32);

constexpr int rows = 8;
constexpr int pitch = 128;
constexpr int count = rows * pitch;

struct Unbounded {};

/// Fills four arrays from the `source` of a neighbour.
__global__ void trade(float* dest, float* source, uint64_t* flag, nvshmemx_qp_handle_t qp) {
  using namespace nvshmemx;
  const int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
  const int previous = (nvshmem_my_pe() + nvshmem_n_pes() - 1) % nvshmem_n_pes();
  nvshmemx_qp_float_put_signal_nbi_block(dest, source, count, flag, 1, NVSHMEM_SIGNAL_SET, next,
                                         qp);
  nvshmemx_qp_float_get_nbi_block(dest + count, source, count, previous, qp);
  nvshmemx_qp_fence_block(next, &qp, 1);
  nvshmemx_qp_quiet_block(NVSHMEMX_PE_ALL, nullptr, NVSHMEMX_QP_ALL);

  auto layout = make_layout(make_shape(ConstInt<4>{}, 64), make_stride(pitch, ConstInt<1>{}));
  using Tile = Tensor<float, decltype(layout)>;
  const int corner = 2 * pitch + 32;
  const Tile from(source + corner, layout);
  tile_put_block<Tile, Tile, shape<int, int>, tile_algo_t::PEER_PUSH_NBI>(
      from, Tile(dest + 2 * count + corner, layout), make_shape(2, 32), make_shape(5, 80), next, 0);
  tile_get_block<Tile, Tile, Unbounded, tile_algo_t::PEER_PULL_NBI>(
      from, Tile(dest + 3 * count + corner, layout), {}, {}, previous, 0);
  nvshmemx_barrier_all_block();
}

bool is_written(int array, int row, int column) {
  return array < 2 || (row >= 2 && row < (array == 2 ? 5 : 6) && column >= 32 &&
                       column < (array == 2 ? 80 : 96));
}

int main() {
  if constexpr (harness::is_isomem) {
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    attributes.args.cuda_device_id = 0;
    nvshmemx_init_attr(0, &attributes);
  } else {
    harness::Launch().init();
  }
  if (nvshmemx_init_status() < NVSHMEM_STATUS_IS_INITIALIZED) return puts("No GPU was chosen."), 1;
  nvshmemx_qp_handle_t* qps = nullptr;
  if (nvshmemx_qp_create(1, &qps) != 0) return 1;
#ifdef ISOMEM_VERSION
  nvshmemx_qp_quiet(NVSHMEMX_PE_ANY, nullptr, NVSHMEMX_QP_ALL);
#endif
  if (!harness::on_gpu()) return puts("Skipped the kernel: it needs a GPU."), 0;

  auto* const source = static_cast<float*>(nvshmem_calloc(5 * count, sizeof(float)));
  auto* const flag = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof(uint64_t)));
  const auto value = [](int pe, int i) { return static_cast<float>(1 + i + count * pe); };
  std::vector<float> seen(4 * count);
  for (int i = 0; i < count; ++i) seen[i] = value(nvshmem_my_pe(), i);
  harness::copy_bytes(source, seen.data(), count * sizeof(float));
  nvshmem_barrier_all();
  trade<<<1, 128>>>(source + count, source, flag, qps[0]);
  harness::copy_bytes(seen.data(), source + count, seen.size() * sizeof(float));

  const int previous = (nvshmem_my_pe() + nvshmem_n_pes() - 1) % nvshmem_n_pes();
  for (int i = 0; i < 4 * count; ++i) {
    const int at = i % count;
    if (seen[i] != (is_written(i / count, at / pitch, at % pitch) ? value(previous, at) : 0))
      return printf("Array %d has %g at %d, %d.\n", i / count, seen[i], at / pitch, at % pitch), 1;
  }
  nvshmem_finalize();
}

#else
int main() { puts("Skipped: this NVSHMEM is older than 3.5."); }
#endif
