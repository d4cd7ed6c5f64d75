// One-sided operations on any PE: by loads and stores if it is mapped, and else by the network.
#pragma once

#include "isomem/core/group.h"
#include "isomem/core/network.h"

namespace isomem::core::route {

ISOMEM_FN bool is_remote(int slot) { return has_network && ISOMEM_RARELY(slot < 0); }

/// All ones if even a mapped PE's proxy must do it. A processor's atomics are not atomic with the
/// proxy's copies or a NIC's atomics, so a job uses only one kind.
ISOMEM_FN uint32_t owner_mask(const State& state, bool is_atomic) {
  return has_network && is_atomic ? state.queues.all_atomics : 0;
}

/// Completes what is in the network's hands. It keeps no order, so a fence needs this too.
ISOMEM_FN void drain(const State& state) {
  if (state.is_networked()) network::drain(Thread{}, state.pinned());
}

/// Runs `mapped(slot)`, or has `by_network` send what `request` makes of the state. It asks twice,
/// so that the usual operation is predicated and does not wait behind a taken branch: ptxas heeds
/// no hint.
template <class Mapped, class MakeRequest, class ByNetwork>
ISOMEM_FN void on_word(const State& state, int pe, bool is_atomic, Mapped mapped,
                       MakeRequest request, ByNetwork by_network) {
  const uint32_t for_owner = owner_mask(state, is_atomic);
  uint32_t place = (pe - state.first_mapped) | for_owner;
  if (place < state.mapped_in_a_row) mapped(pe - state.first_mapped);
  arch::pin(place);
  if (!ISOMEM_RARELY(place >= state.mapped_in_a_row)) return;
  arch::pin(pe);
  const int slot = for_owner != 0 ? State::unmapped : state.look_up(pe);
  if (!is_remote(slot)) return mapped(slot);
  const State held = state.pinned();
  by_network(held, request(held));
}

/// For an operation on one word that has no result,
template <class Mapped, class MakeRequest>
ISOMEM_FN void tell(const State& state, int pe, bool is_atomic, Mapped mapped,
                    MakeRequest request) {
  on_word(state, pe, is_atomic, mapped, request,
          [](const State& held, const queue::Request& made) { network::send(held, made); });
}

/// and for one that has.
template <class T, class Mapped, class MakeRequest>
ISOMEM_FN T ask(const State& state, int pe, bool is_atomic, Mapped mapped, MakeRequest request) {
  T result{};
  on_word(
      state, pe, is_atomic, [&](int slot) { result = mapped(slot); }, request,
      [&](const State& held, const queue::Request& made) {
        result = bit_cast<T>(static_cast<Word<sizeof(T)>>(network::round_trip(held, made)));
      });
  return result;
}

template <class T>
ISOMEM_FN void p(const State& state, T* dest, T value, int pe) {
  tell(
      state, pe, false, [&](int slot) { core::p(state, dest, value, slot); },
      [&](const State& held) {
        return network::on_word(held, queue::Verb::store, dest, sizeof(T), pe,
                                bit_cast<Word<sizeof(T)>>(value));
      });
}

template <class T>
ISOMEM_FN T g(const State& state, const T* source, int pe) {
  return ask<T>(
      state, pe, false, [&](int slot) { return core::g(state, source, slot); },
      [&](const State& held) {
        return network::on_word(held, queue::Verb::load, source, sizeof(T), pe);
      });
}

template <Amo op, class T>
ISOMEM_FN T atomic(const State& state, T* dest, T value, T expected, int pe) {
  return ask<T>(
      state, pe, true,
      [&](int slot) { return core::atomic<op>(state, dest, value, expected, slot); },
      [&](const State& held) { return network::atomic(held, op, dest, value, expected, pe); });
}

/// A `g` that also sees the caller's own earlier atomics.
template <class T>
ISOMEM_FN T atomic_fetch(const State& state, const T* source, int pe) {
  using W = Word<sizeof(T)>;
  W* const word = reinterpret_cast<W*>(const_cast<T*>(source));
  return ask<T>(
      state, pe, true, [&](int slot) { return core::g(state, source, slot); },
      [&](const State& held) { return network::atomic<W>(held, Amo::bit_or, word, 0, 0, pe); });
}

template <Amo op, class T>
ISOMEM_FN void update(const State& state, T* dest, T value, int pe) {
  tell(
      state, pe, true, [&](int slot) { core::update<op>(state, dest, value, slot); },
      [&](const State& held) { return network::atomic(held, op, dest, value, T{}, pe); });
}

ISOMEM_FN void signal(const State& state, const Signal& signal, int pe) {
  tell(
      state, pe, signal.add, [&](int slot) { core::signal(state, signal, slot); },
      [&](const State& held) { return network::signal_request(held, signal, pe); });
}

ISOMEM_FN network::Transfer to_pe(void* dest, const void* source, size_t bytes, int pe) {
  return {true, static_cast<char*>(dest), static_cast<char*>(const_cast<void*>(source)), bytes, pe};
}

ISOMEM_FN network::Transfer from_pe(void* dest, const void* source, size_t bytes, int pe) {
  return {false, static_cast<char*>(const_cast<void*>(source)), static_cast<char*>(dest), bytes,
          pe};
}

/// A mapped peer is reached by the caller's own loads and stores, which leave nothing for later.
/// `then` is a signal that follows a put, or null. It goes by the network if the data did, or if
/// the owner must add it.
template <class Group>
ISOMEM_FN void transfer(const Group& group, const State& state, network::Transfer t, bool blocking,
                        const Signal* then = nullptr) {
  const bool for_owner = owner_mask(state, then != nullptr && then->add) != 0;
  int slot = t.pe - state.first_mapped;
  between_syncs(group, [&] {
    const bool is_usual = state.is_in_the_row(t.pe) & !for_owner;
    if (try_short_copy(group, t.dest(state, slot), t.source(state, slot), t.bytes, is_usual))
      return;
    slot = state.slot_of(t.pe);
    if (!is_remote(slot)) {
      long_copy(group, t.dest(state, slot), t.source(state, slot), t.bytes);
      if (then == nullptr) return;
    }
    // Asking twice puts the network's code last, which saves a put-with-signal 8 registers.
    if (then != nullptr) arch::pin(slot);
    if (!is_remote(slot)) {
      if (!ISOMEM_RARELY(for_owner)) return;
      group.sync();
      arch::fence_release();  // Pairs with the proxy's acquire, or the NIC's atomic.
      t.bytes = 0;            // Only the signal is left.
    }
    network::transfer(group, state.pinned(), t.pinned(), blocking, then);
    slot = State::unmapped;  // The signal has gone too.
  });
  if (then != nullptr && group.rank() == 0 && !is_remote(slot)) release_signal(state, *then, slot);
}

/// `t` is the first element, and the strides count elements.
template <size_t width, class Group>
ISOMEM_FN void strided(const Group& group, const State& state, const network::Transfer& t,
                       ptrdiff_t remote_stride, ptrdiff_t local_stride, size_t count) {
  between_syncs(group, [&] {
    const int slot = state.slot_of(t.pe);
    if (is_remote(slot)) {
      arch::pin(remote_stride, local_stride, count);
      return network::transfer_strided(group, state.pinned(), t, remote_stride * width,
                                       local_stride * width, count);
    }
    copy_strided<width>(group, t.dest(state, slot), t.source(state, slot),
                        t.is_put ? remote_stride : local_stride,
                        t.is_put ? local_stride : remote_stride, count);
  });
}

}  // namespace isomem::core::route
