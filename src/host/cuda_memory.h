// GPU memory through the driver's virtual memory management (VMM) calls.
#pragma once

#include "host/cuda_context.h"
#include "host/memory.h"

namespace isomem::host {

class CudaMemory final : public Memory {
 public:
  CudaMemory(CUcontext context, CUdevice device) : context_(context), device_(device) {}
  ~CudaMemory() override;

  bool holds(const void* address) const { return on_gpu(address) - range_ < range_bytes_; }

  size_t physical_bytes() const override;
  char* reserve(size_t bytes) override;
  std::unique_ptr<Piece> create(char* address, size_t bytes, size_t offset) override;
  std::unique_ptr<Piece> attach(char* address, size_t bytes, size_t offset,
                                const Fd& shared) override;

 private:
  /// Takes over `handle`.
  std::unique_ptr<Piece> map(char* address, size_t bytes, CUmemGenericAllocationHandle handle);

  CUcontext context_;
  CUdevice device_;
  CUdeviceptr range_ = 0;
  size_t range_bytes_ = 0;
};

}  // namespace isomem::host
