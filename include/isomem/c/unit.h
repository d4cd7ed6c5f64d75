// Each translation unit's own copy of the PE's state, and how the library learns where it is. This
// is why kernels need neither `-rdc` nor a device link.
#pragma once

#include "isomem/c/host.h"
#include "isomem/core/state.h"

namespace isomem::c {

// Until init overwrites it, any symmetric address translates to one that faults, never to local
// memory that a put could silently corrupt.
static __constant__ core::State unit_state = {-2, 0, ptrdiff_t{1} << 52, nullptr, nullptr, {},
                                              -2, 0, UINT32_MAX,         nullptr, {}};

#ifndef __CUDA_ARCH__

/// Runs in the unit itself, because each shared library may carry its own CUDA runtime.
static void* locate_unit_state() {
  void* address = nullptr;
  if (cudaGetSymbolAddress(&address, unit_state) == cudaSuccess) return address;
  cudaGetLastError();  // The unit has no code for this GPU, or none yet. That is not the user's
                       // error.
  return nullptr;
}

// With a name that other units could see, the linker would give them all one unit's constructor.
namespace {
const struct UnitRegistration {
  UnitRegistration() { isomem_register_unit(locate_unit_state, core::layout_version); }
  ~UnitRegistration() { isomem_unregister_unit(locate_unit_state); }
} unit_registration;
}  // namespace

#endif

}  // namespace isomem::c
