// Collectives that load and store the members' own buffers, between two barriers: the first says
// that every buffer may be touched, the second that none will be any more. They need no scratch,
// and move each byte across a link once.
#pragma once

#include "isomem/core/barrier.h"
#include "isomem/core/combine.h"
#include "isomem/core/copy.h"
#include "isomem/core/islands.h"

namespace isomem::core {

namespace detail {

/// Stores at one symmetric address on `count` members, from this one on. So each member starts with
/// a different peer, and no link takes all the first stores.
struct ToMembers : OnePlace {
  const State& state;
  const Team& team;
  int count;
  int except;

  template <class Write>
  ISOMEM_FN void for_each_place(char* to, Write write) const {
    ISOMEM_NO_UNROLL
    for (int distance = 0; distance < count; ++distance) {
      const int member = team.after(distance);
      if (member != except) write(in_slot(state, to, team.slot(member)));
    }
  }

  template <class W>
  ISOMEM_FN void store_everywhere(char* to, W word) const {
    for_each_place(to, [&](char* place) { arch::store(place, word); });
  }
};

/// For a multicast address, and words of at least 4 bytes.
struct ToMulticast : OnePlace {
  template <class W>
  ISOMEM_FN void store(char* to, W word) const {
    if constexpr (sizeof(W) >= 4) arch::multimem_store(to, word);
  }
};

/// Some whole warps of a group, for work that needs no sync.
template <class Group>
struct Part {
  static constexpr int lanes = Group::lanes;
  int index;
  int count;
  ISOMEM_FN int rank() const { return index; }
  ISOMEM_FN int size() const { return count; }
};

/// Different warps serve different members, so that short parts do not each cost a load's latency.
template <class Group>
ISOMEM_FN void push_parts(const Group& group, const State& state, const Team& team,
                          const Collective& c) {
  constexpr int lanes = Group::lanes;
  const int warps = group.size() / lanes;
  const int shift = warps < 2 ? 0 : arch::bits_for((warps < team.size ? warps : team.size) + 1) - 1;
  const int warp = group.rank() / lanes;
  const Part<Group> part{(warp >> shift) * lanes + group.rank() % lanes,
                         shift == 0 ? group.size() : (warps >> shift) * lanes};
  if (part.rank() >= part.size()) return;
  ISOMEM_NO_UNROLL
  for (int distance = warp & ((1 << shift) - 1); distance < team.size; distance += 1 << shift) {
    const int member = team.after(distance);
    if (!c.has_data(team.rank, member)) continue;
    copy(part, in_slot(state, c.dest_for(team.rank), team.slot(member)), c.source_for(member),
         c.bytes);
  }
}

/// Combines `count` words from every member, `lanes` words apart from `from` on, in the members'
/// order and `in_flight` members at a time. Only the results that `room` allows mean anything.
/// Several words are for a team of just `in_flight`, whose totals need no registers of their own.
template <class T, int in_flight, int lanes, class W, int count>
ISOMEM_FN void pull_and_combine(const State& state, const Team& team, const char* from,
                                ptrdiff_t room, Op op, W (&results)[count]) {
  arch::pin(from, room);
  const int size = count > 1 ? in_flight : team.size;
  Totals<T, W> totals[count];
  ISOMEM_NO_UNROLL
  for (int first = 0; first < size; first += in_flight) {
    W words[in_flight][count]{};
    ISOMEM_UNROLL
    for (int m = 0; m < in_flight; ++m) {
      if (first + m >= size) break;
      int member = first + m;
      if (count > 1) arch::pin(member);  // Or its address is kept across the caller's loop.
      const char* const theirs = in_slot(state, from, team.slot(member));
      ISOMEM_UNROLL
      for (int k = 0; k < count; ++k) {
        if (k * lanes < room) words[m][k] = arch::load<W>(theirs + sizeof(W) * lanes * k);
      }
    }
    with_op<T>(op, [&](auto apply) {
      ISOMEM_UNROLL
      for (int k = 0; k < count; ++k) {
        ISOMEM_UNROLL
        for (int m = 0; m < in_flight; ++m) {
          if (m == 0 || first + m < size) totals[k].take(words[m][k], apply, m == 0 && first == 0);
        }
        if (count > 1) results[k] = totals[k].result();
      }
    });
  }
  if (count == 1) results[0] = totals[0].result();
}

template <class T, int in_flight, int batch, class Group>
ISOMEM_FN void reduce_vectors(const Group& group, const State& state, const Team& team,
                              const ToMembers& sink, char* dest, const char* source, size_t vectors,
                              Op op, bool dest_is_aligned) {
  constexpr int lanes = Group::lanes;
  struct Elements {
    Word<sizeof(T)> at[16 / sizeof(T)];
  };
  arch::pin(dest, source);
  const auto visit = [&](char* to, const char* from, ptrdiff_t room) {
    Vector results[batch];
    pull_and_combine<T, in_flight, lanes>(state, team, from, room, op, results);
    if (batch == 1 && !dest_is_aligned) {
      return sink.for_each_place(to, [&, elements = bit_cast<Elements>(results[0])](char* place) {
        ISOMEM_UNROLL
        for (size_t i = 0; i < 16 / sizeof(T); ++i)
          arch::store(place + i * sizeof(T), elements.at[i]);
      });
    }
    sink.for_each_place(to, [&](char* place) {
      ISOMEM_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (k == 0 || k * lanes < room) arch::store(place + 16 * lanes * k, results[k]);
      }
    });
  };
  for_each_batch<batch>(group, dest, source, vectors, visit);
}

/// The same through a multicast address, where the switch combines.
template <class T, class Group>
ISOMEM_FN void reduce_in_switch(const Group& group, char* dest, const char* source, size_t vectors,
                                Op op, bool to_all) {
  constexpr int batch = 4;
  constexpr ptrdiff_t lanes = Group::lanes;
  for_each_batch<batch>(group, dest, source, vectors,
                        [&](char* to, const char* from, ptrdiff_t room) {
                          Vector results[batch]{};
                          ISOMEM_UNROLL
                          for (int k = 0; k < batch; ++k) {
                            if (k * lanes < room)
                              results[k] = arch::multimem_reduce<T>(from + 16 * lanes * k, op);
                          }
                          ISOMEM_UNROLL
                          for (int k = 0; k < batch; ++k) {
                            if (k * lanes >= room) break;
                            to_all ? arch::multimem_store(to + 16 * lanes * k, results[k])
                                   : arch::store(to + 16 * lanes * k, results[k]);
                          }
                        });
}

/// Runs `work`, which uses multicast addresses. They alias memory that the barriers order under its
/// ordinary addresses, and these two fences carry that order across.
template <class Work>
ISOMEM_FN void through_aliases(Work work) {
  arch::fence_alias();
  work();
  arch::fence_alias();
}

/// Reduces `bytes` at `source` over the team, into `dest` here or, with `to_all`, on every member.
/// Whether multicast does it is this member's own business.
template <class T, class Group>
ISOMEM_FN void reduce_range(const Group& group, const State& state, const Team& team, char* dest,
                            const char* source, size_t bytes, Op op, bool to_all, bool multicast) {
  using Element = Word<sizeof(T)>;
  const ToMembers sink{{}, state, team, to_all ? team.size : 1, -1};

  // The body is whole vectors of the source, which is read once for each member.
  const uint32_t head = (0 - low_bits(source)) & 15;
  const size_t vectors = bytes < head ? 0 : (bytes - head) / 16;
  const auto ends = static_cast<uint32_t>(bytes - 16 * vectors);
  ISOMEM_NO_UNROLL
  for (uint32_t i = sizeof(T) * (group.size() - 1 - group.rank()); i < ends;
       i += sizeof(T) * group.size()) {
    const size_t at = i < head ? i : i + 16 * vectors;
    Element result[1];
    pull_and_combine<T, 4, 1>(state, team, source + at, 1, op, result);
    sink.store_everywhere(dest + at, result[0]);
  }
  dest += head;
  source += head;
  const bool aligned = (low_bits(dest) & 15) == 0;

  if constexpr (arch::has_multimem && (is_short_float<T> || is_same<T, float>)) {
    if (multicast && aligned && switch_can_combine<T>(op)) {
      const char* const from = multicast_pointer(state, team, source, 16 * vectors);
      char* const to = to_all ? multicast_pointer(state, team, dest, 16 * vectors) : dest;
      if (from != nullptr && to != nullptr) {
        return through_aliases([&] { reduce_in_switch<T>(group, to, from, vectors, op, to_all); });
      }
    }
  }

  // As many loads are in flight as fit in 64 registers. Narrow elements need room to be unpacked.
  if constexpr (sizeof(T) > 1) {
    constexpr int batch = sizeof(T) == 2 ? 2 : 3;
    if (team.size == 2 && aligned)
      return reduce_vectors<T, 2, batch>(group, state, team, sink, dest, source, vectors, op, true);
  }
  reduce_vectors<T, sizeof(T) == 1 ? 2 : 4, 1>(group, state, team, sink, dest, source, vectors, op,
                                               aligned);
}

}  // namespace detail

