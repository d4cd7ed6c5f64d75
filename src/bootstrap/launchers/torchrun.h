// torchrun, and launchers that set its variables. They offer no broadcast that outlasts PyTorch's
// versions, so every PE works out the same ID from the variables, and PE 0 serves it.
#pragma once

#include "bootstrap/launchers/admission.h"

namespace isomem::bootstrap {

/// Only torchrun itself sets this one.
inline constexpr const char* torchrun_variable = "TORCHELASTIC_RUN_ID";

bool has_torchrun_variables();

Admission admit_by_torchrun(const Options& options);

}  // namespace isomem::bootstrap
