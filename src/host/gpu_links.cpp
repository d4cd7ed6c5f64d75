#include "host/gpu_links.h"

#include <fmt/ranges.h>

#include <bit>

#include "common/library.h"

namespace isomem::host {
namespace {

/// NVML sees every GPU, but takes long to start. It comes with the driver; its header does not.
class Nvml {
 public:
  enum class Ability { read = 0, write = 1, atomics = 3 };

  struct FabricInfo {
    uint32_t version = sizeof(FabricInfo) | 2 << 24;
    std::array<uint8_t, 16> cluster{};
    int status{};
    uint32_t clique{};
    uint8_t state{};
    uint32_t health{};

    bool is_ready() const { return state == 3 && status == 0 && cluster != decltype(cluster){}; }
  };

  Nvml() { call("nvmlInit_v2"); }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() { library_.get<int()>("nvmlShutdown")(); }

  bool can(Ability ability, const DeviceId& from, const DeviceId& to) const {
    int status = 0;
    call("nvmlDeviceGetP2PStatus", find(from), find(to), ability, &status);
    return status == 0;
  }

  FabricInfo fabric_of(const DeviceId& id) const {
    FabricInfo info;
    call("nvmlDeviceGetGpuFabricInfoV", find(id), &info);
    return info;
  }

 private:
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int error = library_.get<int(Arguments...)>(name)(arguments...))
      fail("{} returned {}", name, error);
  }

  void* find(const DeviceId& id) const {
    void* device = nullptr;
    call("nvmlDeviceGetHandleByUUID", uuid_of(id).c_str(), &device);
    return device;
  }

  Library library_{"libnvidia-ml.so.1"};
};

const Nvml& nvml() {
  static const Nvml& started = *new Nvml;
  return started;
}

Link link_of(bool maps, bool has_atomics) {
  return !maps ? Link::none : has_atomics ? Link::full : Link::without_atomics;
}

}  // namespace

DeviceId id_of(CUdevice device) {
  CUuuid uuid{};
  check(driver().cuDeviceGetUuid(&uuid, device), "ask for a GPU's UUID");
  return std::bit_cast<DeviceId>(uuid);
}

std::string uuid_of(const DeviceId& id) {
  const auto bytes = std::bit_cast<std::array<uint8_t, 16>>(id);
  const auto hex = [&](int from, int to) { return fmt::join(&bytes[from], bytes.data() + to, ""); };
  return fmt::format("GPU-{:02x}-{:02x}-{:02x}-{:02x}-{:02x}", hex(0, 4), hex(4, 6), hex(6, 8),
                     hex(8, 10), hex(10, 16));
}

Link link_between(CUdevice own, const DeviceId& peer) {
  if (peer == id_of(own)) return Link::full;
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count GPUs");
  for (CUdevice other = 0; other < count; ++other) {
    if (id_of(other) != peer) continue;
    const auto has = [&](CUdevice_P2PAttribute attribute) {
      int value = 0;
      check(driver().cuDeviceGetP2PAttribute(&value, attribute, own, other), "ask about a link");
      return value != 0;
    };
    return link_of(has(CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED),
                   has(CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED));
  }
  try {
    const auto can = [&](Nvml::Ability ability) { return nvml().can(ability, id_of(own), peer); };
    return link_of(can(Nvml::Ability::read) && can(Nvml::Ability::write),
                   can(Nvml::Ability::atomics));
  } catch (const Error&) {
    return Link::none;  // The other GPU is in another container, or control group.
  }
}

std::string clique_of(CUdevice device) {
  constexpr int has_fabric_handles = 128;  // Named from CUDA 12.4 on.
  if (attribute_of(device, has_fabric_handles) == 0) return {};
  try {
    const auto info = nvml().fabric_of(id_of(device));
    return info.is_ready() ? fmt::format("{:02x}.{}", fmt::join(info.cluster, ""), info.clique)
                           : "";
  } catch (const Error&) {
    return {};
  }
}

}  // namespace isomem::host
