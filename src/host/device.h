// What the second stage of init adds to a PE: a backend, and symmetric memory on it.
#pragma once

#include "host/backend.h"
#include "host/heap.h"
#include "host/settings.h"

namespace isomem::host {

struct Device {
  /// Collective.
  Device(bootstrap::Control& control, const Settings& settings);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  /// Whether a command may be given this address of the caller's.
  bool reaches(const void* address) const {
    return heap->contains(address, 1) || backend->reaches(address);
  }

  std::unique_ptr<Backend> backend;
  std::unique_ptr<Space> space;
  std::unique_ptr<Heap> heap;
  core::State state{};
  nvshmemx_init_status_t status = NVSHMEM_STATUS_IS_INITIALIZED;
};

}  // namespace isomem::host
