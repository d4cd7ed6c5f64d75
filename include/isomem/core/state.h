// What the core knows of a PE. The host runtime fills these in; their layout is an ABI between it
// and every kernel compiled against these headers.
#pragma once

#include "isomem/core/arch.h"

namespace isomem::core {

/// Raise this with any change to the structures below or to a protocol between PEs.
inline constexpr int layout_version = 6;

#ifdef ISOMEM_NO_NETWORK
inline constexpr bool has_network = false;
#else
inline constexpr bool has_network = true;
#endif

// The code that drives a NIC costs a kernel registers and build time, so a unit asks for it.
#if (defined(ISOMEM_IBGDA) || !defined(__CUDACC__)) && !defined(ISOMEM_NO_NETWORK)
#define ISOMEM_DRIVES_NIC
#endif

inline constexpr int most_teams = 4096;
/// A team's scratch lies at `State::base + handle * team_bytes`.
inline constexpr size_t team_bytes = size_t{2} << 20;

/// The bits of the word through which the host speaks to waits.
struct Pulse {
  static constexpr uint32_t abort = 1;         ///< Give up: the process is ending.
  static constexpr uint32_t lost = 2;          ///< The job has lost a PE, and is to outlive it.
  static constexpr uint32_t go_on = 1U << 31;  ///< All survivors know that, so waits return.

  /// The rest count the watchdog's ticks, skipping 0.
  static constexpr uint32_t tick = 4096;
  static constexpr uint32_t clock = go_on - tick;
};

/// A lasting wait on a variable, as `report_variable` writes it.
struct alignas(32) Stall {
  enum Call : uint32_t { until, all, any, some };
  static constexpr int offset_bits = 46;
  /// A variable outside the heap has an offset that does not fit, and must not spoil the seal.
  static constexpr uint64_t offset_mask = (uint64_t{1} << offset_bits) - 1;

  uint64_t head;   ///< The waiter << 32 | since | call << 8 | size << 4 | is signed << 3 | compare.
  uint64_t place;  ///< The seal, and the variable's offset from `State::base`.
  uint64_t wanted;
  uint64_t seen;

  /// It lets the host skip a report in which two waiters' words are mixed.
  ISOMEM_FN static uint64_t seal(uint64_t head, uint64_t wanted) {
    const uint64_t both = head ^ wanted;
    return uint64_t{static_cast<uint32_t>(both ^ both >> 32) * 2654435769U >> 14} << offset_bits;
  }
};

/// Host memory through which kernels and the host's watchdog talk, with no CUDA call on either
/// side.
struct Mailbox {
  static constexpr uint32_t exit_requested = 0x100;
  static constexpr uint32_t most_stalls = 16;

  uint32_t pulse;         ///< Host to kernels: a `Pulse`.
  uint32_t exit_request;  ///< Kernel to host: `exit_requested | status`.
  uint64_t refusal;       ///< Kernel to host: a `Refusal`. The host clears it.
  uint64_t misuse[16];    ///< Kernel to host: why a checked kernel requests the exit.

  // Lasting waits report here again and again, and the host clears what it has read.
  uint64_t collective;  ///< The waiter << 46 | kind << 42 | late member << 32 | since | team.
  uint32_t network;     ///< Since when.
  uint32_t late_pe;     ///< From the proxy: the team << 16 | 1 + a PE that its collective awaits.
  Stall stalls[most_stalls];     ///< By waiter.
  uint32_t engines[most_teams];  ///< Not 0 while a stream waits for that team's flags.
};

/// A collective that a kernel called with a bad argument.
struct Refusal {
  enum class Cause : uint16_t { team = 1, channel, root, operation, network, tile };

  Cause cause;
  uint16_t kind;
  int value;
};

enum class Algorithm : uint8_t {
  automatic,
  packets,
  two_shot_packets,
  direct,
  multicast,  ///< Where the team, the type and the operation allow it; otherwise direct.
  one_shot_multicast,
};

/// The settings that collectives heed. They are the same on all PEs.
struct Tuning {
  Algorithm algorithm;
  bool in_rank_order;
};

namespace queue {
struct Cursors;
}
struct Relay;

/// The way to the proxy. All zeros in a job that has none.
struct Queues {
  char* memory;
  queue::Cursors* cursors;
  uint32_t depth;  ///< A power of two.
  uint32_t most_bytes_by_words;
  uint32_t all_atomics;  ///< All ones if it takes even those on mapped PEs.
  uint32_t chosen;       ///< 0, but in the copy with which a call on a queue pair's handle runs.
  Relay* relays;         ///< Null if the proxy is to have every local side as it is.
};

/// Of those that `nvshmemx_qp_create` could give. It stands for lane 0.
inline constexpr uint32_t first_handle = 2;

namespace ibgda {
struct Piece;
}

/// The way to a NIC that takes requests without the proxy. All zeros in a job that has none.
struct Nic {
  char* queue_pairs;  ///< By lane, and then by PE.
  uint32_t bytes_each;
  uint32_t depth;          ///< A power of two,
  uint32_t default_lanes;  ///< and so is this.
  const uint32_t* lanes;   ///< How many there are by now.
  uint64_t* in_use;
  const ibgda::Piece* pieces;  ///< By granule.
  const uint32_t* keys;
};

/// Written once per init. Whatever changes later is behind a pointer.
///
/// The PEs that map each other are an island. Their memory lies in slots `stride` bytes apart in
/// one address range, in the order of their numbers.
struct State {
  /// So far from any slot that an access faults.
  static constexpr int unmapped = -(1 << 16);

  int my_pe;
  int n_pes;
  ptrdiff_t stride;
  char* base;  ///< This PE's symmetric memory: the teams' scratch, then the heap.
  Mailbox* mailbox;
  Tuning tuning;
  int my_slot;
  int first_mapped;
  uint32_t mapped_in_a_row;  ///< From the first on. They need no look-up.
  const int* slots;          ///< By PE. Null if no other is mapped.
  Queues queues;
  Nic nic;

  ISOMEM_FN bool has_nic() const { return has_network && ISOMEM_RARELY(nic.depth != 0); }
  ISOMEM_FN bool is_networked() const { return has_network && ISOMEM_RARELY(queues.depth != 0); }
  ISOMEM_FN bool is_in_the_row(int pe) const {
    return !ISOMEM_RARELY(static_cast<uint32_t>(pe - first_mapped) >= mapped_in_a_row);
  }
  /// A copy for the network's rare way. Otherwise the compiler works out that way's addresses ahead
  /// of the caller's loops, and keeps them in place of the caller's own values.
  ISOMEM_FN State pinned() const {
    State copy = *this;
    arch::pin(copy.base, copy.queues.memory, copy.queues.cursors, copy.queues.depth,
              copy.queues.chosen, copy.queues.most_bytes_by_words, copy.nic.depth,
              copy.nic.default_lanes);
    return copy;
  }
  ISOMEM_FN int look_up(int pe) const { return slots != nullptr ? slots[pe] : unmapped; }
  ISOMEM_FN int slot_of(int pe) const {
    if (!is_in_the_row(pe)) return look_up(pe);
    if (pe - first_mapped < 0) __builtin_unreachable();  // So a test for `unmapped` is rare too.
    return pe - first_mapped;
  }
};

}  // namespace isomem::core
