// What a launcher tells the processes that it starts.
#pragma once

#include "bootstrap/rendezvous.h"

namespace isomem::bootstrap {

// The variables that isomem-run sets.
inline constexpr const char* id_variable = "ISOMEM_JOB_ID";
inline constexpr const char* rank_variable = "ISOMEM_RANK";
inline constexpr const char* size_variable = "ISOMEM_SIZE";

/// The job that this process was started in. With no launcher, that is a job of one.
Invitation invitation_from_launcher();

}  // namespace isomem::bootstrap
