#pragma once

#include "host/backend.h"
#include "host/cuda_context.h"

namespace isomem::host {

/// Copy engines and stream memory operations, on a stream of its own.
std::unique_ptr<transport::Mover> make_cuda_mover(Backend& backend, CUcontext context,
                                                  CUdevice device);

}  // namespace isomem::host
