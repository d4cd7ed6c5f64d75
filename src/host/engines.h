// Collectives that use copy engines and stream memory operations, and no SM.
#pragma once

#include "host/device.h"

namespace isomem::host {

/// For the kinds that only move data.
void move_by_engines(const Device& device, const Team& team, const core::Collective& c,
                     Stream stream);

}  // namespace isomem::host
