// The queues through which a PE asks its proxy thread for whatever goes over the network.
//
// A request is four words, each of which carries the parity of the ring's lap. So it needs no
// fence, and no store wider than a word has to land whole.
#pragma once

#include "isomem/core/combine.h"
#include "isomem/core/spin.h"

namespace isomem::core::queue {

enum class Verb : uint8_t {
  store,       ///< Of the `bytes` low bytes of b, at offset a.
  load,        ///< The reverse. It replies with them.
  atomic,      ///< At offset a, with the value b and the expected value c.
  put,         ///< Of c bytes from address b to offset a. It replies once the source is free.
  get,         ///< The reverse.
  drain,       ///< Replies once all is done before the rings' heads, whose low halves a and b hold.
  collective,  ///< With dest a, source b and c bytes. The root stands in `pe`.
};

struct Header {
  uint64_t spare : 4;  ///< For the lap, and the bits of a, b and c that it displaces there.
  uint64_t verb : 3;
  uint64_t replies : 1;
  uint64_t is_signal : 1;    ///< It must land after the ring's earlier puts to that PE.
  uint64_t of_kernels : 1;   ///< A host's drain, of the rings that kernels use.
  uint64_t is_followed : 1;  ///< A signal comes at once, and should leave in the same message.
  uint64_t bytes : 4;
  uint64_t type : 3;  ///< A `type_code`.
  uint64_t op : 4;    ///< An `Amo` or an `Op`.
  uint64_t kind : 4;
  uint64_t channel : 7;
  uint64_t pe : 16;
  uint64_t team : 15;
};

/// The integers by size, then half, bfloat16, float and double.
template <class T>
inline constexpr int type_code = is_same<T, Half>       ? 4
                                 : is_same<T, Bfloat16> ? 5
                                 : is_floating<T>       ? 5 + sizeof(T) / 4
                                 : sizeof(T) == 8       ? 3
                                                        : sizeof(T) / 2;

struct Request {
  Header header;
  uint64_t a;
  uint64_t b;
  uint64_t c;
};

ISOMEM_FN Request request(Verb verb, int pe, uint64_t a, uint64_t b = 0, uint64_t c = 0) {
  arch::pin(pe);
  Request made{{}, a, b, c};
  made.header.verb = static_cast<uint64_t>(verb);
  made.header.pe = pe;
  return made;
}

/// Each block keeps to one, so that another's flood does not hold it up.
inline constexpr int rings = 4;

/// In memory that is near the requesters.
struct Cursors {
  uint64_t heads[rings];
  uint64_t done[rings];  ///< All before these is known to be complete.
  alignas(128) uint64_t known_tails[rings];
  uint32_t proxy_takes_buffers;  ///< Not 0 once the NIC has registered one.
};

/// A ring lies in host memory: its tail, then the requests, then a cell for each one's reply.
struct Ring {
  static constexpr size_t tail_bytes = 128;

  char* memory;
  uint32_t depth;

  ISOMEM_FN static size_t bytes(uint32_t depth) { return tail_bytes + size_t{48} * depth; }
  ISOMEM_FN Ring(const Queues& queues, int number)
      : memory(queues.memory + number * bytes(queues.depth)), depth(queues.depth) {}

  /// How many requests the proxy has taken.
  ISOMEM_FN char* tail() const { return memory; }
  ISOMEM_FN char* slot(uint32_t index) const {
    return memory + tail_bytes + 32 * (index & (depth - 1));
  }
  ISOMEM_FN uint64_t lap(uint32_t index) const { return (index & depth) == 0 ? 1 : 0; }

