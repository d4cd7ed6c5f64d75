// One-sided operations on a mapped peer's symmetric memory, and the calls that order them.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/copy.h"
#include "isomem/core/state.h"

namespace isomem::core {

/// Where the symmetric address `local` lies on the PE that is mapped in `slot`.
ISOMEM_FN char* in_slot(const State& state, const void* local, int slot) {
  return const_cast<char*>(static_cast<const char*>(local)) +
         arch::strides(slot - state.my_slot, state.stride);
}

/// Null unless the address is symmetric and the PE is mapped.
ISOMEM_FN void* peer_pointer(const State& state, const void* local, int pe) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(local) - reinterpret_cast<uintptr_t>(state.base);
  const bool valid = offset < static_cast<uintptr_t>(state.stride) && pe >= 0 && pe < state.n_pes;
  return valid && state.slot_of(pe) >= 0 ? in_slot(state, local, state.slot_of(pe)) : nullptr;
}

/// Releases earlier writes to whoever acquires a later `p`, atomic or signal, as waits and tests
/// do. It also acquires for an earlier `g` or fetching atomic, which a lock needs.
ISOMEM_FN void fence() { arch::fence_acq_rel(); }

/// Completes earlier operations, so that even a later read cannot pass them. Only a sequentially
/// consistent fence orders a write before a read; it pairs with the peer's own `quiet`.
ISOMEM_FN void quiet() { arch::fence_seq_cst(); }

template <class T>
ISOMEM_FN void p(const State& state, T* dest, T value, int slot) {
  arch::store_relaxed(in_slot(state, dest, slot), bit_cast<Word<sizeof(T)>>(value));
}

template <class T>
ISOMEM_FN T g(const State& state, const T* source, int slot) {
  return bit_cast<T>(arch::load_relaxed<Word<sizeof(T)>>(in_slot(state, source, slot)));
}

/// Returns the old value. `expected` matters to `compare_swap` alone.
template <Amo op, class T>
ISOMEM_FN T atomic(const State& state, T* dest, T value, T expected, int slot) {
  using W = Word<sizeof(T)>;
  return bit_cast<T>(arch::atomic<op, T, true>(in_slot(state, dest, slot), bit_cast<W>(value),
                                               bit_cast<W>(expected)));
}

/// The same with no result, and so with no wait for a reply.
template <Amo op, class T>
ISOMEM_FN void update(const State& state, T* dest, T value, int slot) {
  if constexpr (op == Amo::swap) {
    p(state, dest, value, slot);
  } else {
    arch::atomic<op, T, false>(in_slot(state, dest, slot), bit_cast<Word<sizeof(T)>>(value));
  }
}

/// Runs `work` between two syncs. Any member may have written the source or may read the result.
template <class Group, class Work>
ISOMEM_FN void between_syncs(const Group& group, Work work) {
  group.sync();
  work();
  group.sync();
}

struct Signal {
  uint64_t* address;
  uint64_t value;
  bool add;  ///< Otherwise set.
};

/// Implies no fence.
ISOMEM_FN void signal(const State& state, const Signal& signal, int slot) {
  if (signal.add) {
    update<Amo::add>(state, signal.address, signal.value, slot);
  } else {
    p(state, signal.address, signal.value, slot);
  }
}

/// Follows a put. Pairs with the acquire in the peer's wait or test. The last sync of
/// `route::transfer` has ordered the other members' stores before this release, so it covers them
/// all.
ISOMEM_FN void release_signal(const State& state, const Signal& then, int slot) {
  char* const flag = in_slot(state, then.address, slot);
  if (then.add) {
    arch::add_release(flag, then.value);
  } else {
    arch::store_release(flag, then.value);
  }
}

}  // namespace isomem::core
