// One kernel for each call, whose PTX ptx_test.cpp reads.
#include <nvshmem.h>

#ifndef NVSHMEM_HOSTLIB_ONLY
#include <isomem/collectives.cuh>
#endif

// NOLINTBEGIN(misc-unused-parameters): all probes have the same ones.
#define PROBE(name, ...)                                                                  \
  extern "C" __global__ void name(uint64_t* word, uint64_t* local, size_t* out, size_t n, \
                                  int pe) {                                               \
    __VA_ARGS__;                                                                          \
  }

constexpr int ge = NVSHMEM_CMP_GE;

PROBE(p, nvshmem_uint64_p(word, 1, pe))
PROBE(g, *out = nvshmem_uint64_g(word, pe))
PROBE(fence, nvshmem_fence())
PROBE(quiet, nvshmem_quiet())
PROBE(put_block, nvshmemx_putmem_block(word, local, n, pe))
PROBE(iget_block, nvshmemx_uint64_iget_block(local, word, 2, 3, n, pe))
PROBE(get_warp, nvshmemx_getmem_warp(local, word, n, pe))
PROBE(put_signal_set, nvshmemx_putmem_signal_block(word, local, n, word, 1, NVSHMEM_SIGNAL_SET, pe))
PROBE(put_signal_add, nvshmem_putmem_signal(word, local, n, word, 1, NVSHMEM_SIGNAL_ADD, pe))
PROBE(signal_add, nvshmemx_signal_op(word, 1, NVSHMEM_SIGNAL_ADD, pe))
PROBE(signal_fetch, *out = nvshmem_signal_fetch(word))
PROBE(compare_swap, *out = nvshmem_uint64_atomic_compare_swap(word, 1, 2, pe))
PROBE(half_add, nvshmemx_half_atomic_add(reinterpret_cast<half*>(word), half{}, pe))
PROBE(wait_until, nvshmem_uint64_wait_until(word, ge, 1))
PROBE(wait_until_all, nvshmem_uint64_wait_until_all(word, n, nullptr, ge, 1))
PROBE(wait_until_any, *out = nvshmem_uint64_wait_until_any(word, n, nullptr, ge, 1))
PROBE(wait_until_some, *out = nvshmem_uint64_wait_until_some(word, n, out, nullptr, ge, 1))
PROBE(test, *out = nvshmem_uint64_test(word, ge, 1))
PROBE(test_all, *out = nvshmem_uint64_test_all(word, n, nullptr, ge, 1))
PROBE(test_any, *out = nvshmem_uint64_test_any(word, n, nullptr, ge, 1))
PROBE(test_some, *out = nvshmem_uint64_test_some(word, n, out, nullptr, ge, 1))
PROBE(barrier_block, nvshmemx_barrier_all_block())
#ifndef NVSHMEM_HOSTLIB_ONLY
PROBE(barrier_grid, isomem::barrier(isomem::Grid{}, NVSHMEM_TEAM_WORLD))
PROBE(arrive, isomem::arrive(isomem::Block{}, pe))
PROBE(wait_for_arrivals, isomem::wait(isomem::Block{}, pe))
PROBE(put_in_bulk, __shared__ char lent[8192];
      isomem::put_signal(isomem::Warp{}, word, local, n, {word, 1}, pe, {lent, sizeof(lent)}))

// Parts of the network's path, whose fences would be lost among those of a whole call.
namespace core = isomem::core;
PROBE(hand_over,
      core::network::hand_over(ISOMEM_UNIT_STATE, core::route::to_pe(word, local, n, pe), true))
PROBE(drain, core::queue::drain(ISOMEM_UNIT_STATE))
PROBE(take_relay, ISOMEM_UNIT_STATE.queues.relays->take(ISOMEM_UNIT_STATE))
PROBE(release_relay, ISOMEM_UNIT_STATE.queues.relays->release())
PROBE(has_lost_pe, *out = core::has_lost_pe(ISOMEM_UNIT_STATE))
#endif
PROBE(sync_warp, nvshmemx_sync_all_warp())

// The team is not known when these are compiled, which is the harder case for registers.
#define COLLECTIVE_PROBE(name, T, call, ...)                                                       \
  PROBE(name, nvshmemx_##call##_block(pe, reinterpret_cast<T*>(word), reinterpret_cast<T*>(local), \
                                      __VA_ARGS__))
COLLECTIVE_PROBE(float_sum, float, float_sum_reduce, n)
COLLECTIVE_PROBE(bfloat16_sum, __nv_bfloat16, bfloat16_sum_reduce, n)
COLLECTIVE_PROBE(half_max, half, half_max_reducescatter, n)
COLLECTIVE_PROBE(int8_prod, int8_t, int8_prod_reduce, n)
COLLECTIVE_PROBE(fcollect, char, fcollectmem, n)
COLLECTIVE_PROBE(alltoall, char, alltoallmem, n)
COLLECTIVE_PROBE(broadcast, char, broadcastmem, n, 1)

// For their registers.
PROBE(put_signal_and_wait,
      nvshmemx_putmem_signal_block(word, local, n, word, 1, NVSHMEM_SIGNAL_SET, pe);
      if (threadIdx.x == 0) nvshmem_signal_wait_until(word, ge, 1))
PROBE(puts_in_a_loop, for (size_t i = threadIdx.x / 32; i < n; i += 8)
                          nvshmemx_putmem_warp(word + i * n, local + i * n, n, pe))
// NOLINTEND(misc-unused-parameters)
