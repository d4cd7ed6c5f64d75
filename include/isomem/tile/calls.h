// The table of tile calls. Each comes for a thread, a warp, a warpgroup and a block.
#pragma once

#include "isomem/tile/tensor.h"

// They are static because each translation unit has its own copy of the PE's state.
#ifdef __CUDA_ARCH__
#include "isomem/tile/device_call.h"
#define ISOMEM_TILE_FUNCTION(Group, name, parameters, action)                                     \
  static ISOMEM_FN int name parameters {                                                          \
    using namespace isomem::tile;                                                                 \
    return over<Group>(isomem_state, ISOMEM_KERNEL_CALL(Group, ISOMEM_UNIT_STATE, #name)).action; \
  }
#else
#define ISOMEM_TILE_FUNCTION(Group, name, parameters, action) __device__ int name parameters;
#endif

// clang-format off
#define ISOMEM_TILE_SCOPES(TEMPLATE, name, parameters, action) \
  ISOMEM_UNPACK TEMPLATE ISOMEM_TILE_FUNCTION(isomem::core::Thread, name, parameters, action) \
  ISOMEM_UNPACK TEMPLATE ISOMEM_TILE_FUNCTION(isomem::core::Warp, name##_warp, parameters, action) \
  ISOMEM_UNPACK TEMPLATE ISOMEM_TILE_FUNCTION(isomem::core::Warpgroup, name##_warpgroup, parameters, action) \
  ISOMEM_UNPACK TEMPLATE ISOMEM_TILE_FUNCTION(isomem::core::Block, name##_block, parameters, action)
#define ISOMEM_TILE_CALL(Algorithm, name, parameters, action) \
  ISOMEM_TILE_SCOPES((template <class Source, class Dest, class Bounds, Algorithm algorithm>), \
                     name, parameters, action)

#define ISOMEM_TILES Source source, Dest dest, Bounds start, Bounds boundary
#define ISOMEM_OPERANDS operands(source, dest, start, boundary, flag)
#define ISOMEM_TILE_ROOTLESS(name, action) \
  ISOMEM_TILE_CALL(tile_coll_algo_t, name, (nvshmem_team_t team, ISOMEM_TILES, uint64_t flag), action)
#define ISOMEM_TILE_ROOTED(name, action) \
  ISOMEM_TILE_CALL(tile_coll_algo_t, name, (nvshmem_team_t team, ISOMEM_TILES, int root, uint64_t flag), action)
#define ISOMEM_TILE_REDUCTIONS(op) \
  ISOMEM_TILE_ROOTLESS(tile_##op##_reduce, template reduce<algorithm>(Op::op, team, ISOMEM_OPERANDS)) \
  ISOMEM_TILE_ROOTED(tile_##op##_reduce, template reduce<algorithm>(Op::op, team, ISOMEM_OPERANDS, root)) \
  ISOMEM_TILE_ROOTED(tile_##op##_rooted_reduce, reduce_on_root(Op::op, Role::for_itself, team, ISOMEM_OPERANDS, root))

namespace nvshmemx {

ISOMEM_TILE_CALL(tile_algo_t, tile_put, (ISOMEM_TILES, int pe, uint64_t flag), transfer(ISOMEM_OPERANDS, true, pe))
ISOMEM_TILE_CALL(tile_algo_t, tile_get, (ISOMEM_TILES, int pe, uint64_t flag), transfer(ISOMEM_OPERANDS, false, pe))
ISOMEM_TILE_ROOTLESS(tile_broadcast, template push<algorithm>(Kind::broadcast, team, ISOMEM_OPERANDS))
ISOMEM_TILE_ROOTLESS(tile_allgather, template push<algorithm>(Kind::fcollect, team, ISOMEM_OPERANDS))
ISOMEM_TILE_REDUCTIONS(sum)
ISOMEM_TILE_REDUCTIONS(min)
ISOMEM_TILE_REDUCTIONS(max)
ISOMEM_TILE_SCOPES((template <tile_coll_algo_t algorithm>), tile_collective_wait,
                   (nvshmem_team_t team, uint64_t /*flag*/), template wait<algorithm>(team))

}  // namespace nvshmemx
// clang-format on
