// The cost model that chooses an algorithm. It describes a real link, not the L2 cache that PEs on
// one GPU have between them. Its inputs are the same on every member, and so is its choice.
#pragma once

#include "isomem/core/operation.h"
#include "isomem/core/state.h"
#include "isomem/core/team.h"

namespace isomem::core::cost {

// In nanoseconds and bytes, for NVLink between Hopper GPUs.
inline constexpr double store_flight = 600;  ///< Until a peer sees a store.
inline constexpr double local_load = 300;
inline constexpr double release =
    200;  ///< A system-scope fence, which takes longer with more peers.
inline constexpr double release_per_member = 130;
inline constexpr double sm_bandwidth = 50;
inline constexpr double link_bandwidth = 340;
inline constexpr double packet_bytes_in_flight = 16;  ///< Of data, per thread.
inline constexpr double copy_bytes_in_flight = 80;

constexpr double least(double a, double b) { return a < b ? a : b; }

/// Where one algorithm overtakes another, in the bytes that a member sends or receives.
struct Crossovers {
  size_t packets;  ///< With the next, the most for which packets beat two barriers.
  size_t packets_per_member;
  size_t one_shot;  ///< The most extra bytes that are worth sending to save a round.
};

constexpr Crossovers crossovers(int threads, int blocks) {
  const double bandwidth = least(sm_bandwidth, link_bandwidth / blocks);
  const double per_direct_byte = 1 / least(bandwidth, threads * copy_bytes_in_flight / local_load);
  const double per_packet_byte =
      1 / least(bandwidth / 2, threads * packet_bytes_in_flight / local_load) +
      store_flight / (4 * inbox_packets);
  const double bytes_per_time_saved = blocks / (per_packet_byte - per_direct_byte);
  return {static_cast<size_t>((2 * release + store_flight) * bytes_per_time_saved),
          static_cast<size_t>(2 * release_per_member * bytes_per_time_saved),
          static_cast<size_t>((store_flight + 2 * local_load) * blocks / per_packet_byte)};
}

template <class Group>
inline constexpr Crossovers for_one_group = crossovers(Group::typical_size, 1);

ISOMEM_FN Algorithm choose(const Collective& c, int members, const Crossovers& at) {
  const size_t most_by_packets = at.packets + members * at.packets_per_member;
  const size_t one_shot = c.bytes * members;
  const size_t two_shots = c.can_slice() ? 2 * c.bytes : one_shot;
  if (two_shots > most_by_packets) return Algorithm::multicast;
  return one_shot <= two_shots + at.one_shot ? Algorithm::packets : Algorithm::two_shot_packets;
}

}  // namespace isomem::core::cost
