// What the tile calls do in a kernel.
#pragma once

#include "isomem/c/kernel_call.h"
#include "isomem/core/fold.h"
#include "isomem/tile/tensor.h"

namespace isomem::tile {

using core::Kind;
using core::Op;
using core::Role;
using Algorithm = nvshmemx::tile_coll_algo_t;

template <int count>
struct Numbers {
  static constexpr int rank = count;
  int64_t at[count == 0 ? 1 : count];
};

template <class Empty>
ISOMEM_FN Numbers<0> numbers_in(const Empty& /*none*/) {
  static_assert(__is_empty(Empty), "Give a tuple, or an empty type for no bounds.");
  return {};
}

template <template <class...> class AnyTuple, class... Each>
ISOMEM_FN Numbers<sizeof...(Each)> numbers_in([[maybe_unused]] const AnyTuple<Each...>& tuple) {
  static_assert(sizeof...(Each) <= 5, "A tile has at most five dimensions.");
  const auto list = [](auto... each) {
    return Numbers<sizeof...(Each)>{{static_cast<int64_t>(each)...}};
  };
#define ISOMEM_UNPACK_TUPLE(count, ...)     \
  if constexpr (sizeof...(Each) == count) { \
    const auto& [__VA_ARGS__] = tuple;      \
    return list(__VA_ARGS__);               \
  } else
  // clang-format off
  ISOMEM_UNPACK_TUPLE(1, a) ISOMEM_UNPACK_TUPLE(2, a, b) ISOMEM_UNPACK_TUPLE(3, a, b, c)
  ISOMEM_UNPACK_TUPLE(4, a, b, c, d) ISOMEM_UNPACK_TUPLE(5, a, b, c, d, e) return list();
  // clang-format on
#undef ISOMEM_UNPACK_TUPLE
}

/// A call's arguments in the core's terms.
template <class Source, class Dest, class Bounds>
struct Operands {
  using T = typename Dest::value_type;
  static constexpr size_t width = sizeof(T);
  static_assert(core::is_same<const T, const typename Source::value_type>,
                "Both tensors must have the same element type.");
  static_assert(width <= 16 && alignof(T) == width, "An element must be aligned to its size.");

  Source source;
  Dest dest;
  Bounds start;
  Bounds boundary;
  uint64_t flag;

  /// Along one axis `dest` holds `parts` tiles, of which this one is the `part`th.
  ISOMEM_FN auto tile(bool& is_valid, int parts = 1, int part = 0) const {
    const auto shape = numbers_in(source.shape());
    const auto dest_shape = numbers_in(dest.shape());
    const auto source_stride = numbers_in(source.stride());
    const auto dest_stride = numbers_in(dest.stride());
    const auto first = numbers_in(start);
    const auto end = numbers_in(boundary);
    constexpr int rank = shape.rank;
    static_assert(rank > 0 && dest_shape.rank == rank && source_stride.rank == rank &&
                      dest_stride.rank == rank && (end.rank == 0 || end.rank == rank),
                  "Shapes, strides and bounds must have the same number of dimensions.");

    core::Tile<rank> tile{reinterpret_cast<char*>(dest.data()),
                          reinterpret_cast<const char*>(source.data())};
    constexpr auto bytes = static_cast<int64_t>(width);
    int longer_axes = 0;
    is_valid = flag == 0;
    ISOMEM_UNROLL
    for (int d = 0; d < rank; ++d) {
      int64_t extent = shape.at[d];
      if (dest_shape.at[d] != extent) {
        is_valid &= dest_shape.at[d] == parts * extent;
        tile.dest += part * extent * dest_stride.at[d] * bytes;
        ++longer_axes;
      }
      if constexpr (end.rank != 0) {
        if (end.at[d] - first.at[d] < extent) extent = end.at[d] - first.at[d];
      }
      is_valid &= extent < int64_t{1} << 31;
      tile.axes[d] = {static_cast<uint32_t>(extent < 0 ? 0 : extent), dest_stride.at[d] * bytes,
                      source_stride.at[d] * bytes};
    }
    is_valid &= parts == 1 || longer_axes == 1 || tile.is_empty();
    tile.put_densest_first();
    return tile;
  }
};

template <class Source, class Dest, class Bounds>
ISOMEM_FN Operands<Source, Dest, Bounds> operands(const Source& source, const Dest& dest,
                                                  const Bounds& start, const Bounds& boundary,
                                                  uint64_t flag) {
  return {source, dest, start, boundary, flag};
}

/// `Call` is an ISOMEM_KERNEL_CALL.
template <class Group, class Call>
struct DeviceCall {
  const core::State& state;
  Call call;

