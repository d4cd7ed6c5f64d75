// Collectives on a team whose members do not all map each other. Between an island's two barriers,
// its members' proxies do the part across islands, and hand the result round.
#pragma once

#include "isomem/core/operation.h"
#include "isomem/core/team.h"

namespace isomem::core {

/// The part of a reduce or broadcast that the island's member `rank` sees to. A small one is not
/// worth sharing out.
ISOMEM_FN Collective island_share(const Collective& c, int rank, int workers) {
  constexpr size_t least_bytes = 32 << 10;
  const size_t even = slice_length(c.bytes, workers);
  return c.slice(rank, even < least_bytes ? least_bytes : even);
}

/// In a reduce, each member has first combined its share of the island's sources into `dest`.
template <class T, class Group>
ISOMEM_FN void cross_islands(const Group& group, const State& state, const Team& team,
                             const Collective& c) {
  group.sync();
  if (group.rank() != 0) return;
  queue::Request request =
      queue::request(queue::Verb::collective, c.root, reinterpret_cast<uintptr_t>(c.dest),
                     reinterpret_cast<uintptr_t>(c.source), c.bytes);
  if constexpr (!is_same<T, void>) request.header.type = queue::type_code<T>;
  request.header.op = static_cast<uint64_t>(c.op);
  request.header.kind = static_cast<uint64_t>(c.kind);
  request.header.team = team.handle;
  request.header.channel = team.channel - team.memory->channel;
  arch::fence_release();  // Pairs with the proxy's acquire.
  queue::ask(state.pinned(), request);
}

}  // namespace isomem::core
