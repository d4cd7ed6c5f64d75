// What the driver knows of the links between GPUs.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "common/cuda_driver.h"

namespace isomem::host {

/// Tells GPUs apart across processes, which may number them differently.
using DeviceId = std::array<uint64_t, 2>;

/// What loads and stores can do between two GPUs.
enum class Link : char { none = 'n', without_atomics = 'w', full = 'f' };

DeviceId id_of(CUdevice device);
/// As nvidia-smi prints it.
std::string uuid_of(const DeviceId& id);

/// To a GPU of this node, even one that CUDA_VISIBLE_DEVICES hides.
Link link_between(CUdevice own, const DeviceId& peer);

/// GPUs with the same clique are joined by NVLink, whichever nodes they are in. Empty for none.
std::string clique_of(CUdevice device);

}  // namespace isomem::host
