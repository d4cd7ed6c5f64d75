// One-sided operations on a PE that cannot be mapped, as requests to the proxy or the NIC.
#pragma once

#include "isomem/core/ibgda/queue_pair.h"
#include "isomem/core/relay.h"
#include "isomem/core/rma.h"
#ifdef ISOMEM_DRIVES_NIC
#include "isomem/core/ibgda/rma.h"
#endif

namespace isomem::core::network {

using queue::Request;
using queue::Verb;

ISOMEM_FN void send(const State& state, const Request& request) {
#ifdef ISOMEM_DRIVES_NIC
  if (state.has_nic()) return ibgda::send(state, request);
#endif
  queue::post(state, request);
}

ISOMEM_FN uint64_t round_trip(const State& state, const Request& request) {
#ifdef ISOMEM_DRIVES_NIC
  if (state.has_nic()) return ibgda::round_trip(state, request);
#endif
  return queue::ask(state, request);
}

/// Completes all that any thread has handed to the NIC or the proxy. The caller's fence acquires
/// it.
template <class Group>
ISOMEM_FN void drain(const Group& group, const State& state) {
  ibgda::complete_all(group, state);
  if (group.rank() == 0) queue::drain(state);
}

ISOMEM_FN Request on_word(const State& state, Verb verb, const void* address, uint32_t bytes,
                          int pe, uint64_t value = 0) {
  Request request = queue::request(verb, pe, static_cast<const char*>(address) - state.base, value);
  request.header.bytes = bytes;
  return request;
}

template <class T>
ISOMEM_FN Request atomic(const State& state, Amo op, T* dest, T value, T expected, int pe) {
  using W = Word<sizeof(T)>;
  Request request = on_word(state, Verb::atomic, dest, sizeof(T), pe, bit_cast<W>(value));
  request.c = bit_cast<W>(expected);
  request.header.op = static_cast<uint64_t>(op);
  request.header.type = queue::type_code<T>;
  return request;
}

ISOMEM_FN Request signal_request(const State& state, const Signal& signal, int pe) {
  Request request = atomic<uint64_t>(state, Amo::add, signal.address, signal.value, 0, pe);
  if (!signal.add) request.header.verb = static_cast<uint64_t>(Verb::store);
  request.header.is_signal = 1;
  return request;
}

/// A put or a get.
struct Transfer {
  bool is_put;
  char* remote;
  char* local;
  size_t bytes;
  int pe;

  /// As `State::pinned`.
  ISOMEM_FN Transfer pinned() const {
    Transfer copy = *this;
    arch::pin(copy.remote, copy.local, copy.bytes, copy.pe);
    return copy;
  }

  /// These are valid only if the PE is mapped, in `slot`.
  ISOMEM_FN char* dest(const State& state, int slot) const {
    return is_put ? in_slot(state, remote, slot) : local;
  }
  ISOMEM_FN char* source(const State& state, int slot) const {
    return is_put ? local : in_slot(state, remote, slot);
  }

