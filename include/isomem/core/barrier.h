// The barrier: in one round, every member tells every other the number of the barrier it has
// reached. Each flag has one writer, so no link needs atomics.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/rma.h"
#include "isomem/core/spin.h"
#include "isomem/core/team.h"

namespace isomem::core {

/// For a lasting wait on one of the team's members on this island.
ISOMEM_FN void report_late(const State& state, uint32_t since, const Team& team, int member) {
  // The channel's address stands for the team, and is in a register anyway. The shift ignores
  // `since`, which keeps ptxas from working this out early, in a register of its own.
  static_assert(team_bytes == 1 << 21);
  const auto address = reinterpret_cast<uintptr_t>(team.channel);
  const uint32_t scratch = arch::funnel_shift(address, address >> 32, 21 + since) % most_teams;
  const uint32_t who = arch::waiter() << 14 | static_cast<uint32_t>(team.kind) << 10 | member;
  arch::store_relaxed(&mailbox_of(state)->collective, uint64_t{who} << 32 | (since | scratch));
}

namespace detail {

/// The first of `count` members from `first` on that has not reached `epoch`, or -1.
template <int count>
ISOMEM_FN int first_late(const Team& team, const uint32_t* flags, int first, uint32_t epoch) {
  struct Flags {
    uint32_t of[count];
  };
  const auto seen = bit_cast<Flags>(arch::poll<Word<sizeof(Flags)>>(flags + first));
  int late = -1;
  ISOMEM_UNROLL
  for (int k = count - 1; k >= 0; --k) {
    // A member may be one barrier ahead, and the count wraps.
    const bool behind = static_cast<int32_t>(seen.of[k] - epoch) < 0;
    if (behind && first + k < team.size && first + k != team.rank) late = first + k;
  }
  return late;
}

}  // namespace detail

/// Collectives call this once they know that every member has entered, and so that they will finish
/// whatever else runs. A group that cares overloads it.
template <class Group>
ISOMEM_FN void on_all_arrived(const Group& /*group*/) {}

/// A barrier may be passed in two halves, with other work between them.
enum class Halves : uint8_t { both, arrive, wait };

/// Returns once every member has called it. What any thread of a member's group wrote before, in
/// any PE's memory, every thread of every member's group can then read.
/// `gather` syncs the group.
template <Halves halves = Halves::both, class Group, class Gather>
[[nodiscard]] ISOMEM_FN bool barrier(const Group& group, const State& state, const Team& team,
                                     Gather gather) {
  uint32_t* const flags = team.channel->flags;
  // A member's flag in its own memory counts its barriers. That is device state, not an argument,
  // so that a replayed graph advances it. All read it before the sync; one writes it after.
  const auto passed = arch::load<uint32_t>(flags + team.rank);
  gather();

  // Whole warps take part, and leave each wait together: one that splits runs all that follows
  // twice.
  constexpr int lanes = Group::lanes;
  constexpr int flags_each = lanes == 1 ? 4 : 1;
  const int lane = group.rank() & (lanes - 1);
  bool ok = true;
  if (group.rank() - lane < team.size) {
    uint32_t epoch = passed;
    if constexpr (halves != Halves::wait) {
      char* to =
          in_slot(state, flags + team.rank, team.slot(group.rank() < team.size ? group.rank() : 0));
      arch::pin(to);
      arch::fence_release();  // Pairs with the other members' acquire below.
      ++epoch;
      if (group.rank() < team.size) arch::store_relaxed(to, epoch);
      ISOMEM_NO_UNROLL
      for (int member = group.rank() + group.size(); member < team.size; member += group.size()) {
        p(state, flags + team.rank, epoch, team.slot(member));
      }
    }
    ISOMEM_NO_UNROLL
    for (int turn = group.rank();
         halves != Halves::arrive && ok && flags_each * (turn - lane) < team.size;
         turn += group.size()) {
      const int first = flags_each * turn;
      int late = -1;
      const auto arrived = [&] {
        late = detail::first_late<flags_each>(team, flags, first, epoch);
        return lanes == 1 ? late < 0 : arch::all_lanes(late < 0);
      };
      constexpr int in_a_row = lanes == 1 ? 1 : 2;
      ok = spin<in_a_row>(state, arrived, [&](uint32_t since) {
        if (late >= 0) report_late(state, since, team, late);
      });
    }
    if constexpr (halves != Halves::arrive) arch::acquire_polled();
  }
  return group.all(ok);
}

template <class Group>
[[nodiscard]] ISOMEM_FN bool barrier(const Group& group, const State& state, const Team& team) {
  return barrier(group, state, team, [&] { group.sync(); });
}

}  // namespace isomem::core