template <class Group>
[[nodiscard]] ISOMEM_FN bool move_directly(const Group& group, const State& state, const Team& team,
                                           const Collective& c, bool multicast) {
  using namespace detail;
  if (!barrier(group, state, team)) return false;
  if (!team.spans_islands()) on_all_arrived(group);
  if (team.spans_islands() || c.kind == Kind::alltoall || c.kind == Kind::gather) {
    team.spans_islands() ? cross_islands<void>(group, state, team, c)
                         : push_parts(group, state, team, c);
    return barrier(group, state, team);
  }

  Collective mine = c;
  ToMembers sink{{}, state, team, 1, -1};
  if (c.kind == Kind::fcollect) {
    mine.dest = c.dest_for(team.rank);
    sink.count = team.size;
  } else if (c.kind == Kind::scatter) {
    mine.source = in_slot(state, c.source_for(team.rank), team.slot(c.root));
  } else if (team.rank != c.root) {
    // The others each fetch a slice and pass it round, so the root's link carries the data once.
    mine = c.slice(team.rank - (team.rank > c.root ? 1 : 0), slice_length(c.bytes, team.size - 1));
    mine.source = in_slot(state, mine.source, team.slot(c.root));
    sink.count = team.size;
    sink.except = c.root;
  } else if (c.dest == c.source) {
    mine.bytes = 0;
  }

  const bool whole_words = ((low_bits(mine.dest) | low_bits(mine.source) | mine.bytes) & 3) == 0;
  char* const everywhere =
      arch::has_multimem && multicast && c.kind == Kind::fcollect && whole_words
          ? multicast_pointer(state, team, mine.dest, mine.bytes)
          : nullptr;
  if (everywhere != nullptr) {
    through_aliases([&] { copy(group, everywhere, mine.source, mine.bytes, ToMulticast{}); });
  } else {
    copy(group, mine.dest, mine.source, mine.bytes, sink);
  }
  return barrier(group, state, team);
}

