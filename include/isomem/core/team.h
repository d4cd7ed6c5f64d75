// A team as the algorithms see it: who its members are, and the scratch memory that they share.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/rma.h"
#include "isomem/core/state.h"

namespace isomem::core {

inline constexpr int most_members = 1024;
inline constexpr int most_teams = 4096;
/// How many collectives can run on one team at once.
inline constexpr int channels = 32;
inline constexpr int inbox_packets = 3584;

struct alignas(128) ChannelMemory {
  uint32_t rounds;      ///< Of packets, so far.
  uint32_t grid_count;  ///< For the barrier among one PE's blocks.
  alignas(128) uint32_t flags[most_members];
  uint64_t inbox[2][inbox_packets];
};

/// A team's symmetric scratch. All zeros, but for `members`, is its initial state.
struct TeamMemory {
  ChannelMemory channel[channels];
  uint32_t stream_flags[2][most_members];  ///< For collectives that use no SM.
  int members[most_members];
};

/// A team's scratch lies at `State::base + handle * team_bytes`.
inline constexpr size_t team_bytes = size_t{2} << 20;
static_assert(sizeof(TeamMemory) <= team_bytes);

/// Member m is PE `start + m * stride`, or is listed in the scratch if the stride is 0. A size of 0
/// marks a handle that this PE has no team for.
struct alignas(16) Membership {
  int size;
  int rank;
  int start;
  int stride;
};

/// The first `bytes` of `State::base` have a multicast alias, `distance` bytes further on.
struct alignas(16) Multicast {
  ptrdiff_t distance;
  size_t bytes;
};

/// This PE's teams. It lies where handle 4, which NVSHMEM reserves, would have its scratch.
struct TeamTable {
  static constexpr size_t offset = 4 * team_bytes;

  Membership membership[most_teams];
  Multicast multicast[most_teams];
};

ISOMEM_FN TeamTable* team_table(const State& state) {
  return reinterpret_cast<TeamTable*>(state.base + TeamTable::offset);
}

/// One channel of a team.
struct Team : Membership {
  int handle;
  TeamMemory* memory;
  ChannelMemory* channel;

  ISOMEM_FN int pe(int member) const {
    return stride != 0 ? start + member * stride : memory->members[member];
  }

  /// The member `distance` places after this one, going round.
  ISOMEM_FN int after(int distance) const {
    return rank + distance < size ? rank + distance : rank + distance - size;
  }

  /// -1 if the PE is not a member.
  ISOMEM_FN int member(int of_pe) const {
    ISOMEM_NO_UNROLL
    for (int m = 0; m < size; ++m) {
      if (pe(m) == of_pe) return m;
    }
    return -1;
  }

  ISOMEM_FN Team on_channel(int index) const {
    return {*this, handle, memory, memory->channel + index};
  }
};

ISOMEM_FN Team make_team(const State& state, int handle, const Membership& membership) {
  auto* const memory = reinterpret_cast<TeamMemory*>(state.base + handle * team_bytes);
  return {membership, handle, memory, memory->channel};
}

ISOMEM_FN Team world(const State& state) {
  return make_team(state, 0, {state.n_pes, state.my_pe, 0, 1});
}

/// Channel 0 of the team. Its size is 0 if there is none.
ISOMEM_FN Team find_team(const State& state, int handle) {
  if (handle == 0) return world(state);
  if (handle < 0 || handle >= most_teams) return {};
  return make_team(
      state, handle,
      bit_cast<Membership>(arch::load<Vector>(team_table(state)->membership + handle)));
}

/// The address through which `bytes` at `local` are every member's at once, or null.
ISOMEM_FN char* multicast_pointer(const State& state, const Team& team, const void* local,
                                  size_t bytes) {
  const Multicast* const multicast = team_table(state)->multicast + team.handle;
  // The host raises this while kernels run, but never in a way that matters to a live allocation.
  const auto end = arch::load_relaxed<uint64_t>(&multicast->bytes);
  const size_t offset =
      reinterpret_cast<uintptr_t>(local) - reinterpret_cast<uintptr_t>(state.base);
  const bool covered = offset < end && bytes <= end - offset;
  return covered ? state.base + arch::load_relaxed<uint64_t>(&multicast->distance) + offset
                 : nullptr;
}

}  // namespace isomem::core
