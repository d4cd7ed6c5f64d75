// GPU memory through the driver's virtual memory management (VMM) calls.
#pragma once

#include "host/cuda_context.h"
#include "host/memory.h"

namespace isomem::host {

/// Whose memory it is, and how it is shared.
struct VmmOwner {
  CUcontext context;
  CUdevice device;
  CUmemAllocationHandleType handle_type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
};

class CudaMemory final : public Memory {
 public:
  CudaMemory(CUcontext context, CUdevice device) : owner_{context, device} {}

  size_t physical_bytes() const override;
  void use_fabric(bool on) override;
  Reservation reserve(size_t bytes) override;
  std::unique_ptr<Piece> create(char* address, size_t bytes, size_t offset) override;
  std::unique_ptr<Piece> attach(char* address, size_t bytes, size_t offset,
                                const Share& shared) override;

  std::unique_ptr<Piece> adopt(char* address, size_t bytes, void* buffer) override;
  bool suits_nics() const override;
  Fd dma_buf(void* address, size_t bytes) const override;
  bool has_multicast() const override;
  std::unique_ptr<MulticastPiece> multicast(size_t members, size_t bytes,
                                            const Share& shared) override;

 private:
  VmmOwner owner_;
};

}  // namespace isomem::host
