// A Unix socket to every other PE of the node, for what only such a socket can carry: descriptors.
// Nothing listens once they are made, so there is nobody whom a stranger could ask for one.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "bootstrap/tree.h"

namespace isomem::bootstrap {

/// Some of the job's PEs, this one among them, in an order that they all share.
using Members = std::span<const int>;

class Links {
 public:
  Links(Tree& tree, const Secret& secret, std::chrono::milliseconds patience);

  /// Gives `mine` to the other members and passes each of theirs to `take`. If that throws, the
  /// exchange is still completed, so that no member is left waiting.
  void swap_descriptors(Members members, const Fd& mine,
                        const std::function<void(int pe, const Fd&)>& take);

  /// Everyone returns what `root` passed.
  Fd broadcast(Members members, int root, Fd descriptor);
  std::string broadcast(Members members, int root, std::string text);

 private:
  int rank_;
  std::vector<Fd> sockets_;
};

}  // namespace isomem::bootstrap
