// The host API is valid C.
#include <nvshmem_host.h>

int pes_seen_from_c(void) { return nvshmem_n_pes(); }
