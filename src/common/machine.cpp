#include "common/machine.h"

#include <fmt/ranges.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <hwloc/linux.h>

#include <array>
#include <map>

#include "common/error.h"

namespace isomem {
namespace {

class Bitmap {
 public:
  Bitmap() = default;
  explicit Bitmap(const cpu_set_t& cores) {
    hwloc_cpuset_from_glibc_sched_affinity(nullptr, *this, &cores, sizeof(cores));
  }

  operator hwloc_bitmap_t() const { return bits_.get(); }
  cpu_set_t cores() const {
    cpu_set_t cores;
    hwloc_cpuset_to_glibc_sched_affinity(nullptr, *this, &cores, sizeof(cores));
    return cores;
  }

  /// Unless that would leave nothing.
  void narrow_to(hwloc_const_bitmap_t other) const {
    if (hwloc_bitmap_intersects(*this, other) != 0) hwloc_bitmap_and(*this, *this, other);
  }

 private:
  std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> bits_{hwloc_bitmap_alloc(),
                                                                  hwloc_bitmap_free};
};

/// The steps up from `from` to where the two meet.
int distance(hwloc_obj_t from, hwloc_obj_t to) {
  int steps = 0;
  for (; from != nullptr; from = from->parent, ++steps) {
    for (hwloc_obj_t above = to; above != nullptr; above = above->parent) {
      if (above == from) return steps;
    }
  }
  return steps;
}

bool is_gpu(hwloc_obj_t device) {
  constexpr unsigned nvidia = 0x10de;
  constexpr unsigned display_class = 0x03;
  return device->attr->pcidev.vendor_id == nvidia &&
         device->attr->pcidev.class_id >> 8 == display_class;
}

hwloc_topology_t new_topology() {
  hwloc_topology_t topology = nullptr;
  checked(hwloc_topology_init(&topology), "start hwloc");
  return topology;
}

}  // namespace

Machine::Machine(const std::string& xml_file) : topology_(new_topology(), hwloc_topology_destroy) {
  hwloc_topology_t topology = topology_.get();
  if (!xml_file.empty())
    checked(hwloc_topology_set_xml(topology, xml_file.c_str()), "read " + xml_file);
  // These would start GPU runtimes, or move this thread from core to core.
  for (const char* component : {"cuda", "nvml", "opencl", "gl", "rsmi", "levelzero", "x86"})
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  checked(hwloc_topology_load(topology), "read the node's topology");
}

hwloc_obj* Machine::find(const std::string& pci) const {
  return hwloc_get_pcidev_by_busidstring(topology_.get(), pci.c_str());
}

std::vector<cpu_set_t> Machine::share_cores(const std::vector<std::string>& gpus,
                                            const cpu_set_t& allowed) const {
  hwloc_topology_t topology = topology_.get();
  std::vector<cpu_set_t> shares;
  std::map<std::string, std::vector<size_t>> pes_by_cores;
  for (const std::string& gpu : gpus) {
    const Bitmap near(allowed);
    if (hwloc_obj_t device = find(gpu))
      near.narrow_to(hwloc_get_non_io_ancestor_obj(topology, device)->cpuset);
    pes_by_cores[to_string(near.cores())].push_back(shares.size());
    shares.push_back(near.cores());
  }
  for (const auto& [_, pes] : pes_by_cores) {
    const Bitmap near(shares[pes.front()]);
    std::vector<hwloc_obj_t> cores;
    for (hwloc_obj_t core = nullptr; (core = hwloc_get_next_obj_covering_cpuset_by_type(
                                          topology, near, HWLOC_OBJ_CORE, core)) != nullptr;) {
      cores.push_back(core);
    }
    if (cores.size() < pes.size()) continue;  // The scheduler shares them out better.
    for (size_t i = 0; i < pes.size(); ++i) {
      const Bitmap share;
      for (size_t core = i * cores.size() / pes.size(); core < (i + 1) * cores.size() / pes.size();
           ++core)
        hwloc_bitmap_or(share, share, cores[core]->cpuset);
      share.narrow_to(near);
      shares[pes[i]] = share.cores();
    }
  }
  return shares;
}

std::vector<Nic> Machine::nics() const {
  std::vector<Nic> nics;
  for (hwloc_obj_t device = nullptr;
       (device = hwloc_get_next_osdev(topology_.get(), device)) != nullptr;) {
    if (device->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS) continue;
    std::string pci;  // A software NIC has none.
    if (device->parent->type == HWLOC_OBJ_PCI_DEVICE) {
      const auto& at = device->parent->attr->pcidev;
      pci = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", at.domain, at.bus, at.dev, at.func);
    }
    for (int port = 1;; ++port) {
      const char* const state =
          hwloc_obj_get_info_by_name(device, fmt::format("Port{}State", port).c_str());
      if (state == nullptr) break;
      nics.push_back(
          {fmt::format("{}:{}", device->name, port), pci, state[0] == '4'});  // IBV_PORT_ACTIVE
    }
  }
  return nics;
}

std::vector<size_t> Machine::nearest(hwloc_obj* gpu, const std::vector<Nic>& nics) const {
  std::map<int, std::vector<size_t>> by_distance;
  for (size_t i = 0; i < nics.size(); ++i)
    by_distance[distance(gpu, find(nics[i].pci))].push_back(i);
  return by_distance.begin()->second;
}

std::optional<Nic> Machine::nic_for(const std::string& gpu, const NameFilter& wanted) const {
  std::vector<Nic> usable;
  std::vector<std::string> active;
  for (const Nic& nic : nics()) {
    if (nic.is_active) active.push_back(nic.name);
    if (nic.is_active && wanted.admits(nic.name)) usable.push_back(nic);
  }
  if (active.empty()) return {};
  if (usable.empty()) {
    fail("NVSHMEM_HCA_LIST is \"{}\", which leaves no active port; name one of {}",
         fmt::join(wanted.entries(), ","), fmt::join(active, ", "));
  }
  hwloc_obj_t own = find(gpu);
  const auto choices = nearest(own, usable);
  size_t earlier_rivals = 0;
  for (hwloc_obj_t other = nullptr;
       own != nullptr && (other = hwloc_get_next_pcidev(topology_.get(), other)) != own;)
    earlier_rivals += is_gpu(other) && nearest(other, usable) == choices ? 1 : 0;
  return usable[choices[earlier_rivals % choices.size()]];
}

cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof(cores), &cores);
  return cores;
}

cpu_set_t allowed_cores_near(const std::string& gpu) {
  const Bitmap cores(allowed_cores());
  const Bitmap near;
  const std::string file = fmt::format("/sys/bus/pci/devices/{}/local_cpus", lower_case(gpu));
  if (hwloc_linux_read_path_as_cpumask(file.c_str(), near) == 0) cores.narrow_to(near);
  return cores.cores();
}

std::string to_string(const cpu_set_t& cores) {
  std::array<char, 4 * CPU_SETSIZE> text{};
  hwloc_bitmap_list_snprintf(text.data(), text.size(), Bitmap(cores));
  return text.data();
}

}  // namespace isomem
