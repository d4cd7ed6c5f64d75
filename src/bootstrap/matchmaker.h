// How PEs that know only a key find each other. Each writes to the PE that the key picks, which
// sends the roster on its way once all have.
#pragma once

#include <set>
#include <vector>

#include "bootstrap/tree.h"

namespace isomem::bootstrap {

class Matchmaker {
 public:
  explicit Matchmaker(Tree& tree);
  Matchmaker(const Matchmaker&) = delete;
  Matchmaker& operator=(const Matchmaker&) = delete;
  ~Matchmaker() { tree_.serve(Topic::seek, {}); }

  /// Waits until `count` PEs seek `key`, and returns them in the order of their `index`. At the
  /// deadline, returns those who have come.
  std::vector<int> seek(uint64_t key, int index, int count, Deadline deadline);

 private:
  void match(const Letter& letter);

  Tree& tree_;
  /// By key and count, since PEs that disagree on the count must not find each other.
  std::map<std::pair<uint64_t, int>, std::set<std::pair<int, int>>> seekers_;
};

}  // namespace isomem::bootstrap
