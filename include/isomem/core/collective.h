// Every collective, by whichever algorithm suits it.
//
// A member's buffers are touched only between its own entry and return. Reductions combine in the
// members' order, whatever the algorithm, unless a switch does it. In either case one member works
// out each element, or all do the same sum, so all get the same bits.
#pragma once

#include "isomem/core/cost.h"
#include "isomem/core/direct.h"
#include "isomem/core/group.h"
#include "isomem/core/network.h"
#include "isomem/core/packets.h"

namespace isomem::core {

template <class Group>
ISOMEM_FN Algorithm choose_algorithm(const State& state, const Team& team, const Collective& c) {
  if (state.tuning.algorithm != Algorithm::automatic) return state.tuning.algorithm;
  // The group's real size may differ between members.
  constexpr cost::Crossovers crossovers = cost::for_one_group<Group>;
  return cost::choose(c, team.size, crossovers);
}

/// The API's barrier, which also completes what went to the network.
template <class Group>
[[nodiscard]] ISOMEM_FN bool complete_and_meet(const Group& group, const State& state,
                                               const Team& team) {
  const bool met = barrier(group, state, team, [&] {
    if (!state.is_networked()) return group.sync();
    // Each thread looks before the sync, so that its loads overlap the barrier's own.
    const bool is_done = queue::Backlog(state.queues.cursors).is_done && !state.has_nic();
    arch::acquire_polled();
    if (!ISOMEM_RARELY(!group.all(is_done))) return;
    network::drain(group, state.pinned());
    group.sync();
  });
  if (!met || !team.spans_islands()) return met;
  cross_islands<void>(group, state, team, {Kind::barrier});
  return barrier(group, state, team);
}

/// T is the element type of a reduction, and void for a collective that only moves bytes.
template <class T, class Group>
[[nodiscard]] ISOMEM_FN bool run_collective(const Group& group, const State& state,
                                            const Team& team, const Collective& c,
                                            Algorithm algorithm) {
  if (c.kind == Kind::barrier) return complete_and_meet(group, state, team);
  if (c.bytes == 0) return true;
  const bool by_packets = algorithm <= Algorithm::two_shot_packets &&
                          c.bytes <= most_bytes_by_packets && team.workers == 0;
  const bool two_shots = algorithm == Algorithm::two_shot_packets;
  constexpr bool can_be_brief = Group::lanes != 1;
  const bool brief = can_be_brief && algorithm == Algorithm::packets && team.workers == 0 &&
                     is_brief(group, team, c);
  if constexpr (is_same<T, void>) {
    if (brief) return move_by_packets<can_be_brief>(group, state, team, c, false);
    if (by_packets) return move_by_packets<false>(group, state, team, c, two_shots);
    return move_directly(group, state, team, c, algorithm >= Algorithm::multicast);
  } else {
    if (brief) return reduce_by_packets<T, can_be_brief>(group, state, team, c, false);
    if (by_packets) return reduce_by_packets<T, false>(group, state, team, c, two_shots);
    const bool multicast =
        algorithm >= Algorithm::multicast && !(state.tuning.in_rank_order && c.op == Op::sum);
    const bool one_shot =
        c.kind == Kind::reduce && algorithm == Algorithm::one_shot_multicast && c.dest != c.source;
    return reduce_directly<T>(group, state, team, c, multicast, one_shot);
  }
}

/// A barrier among the `blocks` groups of one PE that share a collective. The closing one reports
/// no stall, which would hide that of the block that it waits for.
template <class Group>
[[nodiscard]] ISOMEM_FN bool meet_other_blocks(const Group& group, const State& state,
                                               const Team& team, uint32_t block, uint32_t blocks,
                                               bool is_closing = false) {
  // The arrivals add up to the top bit, so it flips when the last one comes, and nothing is reset.
  constexpr uint32_t top = 1U << 31;
  uint32_t* const count = &team.memory->channel[0].grid_count;
  group.sync();
  bool ok = true;
  if (group.rank() == 0) {
    arch::fence_release();  // Pairs with the other blocks' acquire below.
    const uint32_t before =
        arch::atomic<Amo::add, uint32_t, true>(count, block == 0 ? top - (blocks - 1) : 1);
    ok = spin(
        state, [&] { return ((arch::poll<uint32_t>(count) ^ before) & top) != 0; },
        [&](uint32_t since) {
          if (!is_closing) report_late(state, since, team, team.rank);
        });
    arch::acquire_polled();
  }
  return group.all(ok);
}

/// One collective by all the blocks of a grid, which must all be resident. The first of them take a
/// slice each, on the channel of their own number.
template <class T, class Group>
[[nodiscard]] ISOMEM_FN bool run_across_blocks(const Group& group, const State& state,
                                               const Team& team, const Collective& c,
                                               uint32_t block, uint32_t blocks) {
  // A proxy takes a buffer with a part for each member only whole.
  const bool is_whole = c.kind == Kind::barrier || (team.spans_islands() && c.kind != Kind::reduce);
  const uint32_t workers = is_whole ? 1 : blocks < channels ? blocks : channels;
  if (!meet_other_blocks(group, state, team, block, blocks)) return false;
  if (block < workers) {
    const Collective mine = c.slice(block, slice_length(c.bytes, workers));
    if (!run_collective<T>(group, state, team.on_channel(block), mine,
                           choose_algorithm<Group>(state, team, mine)))
      return false;
  }
  return meet_other_blocks(group, state, team, block, blocks, true);
}

struct ValueAndLocation {
  double value;
  double location;
};

/// The greatest value, and the least location among the members that have it.
template <class Group>
[[nodiscard]] ISOMEM_FN bool reduce_maxloc(const Group& group, const State& state, const Team& team,
                                           ValueAndLocation* dest, const ValueAndLocation* source,
                                           size_t count) {
  const auto reduce = [&](Op op, double& value) {
    char* const bytes = reinterpret_cast<char*>(&value);
    const Collective c{Kind::reduce, op, 0, bytes, bytes, 8, 8};
    return run_collective<double>(Thread{}, state, team, c, Algorithm::packets);
  };
  group.sync();
  bool ok = true;
  for (size_t i = 0; ok && i < count && group.rank() == 0; ++i) {
    const double own = source[i].value;
    ValueAndLocation& best = dest[i] = source[i];
    ok = reduce(Op::max, best.value);
    if (own != best.value) best.location = bit_cast<double>(uint64_t{0x7ff} << 52);  // Infinity.
    ok = ok && reduce(Op::min, best.location);
  }
  return group.all(ok);
}

}  // namespace isomem::core
