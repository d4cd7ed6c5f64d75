// What the second stage of init adds to a PE: a backend, and symmetric memory on it.
#pragma once

#include "host/backend.h"
#include "host/buffers.h"
#include "host/heap.h"
#include "host/reach.h"
#include "host/settings.h"
#include "host/teams.h"

namespace isomem::host {

struct Device {
  /// Collective.
  Device(bootstrap::Control& control, const Settings& settings);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  bool is_symmetric(const void* address, size_t bytes) const {
    return heap->contains(address, bytes) || buffers->contains(address, bytes);
  }

  /// Whether a command may be given this address of the caller's.
  bool reaches(const void* address) const {
    return heap->contains(address, 1) || backend->reaches(address);
  }

  std::unique_ptr<Backend> backend;
  std::unique_ptr<Reach> reach;
  std::unique_ptr<Space> space;
  std::unique_ptr<Heap> heap;
  std::unique_ptr<Buffers> buffers;
  std::unique_ptr<Teams> teams;
  core::State state{};
  unsigned least_sms = UINT_MAX;  ///< Of any PE.
  int forced_blocks = 0;
  nvshmemx_init_status_t status = NVSHMEM_STATUS_IS_INITIALIZED;
};

}  // namespace isomem::host
