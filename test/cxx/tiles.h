// Tiles of odd shapes and strides, and what each call should make of them.
#pragma once

#include <nvshmemx.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

enum class Call {
  put,
  get,
  broadcast,
  allgather,
  reduce,
  reduce_in_place,
  reduce_by_root,
  rooted_reduce,
  count
};

struct Geometry {
  /// Where a tile's elements lie in a buffer.
  struct Side {
    int offset;
    int stride[3];
    int at(const int (&index)[3]) const {
      return offset + index[0] * stride[0] + index[1] * stride[1] + index[2] * stride[2];
    }
  };

  int shape[3];
  int gathered[3];  ///< The shape of all the PEs' tiles.
  int start[3];
  int boundary[3];
  Side source;
  Side dest;
  int root;
  int elements;  ///< Of each buffer.

  /// Even seeds give rows of whole vectors.
  Geometry(unsigned seed, int pes) : root(static_cast<int>(seed) % pes), elements(0) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const bool is_aligned = seed % 2 == 0;
    int order[3] = {0, 1, 2};
    std::shuffle(order, order + 3, random);
    for (int d = 0; d < 3; ++d) {
      gathered[d] = shape[d] = d == order[0] && is_aligned ? 8 * (1 + below(5)) : 1 + below(11);
      start[d] = below(100);
      boundary[d] = start[d] + shape[d] + (below(5) == 0 ? -below(9) : below(3));
    }
    gathered[below(3)] *= pes;
    const auto lay_out = [&](const int(&extents)[3]) {
      Side side{is_aligned ? 8 * below(3) : below(9), {}};
      int stride = is_aligned ? 1 : 1 + below(3) / 2;
      for (const int d : order) {
        side.stride[d] = stride;
        stride = stride * extents[d] + (is_aligned ? 8 : 1) * below(3);
      }
      elements = std::max(elements, side.offset + stride + 8);
      if (below(6) == 0) {  // It runs backwards.
        side.offset += (extents[order[2]] - 1) * side.stride[order[2]];
        side.stride[order[2]] *= -1;
      }
      return side;
    };
    source = lay_out(shape);
    if (!is_aligned && below(3) == 0) std::shuffle(order, order + 3, random);
    dest = lay_out(gathered);
  }

  /// Calls `use(source, dest, start, boundary)` with the tensors for the call.
  template <class T, class Use>
  __host__ __device__ int with_tensors(Call call, T* sources, T* dests, Use use) const {
    const auto three = [](const int(&x)[3]) { return nvshmemx::make_shape(x[0], x[1], x[2]); };
    const auto tensor = [&](T* buffer, const Side& side, const int(&extents)[3]) {
      return nvshmemx::Tensor(buffer + side.offset,
                              nvshmemx::make_layout(three(extents), three(side.stride)));
    };
    const auto from = tensor(sources, source, shape);
    const auto to = call == Call::reduce_in_place ? from
                    : call == Call::allgather     ? tensor(dests, dest, gathered)
                                                  : tensor(dests, dest, shape);
    return use(from, to, three(start), three(boundary));
  }
};

inline constexpr float untouched = 100;

/// Small enough that sums are exact in every type.
inline float tile_input(int pe, int index) {
  return static_cast<float>((index * 7 + pe * 4) % 15 - 7);
}

/// The whole buffer of dests on PE `me`, or of sources after a call in place.
template <class Combine>
std::vector<float> tile_result(const Geometry& g, Call call, int me, int pes, Combine combine) {
  std::vector<float> result(g.elements, untouched);
  for (int i = 0; i < g.elements && call == Call::reduce_in_place; ++i)
    result[i] = tile_input(me, i);
  for (int flat = 0; flat < g.shape[0] * g.shape[1] * g.shape[2]; ++flat) {
    const int index[3] = {flat % g.shape[0], flat / g.shape[0] % g.shape[1],
                          flat / g.shape[0] / g.shape[1]};
    bool is_inside = true;
    for (int d = 0; d < 3; ++d) is_inside &= g.start[d] + index[d] < g.boundary[d];
    if (!is_inside || (call == Call::rooted_reduce && me != g.root)) continue;

    const int from = g.source.at(index);
    float& to = result[call == Call::reduce_in_place ? from : g.dest.at(index)];
    to = tile_input(call == Call::put        ? (me + pes - 1) % pes
                    : call == Call::get      ? (me + 1) % pes
                    : call < Call::allgather ? g.root
                                             : 0,
                    from);
    for (int pe = 1; pe < pes && call > Call::allgather; ++pe)
      to = combine(to, tile_input(pe, from));
    for (int pe = 1; pe < pes && call == Call::allgather; ++pe) {
      int part[3];
      for (int d = 0; d < 3; ++d)
        part[d] = index[d] + (g.gathered[d] != g.shape[d] ? pe * g.shape[d] : 0);
      result[g.dest.at(part)] = tile_input(pe, from);
    }
  }
  return result;
}
