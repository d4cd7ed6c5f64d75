// Who can map whom. The PEs fall into islands, within each of which all map each other's memory.
#pragma once

#include "bootstrap/control.h"
#include "host/backend.h"
#include "host/settings.h"

namespace isomem::host {

struct Reach {
  /// Collective. It also tells the backend's memory whether to use fabric handles.
  Reach(bootstrap::Control& control, Backend& backend, const Settings& settings);

  bool maps(int pe) const { return slots[pe] >= 0; }
  bool needs_network() const { return island.size() != island_of.size() || !has_atomics; }

  std::vector<int> island_of;    ///< By PE: the first PE of its island.
  std::vector<int> island;       ///< This PE's, ascending.
  std::vector<int> slots;        ///< By PE: its place in this PE's island, or `State::unmapped`.
  std::vector<bool> shares_gpu;  ///< By PE. True for this one.
  bool by_fabric = false;        ///< This PE's island spans nodes.
  bool has_atomics = true;       ///< On every link within every island.
};

/// For each of some PEs, the first of those that it is put with. `links[a][b]` is a `Link`.
std::vector<size_t> form_islands(const std::vector<std::string_view>& links);

}  // namespace isomem::host
