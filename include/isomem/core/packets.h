// Collectives by packets: 4 bytes of data beside a 4-byte flag, which land together. They need no
// fence and no barrier, so they take one trip across the link, but they move twice the bytes.
//
// In a round, every member writes packets into its own lane of every member's inbox, and then reads
// its inbox. Only the inbox is touched by peers, never a source or destination.
//
// Rounds alternate between two inboxes. That is enough because every member hears from every other
// in each round, with an empty packet if need be: this is the credit that keeps a root from
// running more than one round ahead.

#pragma once

#include "isomem/core/barrier.h"
#include "isomem/core/combine.h"
#include "isomem/core/group.h"
#include "isomem/core/operation.h"

namespace isomem::core {

/// Offsets are 32 bits here, which saves registers.
inline constexpr size_t most_bytes_by_packets = 1 << 30;

namespace detail {

/// The bytes that go to, or come from, one member. Their number may be 0 or less.
template <class Byte>
struct Span {
  Byte* start;
  int bytes;

  /// Of the packets for it: there is always one.
  ISOMEM_FN int extent() const { return bytes > 0 ? bytes : 1; }

  /// Calls `visit(k, place, shift, unit)` for each unit of the words that start at byte `first`,
  /// `step` apart, as far as the span goes. The units are words where alignment allows, else bytes.
  template <bool aligned, int count, class Visit>
  ISOMEM_FN void for_each_unit(int first, int step, Visit visit) const {
    const auto each = [&](int byte, auto unit) {
      Byte* place = start + static_cast<uint32_t>(first + byte);
      ISOMEM_UNROLL
      for (int k = 0; k < count; ++k, place += static_cast<uint32_t>(step)) {
        if (first + byte + k * step < bytes) visit(k, place, 8 * byte, unit);
      }
    };
    if (aligned || ((low_bits(start) | bytes) & 3) == 0) {
      each(0, uint32_t{});
    } else if constexpr (!aligned) {
      ISOMEM_NO_UNROLL
      for (int byte = 0; byte < 4; ++byte) each(byte, uint8_t{});
    }
  }

  /// Into words that are 0.
  template <bool aligned, int count>
  ISOMEM_FN void read(int first, int step, uint32_t (&words)[count]) const {
    for_each_unit<aligned, count>(first, step, [&](int k, Byte* place, int shift, auto unit) {
      words[k] |= uint32_t{arch::load<decltype(unit)>(place)} << shift;
    });
  }

  template <bool aligned, int count>
  ISOMEM_FN void write(int first, int step, const uint32_t (&words)[count]) const {
    for_each_unit<aligned, count>(first, step, [&](int k, Byte* place, int shift, auto unit) {
      arch::store(place, static_cast<decltype(unit)>(words[k] >> shift));
    });
  }
};

/// One round. The packet for the bytes `at` some offset of a lane lies at twice that offset.
///
/// In a `brief` round all is aligned and no thread has more than one word, so the loops and batches
/// compile away. Its packets are the same, so each member may judge that for itself.
template <bool brief>
struct Round {
  static constexpr int batch = brief ? 1 : 4;

  const State& state;
  const Team& team;
  int team_bits;
  int lane_bytes;  ///< Of data.
  int done;        ///< Bytes of every span that earlier rounds have moved.
  uint32_t flag;

  ISOMEM_FN char* lane(int sender) const {
    return reinterpret_cast<char*>(team.channel->inbox[flag & 1]) +
           static_cast<uint32_t>(2 * sender * lane_bytes);
  }

  template <class Byte>
  ISOMEM_FN Span<Byte> this_round(Span<Byte> span) const {
    if (brief) return span;
    return {span.start + done, span.bytes - done < lane_bytes ? span.bytes - done : lane_bytes};
  }

