// Ending the process from any thread, whatever its other threads and its kernels are doing.
#pragma once

#include <functional>
#include <string_view>

#include "host/backend.h"

namespace isomem::host {

/// Makes waiting kernels give up, and allows the GPU a second to fall idle. A process that exits
/// under a running kernel can take an MPS server, and its other clients, with it.
void drain(Backend& backend);

/// Prints `why`, unless it is empty, calls `tell_peers`, flushes the program's output, and exits.
/// Only the first caller gets to do so. `backend` may be null.
[[noreturn]] void end_process(
    int status, std::string_view why, Backend* backend,
    const std::function<void()>& tell_peers = [] {});

}  // namespace isomem::host
