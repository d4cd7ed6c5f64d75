// The CUDA context that a PE is bound to. Any thread may call Isomem, whatever context it has.
#pragma once

#include <cuda_runtime_api.h>

#include "common/cuda_driver.h"
#include "common/error.h"

namespace isomem::host {

inline void check(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return;
  throw Error(NVSHMEMX_ERROR_INTERNAL,
              fmt::format("cannot {}: {}", action, cudaGetErrorString(error)));
}
using isomem::check;

inline CUdeviceptr on_gpu(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

inline CUcontext current_context() {
  CUcontext context = nullptr;
  driver().cuCtxGetCurrent(&context);
  return context;
}

/// Makes a context current for one scope.
class InContext {
 public:
  explicit InContext(CUcontext context)
      : pushed_(current_context() != context &&
                driver().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    if (pushed_) driver().cuCtxPopCurrent(nullptr);
  }

 private:
  bool pushed_;
};

}  // namespace isomem::host