  /// Gives each member an equal share of the threads. Calls `visit(member, first, step)`: the
  /// thread has the words that start at byte `first`, `step` bytes apart.
  template <class Group, class Visit>
  ISOMEM_FN bool for_each_member(const Group& group, Visit visit) const {
    const int spare_bits = Group::lanes == 1 ? 0 : arch::bits_for(group.size() + 1) - 1 - team_bits;
    const int bits = spare_bits > 0 ? spare_bits : 0;
    ISOMEM_NO_UNROLL
    for (int member = group.rank() >> bits; member < team.size; member += group.size()) {
      if (!visit(member, 4 * (group.rank() & ((1 << bits) - 1)), 4 << bits)) return false;
      if (brief) break;
    }
    return true;
  }

  template <class Group, class Outgoing>
  ISOMEM_FN void send(const Group& group, Outgoing outgoing) const {
    for_each_member(group, [&](int distance, int first, int step) {
      const int member = team.after(distance);
      const Span<const char> span = this_round(outgoing(member));
      ISOMEM_NO_UNROLL
      for (int at = first; at < span.extent(); at += batch * step) {
        uint32_t words[batch]{};
        span.template read<brief>(at, step, words);
        char* to =
            in_slot(state, lane(team.rank), team.slot(member)) + static_cast<uint32_t>(2 * at);
        ISOMEM_UNROLL
        for (int k = 0; k < batch; ++k, to += static_cast<uint32_t>(2 * step)) {
          if (at + k * step < span.extent())
            arch::store_relaxed(to, uint64_t{flag} << 32 | words[k]);
        }
        if (brief) break;
      }
      return true;
    });
  }

  /// Waits for a packet from each of `senders` members from `sender` on, `count` words of each
  /// from byte `first` on, as far as `extent` and the team go.
  template <int senders, int count>
  [[nodiscard]] ISOMEM_FN bool receive(int sender, int first, int step, int extent,
                                       uint32_t (&words)[senders][count]) const {
    const char* const from = lane(sender) + static_cast<uint32_t>(2 * first);
    const auto each = [&](auto visit) {
      ISOMEM_UNROLL
      for (int s = 0; s < senders; ++s) {
        ISOMEM_UNROLL
        for (int k = 0; k < count; ++k)
          visit(s, k, (s == 0 || sender + s < team.size) && (k == 0 || first + k * step < extent));
      }
    };
    uint64_t seen[senders][count];
    const auto presume = [&] {
      each([&](int s, int k, bool /*wanted*/) { seen[s][k] = uint64_t{flag} << 32; });
    };
    presume();
    const auto arrived = [&] {
      each([&](int s, int k, bool wanted) {
        if (wanted)
          seen[s][k] = arch::load_relaxed<uint64_t>(
              from + static_cast<uint32_t>(2 * (s * lane_bytes + k * step)));
      });
      uint32_t stale = 0;
      each([&](int s, int k, bool /*wanted*/) {
        stale |= static_cast<uint32_t>(seen[s][k] >> 32) ^ flag;
      });
      return stale == 0;
    };
    const bool ok = spin(state, arrived, [&](uint32_t since) {
      int late = 0;
      each([&](int s, int k, bool /*wanted*/) { late = seen[s][k] >> 32 != flag ? s : late; });
      report_late(state, since, team, sender + late);
      presume();  // So the report may use those registers.
    });
    each([&](int s, int k, bool /*wanted*/) { words[s][k] = static_cast<uint32_t>(seen[s][k]); });
    return ok;
  }

  /// Copies out what each member sent.
  template <class Group, class Incoming>
  [[nodiscard]] ISOMEM_FN bool unpack(const Group& group, Incoming incoming) const {
    return for_each_member(group, [&](int member, int first, int step) {
      const Span<char> span = this_round(incoming(member));
      ISOMEM_NO_UNROLL
      for (int at = first; at < span.extent(); at += batch * step) {
        uint32_t words[1][batch];
        if (!receive(member, at, step, span.extent(), words)) return false;
        span.template write<brief>(at, step, words[0]);
        if (brief) break;
      }
      return true;
    });
  }

