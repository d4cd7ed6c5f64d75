// GPU memory through the driver's virtual memory management (VMM) calls.
#pragma once

#include "host/cuda_context.h"
#include "host/memory.h"

namespace isomem::host {

class CudaMemory final : public Memory {
 public:
  CudaMemory(CUcontext context, CUdevice device) : context_(context), device_(device) {}

  size_t physical_bytes() const override;
  Reservation reserve(size_t bytes) override;
  std::unique_ptr<Piece> create(char* address, size_t bytes, size_t offset) override;
  std::unique_ptr<Piece> attach(char* address, size_t bytes, size_t offset,
                                const Fd& shared) override;

  std::unique_ptr<Piece> adopt(char* address, size_t bytes, void* buffer) override;
  bool has_multicast() const override;
  std::unique_ptr<MulticastPiece> multicast(size_t members, size_t bytes,
                                            const Fd& shared) override;

 private:
  CUcontext context_;
  CUdevice device_;
};

}  // namespace isomem::host