/// In a reduce, each member combines one slice and stores it everywhere; with `one_shot`, it
/// combines all for itself, which must not be done in place.
template <class T, class Group>
[[nodiscard]] ISOMEM_FN bool reduce_directly(const Group& group, const State& state,
                                             const Team& team, const Collective& c, bool multicast,
                                             bool one_shot) {
  const bool spans = team.spans_islands();
  const bool to_all = c.kind == Kind::reduce && !one_shot && !spans;
  Collective mine = to_all ? c.slice(team.rank, slice_length(c.bytes, team.size)) : c;
  if (spans)
    mine = c.kind == Kind::reduce && team.size > 1 ? island_share(c, team.rank, team.workers)
                                                   : c.slice(0, 0);
  const char* const source = mine.source_for(team.rank);
  // In place, a reduce-scatter's result belongs where member 0 is still reading.
  const bool must_wait =
      c.kind == Kind::reduce_scatter && c.dest == c.source && team.rank != 0 && !spans;
  char* const dest = must_wait ? const_cast<char*>(source) : mine.dest;

  if (!barrier(group, state, team)) return false;
  if (!spans) on_all_arrived(group);
  detail::reduce_range<T>(group, state, team, dest, source, mine.bytes, c.op, to_all, multicast);
  if (team.spans_islands()) cross_islands<T>(group, state, team, c);
  if (!barrier(group, state, team)) return false;
  if (c.kind == Kind::reduce_scatter && must_wait) {
    copy_strided<sizeof(T)>(group, c.dest, dest, 1, 1, c.bytes / sizeof(T));
    group.sync();
  }
  return true;
}

}  // namespace isomem::core