  /// The proxy is slow to copy a few bytes.
  ISOMEM_FN bool is_short(const State& state, bool blocking) const {
    return bytes <= state.queues.most_bytes_by_words && (is_put || (blocking && bytes <= 8));
  }
};

/// The caller moves every `step`th word from `first` on, through the queue itself.
ISOMEM_FN void move_words(const State& state, const Transfer& t, uint32_t first, uint32_t step,
                          bool is_followed = false) {
  ISOMEM_NO_UNROLL
  for (uint32_t at = 8 * first; at < t.bytes; at += 8 * step) {
    const uint32_t bytes = t.bytes - at < 8 ? t.bytes - at : 8;
    uint64_t word =
        t.is_put ? 0 : round_trip(state, on_word(state, Verb::load, t.remote + at, bytes, t.pe));
    ISOMEM_NO_UNROLL
    for (uint32_t i = 0; i < bytes; ++i) {
      if (t.is_put) word |= uint64_t{arch::load<uint8_t>(t.local + at + i)} << 8 * i;
      if (!t.is_put) arch::store(t.local + at + i, static_cast<uint8_t>(word >> 8 * i));
    }
    Request store = on_word(state, Verb::store, t.remote + at, bytes, t.pe, word);
    store.header.is_followed = is_followed;
    if (t.is_put) send(state, store);
  }
}

ISOMEM_FN uint32_t hand_over(const State& state, const Transfer& t, bool replies,
                             bool is_followed = false) {
  Request request = queue::request(t.is_put ? Verb::put : Verb::get, t.pe, t.remote - state.base,
                                   reinterpret_cast<uintptr_t>(t.local), t.bytes);
  request.header.replies = replies;
  request.header.is_followed = is_followed;
  arch::fence_release();  // Pairs with the proxy's acquire, after which it touches the local side.
  return queue::post(state, request);
}

#ifdef ISOMEM_DRIVES_NIC

ISOMEM_FN bool nic_reaches(const State& state, const Transfer& t) {
  return state.has_nic() && ibgda::Target(state, t.local).is_registered() &&
         ibgda::Target(state, t.remote).is_registered();
}

ISOMEM_FN void leave_nic(const State& state, int pe) {
  if (state.has_nic()) ibgda::complete_own(state, pe);
}

/// The end of a `transfer`. False if the proxy must do it. A queue pair keeps a signal behind its
/// data, and one doorbell serves both.
ISOMEM_FN bool finish_by_nic(const State& state, const Transfer& t, bool by_words, bool blocking,
                             const Signal* then) {
  if (!state.has_nic()) return false;
  if (!by_words && !nic_reaches(state, t)) return leave_nic(state, t.pe), false;
  const auto next = then != nullptr ? ibgda::Then::posts_again : ibgda::Then::nothing;
  const uint32_t last =
      by_words ? 0 : ibgda::transfer(state, t.is_put, t.remote, t.local, t.bytes, t.pe, next);
  if (then != nullptr) ibgda::send(state, signal_request(state, *then, t.pe));
  if (!by_words && blocking)
    ibgda::QueuePair::at(state.nic, ibgda::own_pair(state, t.pe)).await(state, last);
  return true;
}

#else

ISOMEM_FN bool nic_reaches(const State& /*state*/, const Transfer& /*t*/) { return false; }
ISOMEM_FN void leave_nic(const State& /*state*/, int /*pe*/) {}
ISOMEM_FN bool finish_by_nic(const State& /*state*/, const Transfer& /*t*/, bool /*by_words*/,
                             bool /*blocking*/, const Signal* /*then*/) {
  return false;
}

#endif

/// Moves all the bytes through a relay. Whatever is then sent to that PE lands after a put.
template <class Group>
ISOMEM_FN void relay(const Group& group, const State& state, const Transfer& t) {
  Relay& relay = Relay::serving(state, t.remote, t.pe);
  if (group.rank() == 0) {
    leave_nic(state, t.pe);
    relay.take(state);
  }
  group.sync();
  ISOMEM_NO_UNROLL
  for (size_t done = 0; done < t.bytes; done += Relay::capacity) {
    const uint32_t bytes = t.bytes - done < Relay::capacity ? t.bytes - done : Relay::capacity;
    const Transfer part{t.is_put, t.remote + done, relay.in_place_of(t.local), bytes, t.pe};
    if (t.is_put) Relay::copy(group, part.local, t.local + done, bytes);
    if (group.rank() == 0) queue::await_reply(state, hand_over(state, part, true));
    if (!group.all(group.rank() != 0 || !has_lost_pe(state))) break;
    if (!t.is_put) Relay::copy(group, t.local + done, part.local, bytes);
  }
  if (group.rank() == 0) relay.release();
}

/// `then` is a signal that follows a put, or null. This and the next sync the group themselves,
/// since streams and tiles call them directly.
template <class Group>
ISOMEM_FN void transfer(const Group& group, const State& state, const Transfer& t, bool blocking,
                        const Signal* then = nullptr) {
  const bool by_words =
      t.bytes == 0 || (t.is_short(state, blocking) && (t.bytes <= 8 || !nic_reaches(state, t)));
  const bool is_moved = by_words || Relay::is_needed(group, state, t.local);
  group.sync();
  if (by_words) {
    move_words(state, t, group.rank(), group.size(), then != nullptr);
    group.sync();
  } else if (is_moved) {
    relay(group, state, t);
  }
  if (group.rank() == 0 && !finish_by_nic(state, t, by_words, blocking, then)) {
    const uint32_t index = is_moved ? 0 : hand_over(state, t, blocking, then != nullptr);
    if (then != nullptr) queue::post(state, signal_request(state, *then, t.pe));
    if (!is_moved && blocking) queue::await_reply(state, index);
  }
  if (!by_words) group.sync();
}

/// `element` is the first, and the steps are in bytes.
template <class Group>
ISOMEM_FN void transfer_strided(const Group& group, const State& state, const Transfer& element,
                                ptrdiff_t remote_step, ptrdiff_t local_step, size_t count) {
  const auto nth = [&](ptrdiff_t i) {
    return Transfer{element.is_put, element.remote + i * remote_step,
                    element.local + i * local_step, element.bytes, element.pe};
  };
  const bool is_short = element.is_short(state, false);
  const bool by_caller = is_short || Relay::is_needed(group, state, element.local);
  constexpr size_t most_bytes_by_words = 64;
  group.sync();
  if (by_caller && element.bytes > most_bytes_by_words) {  // The rows of a tile.
    ISOMEM_NO_UNROLL
    for (size_t i = 0; i < count; ++i) relay(group, state, nth(i));
  } else {
    ISOMEM_NO_UNROLL
    for (size_t i = group.rank(); i < count; i += group.size()) {
      if (by_caller) {
        move_words(state, nth(i), 0, 1);
      } else if (!finish_by_nic(state, nth(i), false, false, nullptr)) {
        hand_over(state, nth(i), false);
      }
    }
  }
  group.sync();
  if (is_short) return;
  drain(group, state);
  if (group.rank() == 0) fence();
  group.sync();
}

}  // namespace isomem::core::network
