// torchrun, and launchers that set its variables. They offer no broadcast that outlasts PyTorch's
// versions, so every PE works out the same ID from the variables, and PE 0 serves it.
#pragma once

#include "bootstrap/interface.h"
#include "bootstrap/rendezvous.h"

namespace isomem::bootstrap {

/// Only torchrun itself sets this one.
inline constexpr const char* torchrun_variable = "TORCHELASTIC_RUN_ID";

bool has_torchrun_variables();

/// `port` is for a job of several nodes. With 0, it follows from MASTER_PORT.
Invitation invitation_from_torchrun(const InterfaceWish& wish, uint16_t port);

}  // namespace isomem::bootstrap
