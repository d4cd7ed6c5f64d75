// The node as hwloc sees it: which cores and NICs are near which GPU. GPUs go by their PCI address.
#pragma once

#include <sched.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/names.h"

struct hwloc_topology;
struct hwloc_obj;

namespace isomem {

struct Nic {
  std::string name;  ///< `mlx5_0:1`
  std::string pci;
  bool is_active;
};

class Machine {
 public:
  /// This node, or the topology in a file from `lstopo`.
  explicit Machine(const std::string& xml_file = {});

  /// For each PE, its share of the physical cores in `allowed` that are nearest its GPU. A PE with
  /// no GPU has an empty address.
  std::vector<cpu_set_t> share_cores(const std::vector<std::string>& gpus,
                                     const cpu_set_t& allowed) const;

  /// Every RDMA port.
  std::vector<Nic> nics() const;

  /// GPUs that are equally near to several take one each, by their place among all the node's GPUs,
  /// so that jobs which cannot see each other spread out. Throws if `wanted` leaves none.
  std::optional<Nic> nic_for(const std::string& gpu, const NameFilter& wanted) const;

 private:
  hwloc_obj* find(const std::string& pci) const;
  std::vector<size_t> nearest(hwloc_obj* gpu, const std::vector<Nic>& nics) const;

  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
};

/// What this thread is bound to.
cpu_set_t allowed_cores();
/// Those of them that are near the GPU, or all if none is. It loads no topology, so init can afford
/// it.
cpu_set_t allowed_cores_near(const std::string& gpu);
/// `0-3,8`
std::string to_string(const cpu_set_t& cores);

}  // namespace isomem
