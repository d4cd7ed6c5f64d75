// A name that NVSHMEM programs include. The whole API is in nvshmem.h.
#pragma once

#include "nvshmem.h"
