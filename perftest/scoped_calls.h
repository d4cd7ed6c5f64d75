// The API's names as templates over scope and type, so that a benchmark or a test is written once.
#pragma once

#include "job.h"
#include "scope.h"

namespace harness {

#define ANYWHERE __host__ __device__ __forceinline__

/// A scope, with the stream that goes with it.
template <Scope scope>
struct At {
  static constexpr Scope value = scope;
  cudaStream_t stream = nullptr;

#ifdef __CUDA_ARCH__
  /// Which of the kernel's groups this is, and how many there are.
  ANYWHERE static unsigned group() {
    return blockIdx.x * per_block(blockDim.x, 1) + per_block(threadIdx.x, 0);
  }
  ANYWHERE static unsigned groups() { return gridDim.x * per_block(blockDim.x, 1); }
  ANYWHERE static bool leads() {
    return scope == Scope::thread || threadIdx.x % (scope == Scope::warp ? 32 : 1024) == 0;
  }
  ANYWHERE static void sync() {
    if (scope == Scope::warp) __syncwarp();
    if (scope == Scope::block) __syncthreads();
  }
  ANYWHERE static unsigned per_block(unsigned threads, unsigned if_block) {
    return scope == Scope::block ? if_block : scope == Scope::warp ? threads / 32 : threads;
  }
#else
  ANYWHERE static unsigned group() { return 0; }
  ANYWHERE static unsigned groups() { return 1; }
  ANYWHERE static bool leads() { return true; }
  ANYWHERE static void sync() {}
#endif

  /// The scope in which one member of the group calls.
  ANYWHERE auto single() const { return At < scope<Scope::host ? Scope::thread : scope>{stream}; }
};

/// Calls `visit` with the `At` for a scope that is known only at run time.
template <class Visit>
void with_scope(Scope scope, cudaStream_t stream, Visit visit) {
  switch (scope) {
    case Scope::thread:
      return visit(At<Scope::thread>{});
    case Scope::warp:
      return visit(At<Scope::warp>{});
    case Scope::block:
      return visit(At<Scope::block>{});
    case Scope::host:
      return visit(At<Scope::host>{});
    case Scope::stream:
      return visit(At<Scope::stream>{stream});
  }
}

// Each of these defines `method(at, arguments...)`. GROUP_CALL is for a name that has all five
// forms, and SINGLE_CALL for one that a thread, the host or a stream makes. NVIDIA's library has no
// host form of those that are marked NEW_ON_HOST.
#define SCOPED_CALL(method, body)                                                       \
  template <Scope scope, class... A>                                                    \
  ANYWHERE static auto method([[maybe_unused]] At<scope> at, [[maybe_unused]] A... a) { \
    body                                                                                \
  }

#ifdef __CUDA_ARCH__
#define PICK_SINGLE(plain, X, host) return plain(a...);
#define PICK_GROUP_OR(plain, X, host)       \
  if constexpr (scope == Scope::warp)       \
    return nvshmemx_##X##_warp(a...);       \
  else if constexpr (scope == Scope::block) \
    return nvshmemx_##X##_block(a...);      \
  else                                      \
    return plain(a...);
#else
#define PICK_SINGLE(plain, X, host)                   \
  if constexpr (scope == Scope::stream)               \
    return nvshmemx_##X##_on_stream(a..., at.stream); \
  else                                                \
    host(plain);
#define PICK_GROUP_OR PICK_SINGLE
#endif

#define ON_HOST(name) return name(a...)
#ifdef ISOMEM_VERSION
#define NEW_ON_HOST ON_HOST
#else
#define NEW_ON_HOST(name) abort()
#endif

#define GROUP_CALL(method, X, host) SCOPED_CALL(method, PICK_GROUP_OR(nvshmem_##X, X, host))
#define SINGLE_CALL(method, X, host) SCOPED_CALL(method, PICK_SINGLE(nvshmem_##X, X, host))

#define TRANSFER_CALLS(PUT, GET)                    \
  GROUP_CALL(put, PUT, ON_HOST)                     \
  GROUP_CALL(put_nbi, PUT##_nbi, ON_HOST)           \
  GROUP_CALL(get, GET, ON_HOST)                     \
  GROUP_CALL(get_nbi, GET##_nbi, ON_HOST)           \
  GROUP_CALL(put_signal, PUT##_signal, NEW_ON_HOST) \
  GROUP_CALL(put_signal_nbi, PUT##_signal_nbi, NEW_ON_HOST)

#define DEFINE_RMA(TN, Type)                 \
  struct rma_##TN {                          \
    using T = Type;                          \
    static constexpr const char* name = #TN; \
    TRANSFER_CALLS(TN##_put, TN##_get)       \
    GROUP_CALL(iput, TN##_iput, ON_HOST)     \
    GROUP_CALL(iget, TN##_iget, ON_HOST)     \
    SINGLE_CALL(p, TN##_p, ON_HOST)          \
    SINGLE_CALL(g, TN##_g, ON_HOST)          \
  };

#define DEFINE_REDUCTION(TN, Type, op)                          \
  struct TN##op##_reduction {                                   \
    using T = Type;                                             \
    GROUP_CALL(reduce, TN##op##_reduce, ON_HOST)                \
    GROUP_CALL(reduce_scatter, TN##op##_reducescatter, ON_HOST) \
  };

#ifdef ISOMEM_VERSION
#define EXTENSION_CALL(method, X) SCOPED_CALL(method, PICK_GROUP_OR(nvshmemx_##X, X, ON_HOST))
#else
#define EXTENSION_CALL(method, X) SCOPED_CALL(method, return -1;)
#endif

#define DEFINE_MOVES(TN, Type)                     \
  struct moves_##TN {                              \
    using T = Type;                                \
    GROUP_CALL(broadcast, TN##_broadcast, ON_HOST) \
    GROUP_CALL(fcollect, TN##_fcollect, ON_HOST)   \
    GROUP_CALL(alltoall, TN##_alltoall, ON_HOST)   \
    EXTENSION_CALL(scatter, TN##_scatter)          \
    EXTENSION_CALL(gather, TN##_gather)            \
  };

struct untyped {
  GROUP_CALL(barrier, barrier, ON_HOST)
  GROUP_CALL(team_sync, team_sync, ON_HOST)
  TRANSFER_CALLS(putmem, getmem)
  GROUP_CALL(barrier_all, barrier_all, ON_HOST)
  GROUP_CALL(sync_all, sync_all, ON_HOST)
  SINGLE_CALL(quiet, quiet, ON_HOST)
  SINGLE_CALL(signal_wait_until, signal_wait_until, NEW_ON_HOST)
  SINGLE_CALL(wait_until, uint64_wait_until, NEW_ON_HOST)
  SINGLE_CALL(p, uint64_p, ON_HOST)
  SCOPED_CALL(signal_op, PICK_SINGLE(nvshmemx_signal_op, signal_op, NEW_ON_HOST))
};

}  // namespace harness