  /// Combines what the members sent, in their order. A thread polls `count` words of `senders`
  /// members at once.
  template <class T, int senders, int count, class Group>
  [[nodiscard]] ISOMEM_FN bool combine(const Group& group, Span<char> result, Op op) const {
    // The two words of a 64-bit element are neighbours; otherwise neighbouring threads' words are.
    constexpr bool wide = sizeof(T) == 8;
    using Unit = Word<wide ? 8 : 4>;
    constexpr int units = wide ? 1 : count;
    const int step = wide ? 4 : 4 * group.size();
    ISOMEM_NO_UNROLL
    for (int at = sizeof(Unit) * group.rank(); at < result.extent();
         at += 4 * count * group.size()) {
      Totals<T, Unit> totals[units];
      ISOMEM_NO_UNROLL
      for (int first = 0; first < team.size; first += senders) {
        uint32_t words[senders][count];
        if (!receive(first, at, step, result.extent(), words)) return false;
        with_op<T>(op, [&](auto apply) {
          ISOMEM_UNROLL
          for (int s = 0; s < senders; ++s) {
            ISOMEM_UNROLL
            for (int u = 0; u < units; ++u) {
              const auto unit = static_cast<Unit>(
                  wide ? uint64_t{words[s][count - 1]} << 32 | words[s][0] : words[s][u]);
              if (s == 0 || first + s < team.size)
                totals[u].take(unit, apply, s == 0 && first == 0);
            }
          }
        });
      }
      uint32_t results[count];
      ISOMEM_UNROLL
      for (int k = 0; k < count; ++k)
        results[k] = static_cast<uint32_t>(wide ? uint64_t{totals[0].result()} >> (32 * k)
                                                : totals[k % units].result());
      result.template write<brief>(at, step, results);
      if (brief) break;
    }
    return true;
  }

  template <class T, class Group>
  [[nodiscard]] ISOMEM_FN bool combine(const Group& group, Span<char> whole, Op op) const {
    const Span<char> result = this_round(whole);
    // As many polls are in flight as leave the caller some of 64 registers.
    if constexpr (sizeof(T) == 8) {
      return combine<T, brief ? 4 : 2, 2>(group, result, op);
    } else if (team.size == 2) {
      return combine < T, 2, brief || sizeof(T) == 1 ? 1 : 2 > (group, result, op);
    } else {
      return combine < T, brief && sizeof(T) != 1 ? 8 : 4, 1 > (group, result, op);
    }
  }
};

/// Before the flag wraps, or a packet from 2^32 rounds ago could pass for a new one.
template <class Group>
[[nodiscard]] ISOMEM_FN bool start_new_lap(const Group& group, const State& state,
                                           const Team& team) {
  ISOMEM_NO_UNROLL
  for (int i = group.rank(); i < inbox_packets; i += group.size()) {
    arch::store_relaxed(team.channel->inbox[0] + i, uint64_t{0});
    arch::store_relaxed(team.channel->inbox[1] + i, uint64_t{0});
  }
  if (group.rank() == 0) arch::store(&team.channel->rounds, uint32_t{0});
  group.sync();  // One thread meets the others, which takes fewer registers.
  return group.all(group.rank() != 0 || barrier(Thread{}, state, team));
}

/// Sends `outgoing(member)` to each member, in as many rounds as `longest` bytes need, and has
/// `receive(round)` take in each. A round's sources are all read before it writes a result.
template <bool brief, class Group, class Outgoing, class Receive>
[[nodiscard]] ISOMEM_FN bool exchange(const Group& group, const State& state, const Team& team,
                                      int longest, Outgoing outgoing, Receive receive) {
  const int team_bits = arch::bits_for(team.size);
  const int lane_bytes = 8 * (inbox_packets / 2 >> team_bits);
  int done = 0;
  ISOMEM_NO_UNROLL
  do {
    // The count is device state, not an argument, so that a replayed graph advances it.
    const Round<brief> round{state,      team, team_bits,
                             lane_bytes, done, arch::load<uint32_t>(&team.channel->rounds) + 1};
    group.sync();
    round.send(group, outgoing);
    if (group.rank() == group.size() - 1) arch::store(&team.channel->rounds, round.flag);
    group.sync();
    if (!group.all(receive(round))) return false;
    if (round.flag == ~0U && !start_new_lap(group, state, team)) return false;
    done += lane_bytes;
  } while (!brief && done < longest);
  return true;
}

/// A buffer's slice for each member. In one shot, every member's slice is all of it.
struct Slices {
  int bytes;
  int step;
  int length;

