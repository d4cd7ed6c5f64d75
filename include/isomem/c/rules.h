// What makes a call's arguments wrong, for the host and for checked kernels alike. The host has the
// words for it, in src/host/checks.cpp.
#pragma once

#include "isomem/c/arguments.h"

namespace isomem::c {

enum class Argument : uint8_t { dest, source, sig_addr, variable, address, queue_pairs };

struct Misuse {
  enum Rule : uint8_t {
    none,
    count,
    pe,
    aligned,
    symmetric,
    not_null,
    stride,
    compare,
    signal_op,
    overlap,
    same_collective
  };

  Rule rule;
  Argument argument;
  uint64_t value;  ///< The address or the number that is wrong.
  uint64_t bytes;
};

/// `Side` has the PE's `state()`, and knows whether one allocation `holds` a range. It is told to
/// `refuse` each misuse, and may return from that. Unless it `is_exact()`, it takes the whole heap
/// for one allocation.
template <class Side>
struct Rules : Side {
  using Side::Side;
  using Transfer = core::network::Transfer;

  ISOMEM_FN size_t product(size_t count, size_t width) {
    // A GPU has no flag for overflow, and divides slowly.
    if (ISOMEM_RARELY((count | width) >> 31 != 0))
      require(double(count) * double(width) < 0x1p63, {Misuse::count, {}, count, width});
    return count * width;
  }

  ISOMEM_FN void pe(int pe) { require(pe >= 0 && pe < Side::state().n_pes, about(Misuse::pe, pe)); }

  /// `width` is a power of two.
  ISOMEM_FN void aligned(Argument argument, const void* address, size_t width) {
    require((number(address) & (width - 1)) == 0,
            {Misuse::aligned, argument, number(address), width});
  }

  /// No address is wrong for no bytes.
  ISOMEM_FN void symmetric(Argument argument, const void* address, size_t bytes) {
    require(bytes == 0 || Side::holds(address, bytes),
            {Misuse::symmetric, argument, number(address), bytes});
  }

  /// Any memory will do, but symmetric memory has known bounds.
  ISOMEM_FN void local(Argument argument, const void* address, size_t bytes) {
    require(bytes == 0 || address != nullptr, {Misuse::not_null, argument, 0, bytes});
    const core::State& state = Side::state();
    if (Side::is_exact() && number(address) - number(state.base) < uint64_t(state.stride))
      symmetric(argument, address, bytes);
  }

  ISOMEM_FN void words(Argument argument, const void* address, size_t count, size_t width) {
    symmetric(argument, address, product(count, width));
    aligned(argument, address, width);
  }

  ISOMEM_FN void word(Argument argument, const void* address, size_t width, int on_pe) {
    pe(on_pe);
    words(argument, address, 1, width);
  }

  ISOMEM_FN void transfer(const Transfer& t) { sides(t, t.bytes, t.bytes); }

  /// `t` is the first element.
  ISOMEM_FN void strided(const Transfer& t, ptrdiff_t remote_stride, ptrdiff_t local_stride,
                         size_t count) {
    const size_t remote_bytes = extent(count, remote_stride, t.bytes);
    sides(t, remote_bytes, extent(count, local_stride, t.bytes));
    aligned(Argument::dest, t.is_put ? t.remote : t.local, t.bytes);
    aligned(Argument::source, t.is_put ? t.local : t.remote, t.bytes);
  }

  ISOMEM_FN void signal(const uint64_t* address, int op, int on_pe) {
    word(Argument::sig_addr, address, sizeof(*address), on_pe);
    require(op == NVSHMEM_SIGNAL_SET || op == NVSHMEM_SIGNAL_ADD || op == ISOMEM_TORCH_SIGNAL_SET ||
                op == ISOMEM_TORCH_SIGNAL_ADD,
            about(Misuse::signal_op, op));
  }

  ISOMEM_FN void wait(const void* variables, size_t count, size_t width, core::Compare compare) {
    words(Argument::variable, variables, count, width);
    require(compare >= core::Compare::eq && compare <= core::Compare::ge,
            about(Misuse::compare, static_cast<int>(compare)));
  }

  ISOMEM_FN void order(int of_pe, const nvshmemx_qp_handle_t* handles, int count) {
    if (of_pe != NVSHMEMX_PE_ALL) pe(of_pe);
    local(Argument::queue_pairs, handles, count > 0 ? count * sizeof(*handles) : 0);
  }

  ISOMEM_FN void collective(const core::Collective& c, size_t width, int members, int rank) {
    const size_t dest_bytes = product(c.bytes, c.dest_has_parts() ? members : 1);
    const size_t source_bytes = product(c.bytes, c.source_has_parts() ? members : 1);
    symmetric(Argument::dest, c.dest, dest_bytes);
    if (c.reduces() || c.is_from_root()) {
      symmetric(Argument::source, c.source, source_bytes);
    } else {  // Only this PE reads it.
      local(Argument::source, c.source, source_bytes);
    }
    if (c.reduces()) {
      aligned(Argument::dest, c.dest, width);
      aligned(Argument::source, c.source, width);
    }
    using core::Kind;
    const bool in_place =
        c.kind != Kind::alltoall && (c.dest_for(rank) == c.source_for(rank) ||
                                     (c.kind == Kind::reduce_scatter && c.dest == c.source));
    const bool uses_both = rank == c.root || (c.kind != Kind::scatter && c.kind != Kind::gather);
    const bool overlap = number(c.source) - number(c.dest) < dest_bytes ||
                         number(c.dest) - number(c.source) < source_bytes;
    require(!uses_both || in_place || !overlap, about(Misuse::overlap, 0));
  }

 private:
  ISOMEM_FN static uint64_t number(const void* address) {
    return reinterpret_cast<uintptr_t>(address);
  }
  ISOMEM_FN static Misuse about(Misuse::Rule rule, int64_t value) {
    return {rule, {}, static_cast<uint64_t>(value), 0};
  }
  ISOMEM_FN void require(bool holds, const Misuse& otherwise) {
    if (ISOMEM_RARELY(!holds)) Side::refuse(otherwise);
  }

  ISOMEM_FN void sides(const Transfer& t, size_t remote_bytes, size_t local_bytes) {
    pe(t.pe);
    symmetric(t.is_put ? Argument::dest : Argument::source, t.remote, remote_bytes);
    local(t.is_put ? Argument::source : Argument::dest, t.local, local_bytes);
  }

  ISOMEM_FN size_t extent(size_t count, ptrdiff_t stride, size_t width) {
    require(stride >= 1, about(Misuse::stride, stride));
    return count == 0 ? 0 : product(product(count - 1, stride) + 1, width);
  }
};

}  // namespace isomem::c
