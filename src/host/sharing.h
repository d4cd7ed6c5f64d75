// Passing pieces of memory between PEs: descriptors by the node's links, names by the tree.
#pragma once

#include "bootstrap/control.h"
#include "host/memory.h"

namespace isomem::host {

/// Gives `mine` to the other members, and passes each of theirs to `take`, which may throw.
inline void swap_shares(bootstrap::Control& control, bootstrap::Members members, const Share& mine,
                        const std::function<void(int pe, const Share&)>& take) {
  if (mine.descriptor) {
    return control.links().swap_descriptors(
        members, mine.descriptor, [&](int pe, Fd theirs) { take(pe, {std::move(theirs)}); });
  }
  const auto names = control.share(members, mine.name);
  for (size_t i = 0; i < members.size(); ++i) {
    if (members[i] != control.rank()) take(members[i], {{}, std::string(names[i])});
  }
}

/// Everyone returns what the first member passed.
inline Share broadcast_share(bootstrap::Control& control, bootstrap::Members members, Share share) {
  share.name = control.share(members, share.name)[0];
  if (share.name.empty())
    share.descriptor =
        control.links().broadcast(members, members.front(), std::move(share.descriptor));
  return share;
}

}  // namespace isomem::host
