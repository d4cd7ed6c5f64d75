// What the core knows of a PE. The host runtime fills these in; their layout is an ABI between it
// and every kernel compiled against these headers.
#pragma once

#include "isomem/core/arch.h"

namespace isomem::core {

/// Raise this with any change to the structures below or to a protocol between PEs.
inline constexpr int layout_version = 1;

/// Host memory through which kernels and the host's watchdog talk, with no CUDA call on either
/// side.
struct Mailbox {
  uint32_t abort;         ///< Host to kernels: give up every wait.
  uint32_t exit_request;  ///< Kernel to host: `exit_requested | status`.
  uint64_t stall;         ///< Kernel to host: a `Stall` that has lasted. The host clears it.

  uint64_t refusal;  ///< Kernel to host: a `Refusal`. The host clears it.

  static constexpr uint32_t exit_requested = 0x100;
};

/// A collective that a kernel called with a bad argument.
struct Refusal {
  enum class Cause : uint16_t { team = 1, channel, root, operation };

  Cause cause;
  uint16_t kind;
  int value;
};

/// What a long wait is for. It travels as one word, so that many waiters cannot tear it.
struct Stall {
  static constexpr int any_pe = -1;
  static constexpr int nobody = -2;  ///< For a thread that only keeps its warp company.

  uint64_t offset;  ///< Of the polled address, from `State::base`.
  int pe;           ///< The PE that is to write there, if known.

  /// Never 0.
  ISOMEM_FN uint64_t pack() const { return offset << 20 | static_cast<uint32_t>(pe + 2); }
  ISOMEM_FN static Stall unpack(uint64_t word) {
    return {word >> 20, static_cast<int>(word & 0xfffff) - 2};
  }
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

/// Written once per init. Whatever changes later is behind a pointer.
///
/// Every PE's symmetric memory lies `stride` bytes after its predecessor's in one address range.
struct State {
  int my_pe;
  int n_pes;
  ptrdiff_t stride;
  char* base;  ///< This PE's symmetric memory: the teams' scratch, then the heap.
  Mailbox* mailbox;
  Tuning tuning;
};

}  // namespace isomem::core