  template <class Operands>
  ISOMEM_FN int transfer(const Operands& operands, bool is_put, int pe) const {
    bool is_valid;
    const auto tile = operands.tile(is_valid);
    if (!is_valid) return refuse_tile();
    // A check takes one length for both sides.
    const size_t to = tile.reach(&core::Axis::dest_step, Operands::width);
    const size_t from = tile.reach(&core::Axis::source_step, Operands::width);
    const size_t bytes = tile.is_empty() || (to | from) == ~size_t{0} ? 0 : to < from ? to : from;
    call.on_transfer(
        is_put ? core::route::to_pe(tile.dest, tile.source, bytes, pe)
               : core::route::from_pe(tile.dest, tile.source, bytes, pe),
        [&] { core::transfer_tile<Operands::width>(Group{}, state, tile, is_put, pe); });
    return NVSHMEMX_SUCCESS;
  }

  /// A put to every member. One member broadcasts alone, but all meet for an all-gather.
  template <Algorithm algorithm, class Operands>
  ISOMEM_FN int push(Kind kind, int handle, const Operands& operands) const {
    static_assert(algorithm == nvshmemx::NVLS_ONE_SHOT_PUSH_NBI, "Give NVLS_ONE_SHOT_PUSH_NBI.");
    const bool gathers = kind == Kind::fcollect;
    bool is_valid;
    const auto tile =
        gathers ? operands.tile(is_valid, call.team_n_pes(handle), call.team_my_pe(handle))
                : operands.tile(is_valid);
    return on_team(handle, {kind}, is_valid, [&](const core::Team& team) {
      if (gathers && !core::complete_and_meet(Group{}, state, team)) return false;
      core::push_tile<Operands::width>(Group{}, state, team, tile);
      return true;
    });
  }

  /// Reductions are complete when they return, which leaves only pushes to wait for.
  template <Algorithm algorithm>
  ISOMEM_FN int wait(int handle) const {
    return algorithm == nvshmemx::NVLS_ONE_SHOT_PUSH_NBI ? call.barrier(handle) : NVSHMEMX_SUCCESS;
  }

  /// In place, no member may overwrite what another is still to read, so each takes a slice.
  template <Algorithm algorithm, class Operands>
  ISOMEM_FN int reduce(Op op, int handle, const Operands& operands) const {
    const bool by_slices = algorithm >= nvshmemx::NVLS_TWO_SHOT_PUSH_NBI ||
                           operands.source.data() == operands.dest.data();
    return reduce_as(by_slices ? Role::slice_for_all : Role::for_itself, !by_slices, op, handle,
                     operands);
  }
  /// In two shots the root works out the tile for all. In one, it has no meaning.
  template <Algorithm algorithm, class Operands>
  ISOMEM_FN int reduce(Op op, int handle, const Operands& operands, int root) const {
    return algorithm >= nvshmemx::NVLS_TWO_SHOT_PUSH_NBI
               ? reduce_on_root(op, Role::for_all, handle, operands, root)
               : reduce<algorithm>(op, handle, operands);
  }

  /// The team's size as a root names nobody. PyTorch gives it on a member that has no tile.
  template <class Operands>
  ISOMEM_FN int reduce_on_root(Op op, Role role, int handle, const Operands& operands,
                               int root) const {
    const int size = call.team_n_pes(handle);
    if (size > 0 && (root < 0 || root > size))
      return call.refuse(Call::Cause::root, Kind::reduce, root);
    return reduce_as(root == call.team_my_pe(handle) ? role : Role::idle, false, op, handle,
                     operands);
  }

 private:
  template <class Operands>
  ISOMEM_FN int reduce_as(Role role, bool alike, Op op, int handle,
                          const Operands& operands) const {
    using T = typename Operands::T;
    static_assert(c::is_number<T>,
                  "Reductions take integers, half, __nv_bfloat16, float and double.");
    bool is_valid;
    const auto tile = operands.tile(is_valid);
    return on_team(handle, {Kind::reduce}, is_valid, [&](const core::Team& team) {
      return core::reduce_tile<c::CoreType<T>>(Group{}, state, team, tile, c::core_op<T>(op), role,
                                               alike);
    });
  }

  template <class Work>
  ISOMEM_FN int on_team(int handle, const core::Collective& c, bool is_valid, Work work) const {
    return is_valid || call.team_n_pes(handle) < 0 ? call.on_team(handle, c, work) : refuse_tile();
  }

  ISOMEM_FN int refuse_tile() const { return call.refuse(Call::Cause::tile, {}, 0); }
};

template <class Group, class Call>
ISOMEM_FN DeviceCall<Group, Call> over(const core::State& state, const Call& call) {
  return {state, call};
}

}  // namespace isomem::tile
