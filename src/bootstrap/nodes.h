// Which PEs share a node: a kernel and a network namespace, and so Unix sockets and memory.
#pragma once

#include "bootstrap/gather.h"

namespace isomem::bootstrap {

class Nodes {
 public:
  /// The host's name, and after a zero byte what tells apart hosts of one name.
  static std::string identity();

  /// From every PE's identity.
  Nodes(const Gathered& identities, int rank);

  int count() const { return static_cast<int>(names_.size()); }
  /// Nodes are numbered in the order of their first PEs.
  int of(int pe) const { return node_of_[pe]; }
  const std::string& host_of(int pe) const { return names_[of(pe)]; }

  /// The PEs of this node, and those with this PE's rank on theirs. Both ascend.
  const std::vector<int>& here() const { return here_; }
  const std::vector<int>& counterparts() const { return counterparts_; }

 private:
  std::vector<int> node_of_;
  std::vector<std::string> names_;
  std::vector<int> here_;
  std::vector<int> counterparts_;
};

}  // namespace isomem::bootstrap
