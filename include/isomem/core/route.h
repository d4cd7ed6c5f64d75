// One-sided operations on any PE: by loads and stores if it is mapped, and otherwise by the proxy.
#pragma once

#include "isomem/core/network.h"

namespace isomem::core::route {

ISOMEM_FN bool is_remote(int slot) { return has_network && ISOMEM_RARELY(slot < 0); }

/// A processor's atomics are not atomic with the proxy's copies, so a job uses one kind or the
/// other.
ISOMEM_FN bool goes_to_owner(const State& state, int slot) {
  return is_remote(slot) || (has_network && ISOMEM_RARELY(state.queues.has_all_atomics));
}

/// Completes what is in the proxy's hands. The network keeps no order, so a fence needs this too.
ISOMEM_FN void drain(const State& state) {
  if (state.is_networked()) queue::drain(state);
}

template <class T>
ISOMEM_FN void p(const State& state, T* dest, T value, int pe) {
  // Asked twice, so that the usual store is predicated and does not wait behind a taken branch.
  if (state.is_in_the_row(pe)) core::p(state, dest, value, pe - state.first_mapped);
  arch::pin(pe);
  if (state.is_in_the_row(pe)) return;
  const int slot = state.slots[pe];
  if (!is_remote(slot)) return core::p(state, dest, value, slot);
  queue::post(state, network::on_word(state, queue::Verb::store, dest, sizeof(T), pe,
                                      bit_cast<Word<sizeof(T)>>(value)));
}

template <class T>
ISOMEM_FN T ask(const State& state, const queue::Request& request) {
  return bit_cast<T>(static_cast<Word<sizeof(T)>>(queue::ask(state, request)));
}

template <class T>
ISOMEM_FN T g(const State& state, const T* source, int pe) {
  const int slot = state.slot_of(pe);
  if (!is_remote(slot)) return core::g(state, source, slot);
  return ask<T>(state, network::on_word(state, queue::Verb::load, source, sizeof(T), pe));
}

template <Amo op, class T>
ISOMEM_FN T atomic(const State& state, T* dest, T value, T expected, int pe) {
  const int slot = state.slot_of(pe);
  if (!goes_to_owner(state, slot)) return core::atomic<op>(state, dest, value, expected, slot);
  return ask<T>(state, network::atomic(state, op, dest, value, expected, pe));
}

/// A `g` that also sees the caller's own earlier atomics.
template <class T>
ISOMEM_FN T atomic_fetch(const State& state, const T* source, int pe) {
  using W = Word<sizeof(T)>;
  const int slot = state.slot_of(pe);
  if (!goes_to_owner(state, slot)) return core::g(state, source, slot);
  return ask<T>(state, network::atomic<W>(state, Amo::bit_or,
                                          reinterpret_cast<W*>(const_cast<T*>(source)), 0, 0, pe));
}

template <Amo op, class T>
ISOMEM_FN void update(const State& state, T* dest, T value, int pe) {
  const int slot = state.slot_of(pe);
  if (!goes_to_owner(state, slot)) return core::update<op>(state, dest, value, slot);
  queue::post(state, network::atomic(state, op, dest, value, T{}, pe));
}

ISOMEM_FN void signal(const State& state, const Signal& signal, int pe) {
  const int slot = state.slot_of(pe);
  const bool by_proxy = signal.add ? goes_to_owner(state, slot) : is_remote(slot);
  by_proxy ? network::post_signal(state, signal, pe) : core::signal(state, signal, slot);
}

ISOMEM_FN network::Transfer to_pe(void* dest, const void* source, size_t bytes, int pe) {
  return {true, static_cast<char*>(dest), static_cast<char*>(const_cast<void*>(source)), bytes, pe};
}

ISOMEM_FN network::Transfer from_pe(void* dest, const void* source, size_t bytes, int pe) {
  return {false, static_cast<char*>(const_cast<void*>(source)), static_cast<char*>(dest), bytes,
          pe};
}

/// A mapped peer is reached by the caller's own loads and stores, which leave nothing for later.
template <class Group>
ISOMEM_FN void transfer(const Group& group, const State& state, const network::Transfer& t,
                        bool blocking) {
  const int slot = state.slot_of(t.pe);
  if (is_remote(slot)) return network::transfer(group, state, t, blocking);
  t.is_put ? put(group, state, t.remote, t.local, t.bytes, slot)
           : get(group, state, t.local, t.remote, t.bytes, slot);
}

template <class Group>
ISOMEM_FN void put_signal(const Group& group, const State& state, const network::Transfer& t,
                          bool blocking, const Signal& then) {
  const int slot = state.slot_of(t.pe);
  if (is_remote(slot)) return network::transfer(group, state, t, blocking, then);
  put(group, state, t.remote, t.local, t.bytes, slot);
  if (group.rank() != 0) return;
  if (!then.add || !goes_to_owner(state, slot)) return release_signal(state, then, slot);
  arch::fence_release();  // Pairs with the proxy's acquire.
  network::post_signal(state, then, t.pe);
}

/// `t` is the first element, and the strides count elements.
template <size_t width, class Group>
ISOMEM_FN void strided(const Group& group, const State& state, const network::Transfer& t,
                       ptrdiff_t remote_stride, ptrdiff_t local_stride, size_t count) {
  const int slot = state.slot_of(t.pe);
  if (is_remote(slot))
    return network::transfer_strided(group, state, t, remote_stride * width, local_stride * width,
                                     count);
  t.is_put ? iput<width>(group, state, t.remote, t.local, remote_stride, local_stride, count, slot)
           : iget<width>(group, state, t.local, t.remote, local_stride, remote_stride, count, slot);
}

}  // namespace isomem::core::route
