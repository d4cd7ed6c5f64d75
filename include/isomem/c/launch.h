// Collective launch. It is inline because only the caller's own CUDA runtime knows the caller's
// kernels. Valid C.
#pragma once

#include "isomem/c/host.h"

static inline cudaError_t isomem_resident_blocks(const void* kernel, dim3 block,
                                                 size_t shared_bytes, int spare_sms, int* blocks) {
  int device = 0;
  int sms = 0;
  int per_sm = 0;
  cudaError_t error = cudaGetDevice(&device);
  if (!error) error = cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);
  if (!error) {
    error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        &per_sm, kernel, (int)(block.x * block.y * block.z), shared_bytes);
  }
  *blocks = (sms > spare_sms ? sms - spare_sms : sms) * per_sm;
  return error;
}

static inline int nvshmemx_collective_launch_query_gridsize(const void* kernel, dim3 block,
                                                            void** args, size_t shared_bytes,
                                                            int* blocks) {
  (void)args;
  const int spare_sms = isomem_prepare_launch(__func__);
  const cudaError_t error = isomem_resident_blocks(kernel, block, shared_bytes, spare_sms, blocks);
  return error ? isomem_refuse_launch(__func__, cudaGetErrorString(cudaGetLastError()), 0)
               : NVSHMEMX_SUCCESS;
}

/// Launches a kernel whose blocks are all resident at once. A grid of zeros is the largest such.
static inline int nvshmemx_collective_launch(const void* kernel, dim3 grid, dim3 block, void** args,
                                             size_t shared_bytes, cudaStream_t stream) {
  int resident = 0;
  const int spare_sms = isomem_prepare_launch(__func__);
  if (grid.x == 0 && grid.y == 0 && grid.z == 0) {
    isomem_resident_blocks(kernel, block, shared_bytes, spare_sms, &resident);
    grid.x = (unsigned)resident;
    grid.y = grid.z = 1;
  }
  if (!cudaLaunchCooperativeKernel(kernel, grid, block, args, shared_bytes, stream)) {
    return NVSHMEMX_SUCCESS;
  }
  const char* cause = cudaGetErrorString(cudaGetLastError());
  isomem_resident_blocks(kernel, block, shared_bytes, spare_sms, &resident);
  return isomem_refuse_launch(__func__, cause, resident);
}