  ISOMEM_FN Slices(const Collective& c, const Team& team, bool two_shots)
      : bytes(static_cast<int>(c.bytes)),
        step(two_shots ? static_cast<int>(slice_length(bytes, team.size)) : 0),
        length(two_shots ? step : bytes) {}

  template <class Byte>
  ISOMEM_FN Span<Byte> of(Byte* buffer, int member, bool has_data = true) const {
    const int rest = bytes - member * step;
    return {buffer + member * step, !has_data ? 0 : rest < length ? rest : length};
  }
};

/// What this member sends in the first shot. It is no lambda, so that all types share one `send`.
struct FirstShot {
  const Collective& c;
  const Slices& slices;
  int rank;

  ISOMEM_FN Span<const char> operator()(int member) const {
    return slices.of(c.source_for(member), member, c.has_data(rank, member));
  }
};

/// The second shot.
template <class Group>
[[nodiscard]] ISOMEM_FN bool share_slices(const Group& group, const State& state, const Team& team,
                                          const Slices& slices, char* buffer) {
  on_all_arrived(group);
  return exchange<false>(
      group, state, team, slices.length,
      [&](int /*member*/) { return slices.of<const char>(buffer, team.rank); },
      [&](const auto& round) {
        return round.unpack(group, [&](int member) { return slices.of(buffer, member); });
      });
}

/// The first shot, and then any second. `receiver(slices)` makes what takes in a round.
template <bool brief, class Group, class Receiver>
[[nodiscard]] ISOMEM_FN bool shoot(const Group& group, const State& state, const Team& team,
                                   const Collective& c, bool two_shots, Receiver receiver) {
  const Slices slices(c, team, two_shots && !brief && c.can_slice());
  const bool ok = exchange<brief>(group, state, team, slices.length,
                                  FirstShot{c, slices, team.rank}, receiver(slices));
  return ok && (slices.step == 0 || share_slices(group, state, team, slices, c.dest));
}

}  // namespace detail

/// Whether a collective by one shot of packets takes one brief round.
template <class Group>
ISOMEM_FN bool is_brief(const Group& group, const Team& team, const Collective& c) {
  using namespace detail;
  const size_t threads = size_t{1} << (arch::bits_for(group.size() + 1) - 1);
  const uint32_t alignment =
      low_bits(c.dest) | low_bits(c.source) | static_cast<uint32_t>(c.bytes | c.step);
  return (alignment & 3) == 0 && c.bytes << arch::bits_for(team.size) <= 4 * threads;
}

/// With `two_shots`, a broadcast's root sends each member one slice, which it passes to the others.
template <bool brief, class Group>
[[nodiscard]] ISOMEM_FN bool move_by_packets(const Group& group, const State& state,
                                             const Team& team, const Collective& c,
                                             bool two_shots) {
  return detail::shoot<brief>(group, state, team, c, two_shots, [&](const detail::Slices& slices) {
    return [&](const auto& round) {
      return round.unpack(group, [&](int member) {
        return slices.of(c.dest_for(member), team.rank, c.has_data(member, team.rank));
      });
    };
  });
}

/// With `two_shots`, each member of a reduce combines one slice, which it passes to the others.
template <class T, bool brief, class Group>
[[nodiscard]] ISOMEM_FN bool reduce_by_packets(const Group& group, const State& state,
                                               const Team& team, const Collective& c,
                                               bool two_shots) {
  return detail::shoot<brief>(group, state, team, c, two_shots, [&](const detail::Slices& slices) {
    return [&](const auto& round) {
      return round.template combine<T>(group, slices.of(c.dest, team.rank), c.op);
    };
  });
}

}  // namespace isomem::core