  /// Two words, each with half of the value below the tag. The requester zeroes them again.
  ISOMEM_FN char* cell(uint32_t index) const {
    return memory + tail_bytes + 32 * depth + 16 * (index & (depth - 1));
  }
  ISOMEM_FN static uint32_t tag(uint32_t index) { return index | 1; }
};

ISOMEM_FN int own_ring(const State& state) {
  const uint32_t chosen = state.queues.chosen;
  return static_cast<int>((chosen != 0 ? chosen : arch::requester()) % rings);
}

/// These waits are aborted only when the process is ending, and have no result to go on with.
template <class Ready>
ISOMEM_FN void wait_for_network(const State& state, Ready ready) {
  const auto report = [&](uint32_t since) {
    arch::store_relaxed(&mailbox_of(state)->network, since);
  };
  if (!spin(state, ready, report)) arch::exit_thread();
}

/// Returns the request's index in the ring.
ISOMEM_FN uint32_t post(const State& state, const Request& request) {
  const Ring ring(state.queues, own_ring(state));
  uint64_t* const known_tail = state.queues.cursors->known_tails + own_ring(state);
  auto tail =
      static_cast<uint32_t>(arch::load_relaxed<uint64_t>(known_tail));  // Overlaps the next.
  const auto index =
      static_cast<uint32_t>(arch::take_turn(state.queues.cursors->heads + own_ring(state)));
  wait_for_network(state, [&] {
    if (index - tail < ring.depth) return true;
    tail = static_cast<uint32_t>(arch::load_relaxed<uint64_t>(known_tail));
    // Only the first in line asks across PCIe, so the copy has one writer and never goes back.
    if (index - tail != ring.depth) return false;
    const auto now = arch::load_relaxed<uint64_t>(ring.tail());
    if (static_cast<int32_t>(now - tail) > 0) arch::store_relaxed(known_tail, now);
    return false;
  });
  const uint64_t lap = ring.lap(index);
  const uint64_t tops = request.a >> 63 << 1 | request.b >> 63 << 2 | request.c >> 63 << 3;
  arch::store_pair(ring.slot(index), bit_cast<uint64_t>(request.header) | tops | lap,
                   request.a << 1 | lap);
  arch::store_pair(ring.slot(index) + 16, request.b << 1 | lap, request.c << 1 | lap);
  return index;
}

/// The proxy's side of `post`. False if the request is not all there yet.
ISOMEM_FN bool peek(const Ring& ring, uint32_t index, Request& request) {
  uint64_t words[4];
  uint64_t stale = 0;
  for (int i = 0; i < 4; ++i) {
    words[i] = arch::poll<uint64_t>(ring.slot(index) + 8 * i);
    stale |= words[i] ^ ring.lap(index);
  }
  const auto field = [&](int i) { return words[i] >> 1 | words[0] >> i << 63; };
  request = {bit_cast<Header>(words[0]), field(1), field(2), field(3)};
  return (stale & 1) == 0;
}

ISOMEM_FN uint64_t await_reply(const State& state, uint32_t index) {
  char* const cell = Ring(state.queues, own_ring(state)).cell(index);
  uint64_t low = 0;
  uint64_t high = 0;
  wait_for_network(state, [&] {
    low = arch::poll<uint64_t>(cell);
    high = arch::poll<uint64_t>(cell + 8);
    return low >> 32 == Ring::tag(index) && high >> 32 == Ring::tag(index);
  });
  arch::acquire_polled();  // Pairs with the proxy's release, which follows its copies.
  arch::store_pair(cell, 0, 0);
  return high << 32 | static_cast<uint32_t>(low);
}

ISOMEM_FN uint64_t ask(const State& state, Request request) {
  request.header.replies = 1;
  return await_reply(state, post(state, request));
}

/// The requests that have been posted so far.
struct Backlog {
  uint64_t heads[rings];
  bool is_done = true;  ///< The caller's next acquire pairs with the release in `drain`.

  /// Each ring is judged by itself, so the loads may come in any order.
  ISOMEM_FN explicit Backlog(const Cursors* cursors) {
    ISOMEM_UNROLL
    for (int i = 0; i < rings; ++i) {
      heads[i] = arch::load_relaxed<uint64_t>(cursors->heads + i);
      is_done &= arch::poll<uint64_t>(cursors->done + i) == heads[i];
    }
  }

  ISOMEM_FN Request drain_request() const {
    Request made = request(Verb::drain, 0, heads[1] << 32 | static_cast<uint32_t>(heads[0]),
                           heads[3] << 32 | static_cast<uint32_t>(heads[2]));
    made.header.replies = 1;
    return made;
  }
};

/// Completes every request that any thread posted before this call.
ISOMEM_FN void drain(const State& state) {
  const Backlog backlog(state.queues.cursors);
  if (backlog.is_done) return;
  const uint32_t index = post(state, backlog.drain_request());
  await_reply(state, index);
  arch::fence_release();
  ISOMEM_UNROLL
  for (int i = 0; i < rings; ++i) {
    uint64_t head = backlog.heads[i];
    arch::pin(head);  // Or the compiler picks one by an index, and keeps them all on the stack.
    // The drain itself counts too. A racing one may lower these again, which costs only a drain.
    const bool was_next = i == own_ring(state) && index == static_cast<uint32_t>(head);
    arch::store_relaxed(state.queues.cursors->done + i, head + (was_next ? 1 : 0));
  }
}

}  // namespace isomem::core::queue
