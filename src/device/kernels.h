// The library's kernels: one for each kind of command.
#pragma once

#include <cuda_runtime_api.h>

#include "device/commands.h"

namespace isomem::device {

/// Two blocks of this many fit on an SM.
inline constexpr size_t most_threads = 512;

/// Loads every kernel now. A first launch may wait for the GPU to drain, and that is a deadlock if
/// a resident kernel waits for the one being loaded.
cudaError_t load_kernels();

cudaError_t launch(const Command& command, const State& state, cudaStream_t stream);

}  // namespace isomem::device
