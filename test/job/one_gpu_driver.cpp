// A double for the CUDA driver that has one GPU, and can do nothing with it.
#include "common/cuda_driver.h"

#define QUOTE(symbol) #symbol
#define DEFINE_DOUBLE(name)                                        \
  CUresult double_##name(int* first) asm(QUOTE(name));             \
  CUresult double_##name([[maybe_unused]] int* first) {            \
    if (std::string_view(#name) == "cuDeviceGetCount") *first = 1; \
    return CUDA_SUCCESS;                                           \
  }
ISOMEM_DRIVER_CALLS(DEFINE_DOUBLE)
