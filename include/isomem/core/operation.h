// What a collective is to do, whichever algorithm does it.
#pragma once

#include "isomem/core/arch.h"

namespace isomem::core {

enum class Kind : uint8_t {
  broadcast,
  fcollect,
  alltoall,
  scatter,
  gather,
  reduce,
  reduce_scatter,
  barrier
};

struct Collective {
  Kind kind;
  Op op;     ///< For the two reductions.
  int root;  ///< For broadcast, scatter and gather.
  char* dest;
  const char* source;
  size_t bytes;  ///< That one member has for another.
  size_t step;   ///< Between two members' parts of a buffer that has a part for each.

  ISOMEM_FN bool reduces() const { return kind == Kind::reduce || kind == Kind::reduce_scatter; }
  ISOMEM_FN bool is_from_root() const { return kind == Kind::broadcast || kind == Kind::scatter; }
  ISOMEM_FN bool has_root() const { return is_from_root() || kind == Kind::gather; }

  /// Whether all get the same result, so that each member can work out a slice and pass it on.
  ISOMEM_FN bool can_slice() const { return kind == Kind::reduce || kind == Kind::broadcast; }
  ISOMEM_FN bool has_data(int sender, int receiver) const {
    return !has_root() || root == (is_from_root() ? sender : receiver);
  }

  ISOMEM_FN bool source_has_parts() const {
    return kind == Kind::alltoall || kind == Kind::scatter || kind == Kind::reduce_scatter;
  }
  ISOMEM_FN bool dest_has_parts() const {
    return kind == Kind::fcollect || kind == Kind::alltoall || kind == Kind::gather;
  }
  ISOMEM_FN const char* source_for(int member) const {
    return source + (source_has_parts() ? member * step : 0);
  }
  ISOMEM_FN char* dest_for(int member) const {
    return dest + (dest_has_parts() ? member * step : 0);
  }

  /// The same collective on the `index`th run of `length` bytes of every part.
  ISOMEM_FN Collective slice(size_t index, size_t length) const {
    const size_t first = index * length < bytes ? index * length : bytes;
    return {kind,
            op,
            root,
            dest + first,
            source + first,
            length < bytes - first ? length : bytes - first,
            step};
  }
};

/// The length of each of `ways` slices that cover `bytes`: whole vectors, so whole elements too.
ISOMEM_FN size_t slice_length(size_t bytes, uint32_t ways) {
  const size_t vectors = (bytes + 15) / 16;
  // A 64-bit division is a call on a GPU, so huge buffers are divided in coarser units.
  const int coarse = vectors >> 31 == 0 ? 0 : 12;
  const auto units = static_cast<uint32_t>((vectors + (size_t{1} << coarse) - 1) >> coarse);
  return size_t{(units + ways - 1) / ways} * 16 << coarse;
}

}  // namespace isomem::core
