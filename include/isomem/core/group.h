// Groups: the threads that make one call together.
//
// A group has a `rank()` and a `size()`; `sync()` is a barrier that orders its members' memory
// accesses; `all(x)` is the same barrier and tells whether x held for every member. `lanes` is how
// many consecutive ranks should touch consecutive addresses.
#pragma once

#include "isomem/core/arch.h"

namespace isomem::core {

struct Thread {
  static constexpr int lanes = 1;
  ISOMEM_FN static int rank() { return 0; }
  ISOMEM_FN static int size() { return 1; }
  ISOMEM_FN static void sync() {}
  ISOMEM_FN static bool all(bool holds) { return holds; }
};

#ifdef __CUDACC__

struct Block {
  static constexpr int lanes = 32;
  ISOMEM_FN static int rank() {
    return static_cast<int>(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
  }
  ISOMEM_FN static int size() { return static_cast<int>(blockDim.x * blockDim.y * blockDim.z); }
  ISOMEM_FN static void sync() { __syncthreads(); }
  ISOMEM_FN static bool all(bool holds) { return __syncthreads_and(holds) != 0; }
};

/// The last warp of a block may be short.
struct Warp {
  static constexpr int lanes = 32;
  ISOMEM_FN static int rank() { return Block::rank() & 31; }
  ISOMEM_FN static int size() {
    const int from_here = Block::size() - (Block::rank() & ~31);
    return from_here < 32 ? from_here : 32;
  }
  // Lanes that do not exist count as exited, which a mask may name.
  ISOMEM_FN static void sync() { __syncwarp(); }
  ISOMEM_FN static bool all(bool holds) {
    sync();  // A vote alone orders no memory.
    return __all_sync(~0U, holds) != 0;
  }
};

#endif

}  // namespace isomem::core
