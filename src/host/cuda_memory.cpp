#include "host/cuda_memory.h"

#include <fcntl.h>

namespace isomem::host {
namespace {

constexpr auto handle_type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

struct VmmPiece final : Piece {
  VmmPiece(CUcontext context, CUmemGenericAllocationHandle handle)
      : context(context), handle(handle) {}
  ~VmmPiece() override {
    const InContext in(context);
    if (bytes != 0) driver().cuMemUnmap(address, bytes);
    driver().cuMemRelease(handle);
  }

  Fd share() const override {
    const InContext in(context);
    int fd = -1;
    check(driver().cuMemExportToShareableHandle(&fd, handle, handle_type, 0), "share GPU memory");
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return Fd(fd);
  }

  CUcontext context;
  CUmemGenericAllocationHandle handle;
  CUdeviceptr address = 0;
  size_t bytes = 0;  ///< Until it is mapped, 0.
};

}  // namespace

CudaMemory::~CudaMemory() {
  const InContext in(context_);
  if (range_ != 0) driver().cuMemAddressFree(range_, range_bytes_);
}

size_t CudaMemory::physical_bytes() const {
  size_t bytes = 0;
  check(driver().cuDeviceTotalMem(&bytes, device_), "ask for the GPU's memory size");
  return bytes;
}

char* CudaMemory::reserve(size_t bytes) {
  const InContext in(context_);
  check(driver().cuMemAddressReserve(&range_, bytes, 0, 0, 0),
        fmt::format("reserve {} GiB of addresses (NVSHMEM_MAX_MEMORY_PER_GPU lowers that)",
                    bytes >> 30));
  range_bytes_ = bytes;
  return reinterpret_cast<char*>(range_);
}

std::unique_ptr<Piece> CudaMemory::create(char* address, size_t bytes, size_t /*offset*/) {
  const InContext in(context_);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = handle_type;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_};
  CUmemGenericAllocationHandle handle = 0;
  check(driver().cuMemCreate(&handle, bytes, &properties, 0),
        fmt::format("allocate {} MiB on the GPU", bytes >> 20));
  return map(address, bytes, handle);
}

std::unique_ptr<Piece> CudaMemory::attach(char* address, size_t bytes, size_t /*offset*/,
                                          const Fd& shared) {
  const InContext in(context_);
  CUmemGenericAllocationHandle handle = 0;
  check(driver().cuMemImportFromShareableHandle(
            &handle, reinterpret_cast<void*>(static_cast<intptr_t>(shared.get())), handle_type),
        "import a peer's GPU memory");
  return map(address, bytes, handle);
}

std::unique_ptr<Piece> CudaMemory::map(char* address, size_t bytes,
                                       CUmemGenericAllocationHandle handle) {
  auto piece = std::make_unique<VmmPiece>(context_, handle);
  piece->address = on_gpu(address);
  check(driver().cuMemMap(piece->address, bytes, 0, handle, 0), "map GPU memory");
  piece->bytes = bytes;
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device_},
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(driver().cuMemSetAccess(piece->address, bytes, &access, 1),
        "reach GPU memory (all PEs' GPUs must have peer access)");
  return piece;
}

}  // namespace isomem::host
