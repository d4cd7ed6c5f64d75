// One-sided operations on a peer's symmetric memory, and the calls that order them.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/copy.h"
#include "isomem/core/state.h"

namespace isomem::core {

/// Where the symmetric address `local` lies on `pe`.
ISOMEM_FN char* on_pe(const State& state, const void* local, int pe) {
  return const_cast<char*>(static_cast<const char*>(local)) + (pe - state.my_pe) * state.stride;
}

/// Like `on_pe`, but null unless both the address and the PE are valid.
ISOMEM_FN void* peer_pointer(const State& state, const void* local, int pe) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(local) - reinterpret_cast<uintptr_t>(state.base);
  const bool valid = offset < static_cast<uintptr_t>(state.stride) && pe >= 0 && pe < state.n_pes;
  return valid ? on_pe(state, local, pe) : nullptr;
}

/// Releases earlier writes to whoever acquires a later `p`, atomic or signal, as waits and tests
/// do. It also acquires for an earlier `g` or fetching atomic, which a lock needs.
ISOMEM_FN void fence() { arch::fence_acq_rel(); }

/// Completes earlier operations, so that even a later read cannot pass them. Only a sequentially
/// consistent fence orders a write before a read; it pairs with the peer's own `quiet`.
ISOMEM_FN void quiet() { arch::fence_seq_cst(); }

template <class T>
ISOMEM_FN void p(const State& state, T* dest, T value, int pe) {
  arch::store_relaxed(on_pe(state, dest, pe), bit_cast<Word<sizeof(T)>>(value));
}

template <class T>
ISOMEM_FN T g(const State& state, const T* source, int pe) {
  return bit_cast<T>(arch::load_relaxed<Word<sizeof(T)>>(on_pe(state, source, pe)));
}

/// Returns the old value. `expected` matters to `compare_swap` alone.
template <Amo op, class T>
ISOMEM_FN T atomic(const State& state, T* dest, T value, T expected, int pe) {
  using W = Word<sizeof(T)>;
  return bit_cast<T>(
      arch::atomic<op, T, true>(on_pe(state, dest, pe), bit_cast<W>(value), bit_cast<W>(expected)));
}

/// The same with no result, and so with no wait for a reply.
template <Amo op, class T>
ISOMEM_FN void update(const State& state, T* dest, T value, int pe) {
  if constexpr (op == Amo::swap) {
    p(state, dest, value, pe);
  } else {
    arch::atomic<op, T, false>(on_pe(state, dest, pe), bit_cast<Word<sizeof(T)>>(value));
  }
}

/// Runs `work` between two syncs. Any member may have written the source or may read the result.
template <class Group, class Work>
ISOMEM_FN void between_syncs(const Group& group, Work work) {
  group.sync();
  work();
  group.sync();
}

template <class Group>
ISOMEM_FN void put(const Group& group, const State& state, void* dest, const void* source,
                   size_t bytes, int pe) {
  between_syncs(group, [&] { copy(group, on_pe(state, dest, pe), source, bytes); });
}

template <class Group>
ISOMEM_FN void get(const Group& group, const State& state, void* dest, const void* source,
                   size_t bytes, int pe) {
  between_syncs(group, [&] { copy(group, dest, on_pe(state, source, pe), bytes); });
}

template <size_t width, class Group>
ISOMEM_FN void iput(const Group& group, const State& state, void* dest, const void* source,
                    ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, int pe) {
  between_syncs(group, [&] {
    copy_strided<width>(group, on_pe(state, dest, pe), source, dest_stride, source_stride, count);
  });
}

template <size_t width, class Group>
ISOMEM_FN void iget(const Group& group, const State& state, void* dest, const void* source,
                    ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, int pe) {
  between_syncs(group, [&] {
    copy_strided<width>(group, dest, on_pe(state, source, pe), dest_stride, source_stride, count);
  });
}

struct Signal {
  uint64_t* address;
  uint64_t value;
  bool add;  ///< Otherwise set.
};

/// Implies no fence.
ISOMEM_FN void signal(const State& state, const Signal& signal, int pe) {
  if (signal.add) {
    update<Amo::add>(state, signal.address, signal.value, pe);
  } else {
    p(state, signal.address, signal.value, pe);
  }
}

template <class Group>
ISOMEM_FN void put_signal(const Group& group, const State& state, void* dest, const void* source,
                          size_t bytes, const Signal& then, int pe) {
  char* const flag = on_pe(state, then.address, pe);
  put(group, state, dest, source, bytes, pe);
  if (group.rank() != 0) return;
  // Pairs with the acquire in the peer's wait or test. The sync that ends `put` has ordered the
  // other members' stores before this release, so it covers them all.
  if (then.add) {
    arch::add_release(flag, then.value);
  } else {
    arch::store_release(flag, then.value);
  }
}

}  // namespace isomem::core
