#include "host/cuda_memory.h"

#include <fcntl.h>

namespace isomem::host {
namespace {

using Handle = CUmemGenericAllocationHandle;
// These are named from CUDA 12.3 on.
constexpr auto fabric_handle = static_cast<CUmemAllocationHandleType>(8);
constexpr size_t fabric_handle_bytes = 64;

Handle import_handle(const Share& shared, CUmemAllocationHandleType type) {
  Handle handle = 0;
  void* const theirs = type == fabric_handle
                           ? const_cast<char*>(shared.name.data())
                           : reinterpret_cast<void*>(intptr_t{shared.descriptor.get()});
  check(driver().cuMemImportFromShareableHandle(&handle, theirs, type),
        "import a peer's GPU memory");
  return handle;
}

/// Owns a handle, and its mapping once there is one. `Base` is the kind of piece.
template <class Base>
class Vmm : public Base {
 public:
  Vmm(const VmmOwner& owner, Handle handle, size_t bytes)
      : owner_(owner), handle_(handle), bytes_(bytes) {}
  ~Vmm() override {
    const InContext in(owner_.context);
    unmap();
    driver().cuMemRelease(handle_);
  }

  Handle handle() const { return handle_; }

  Share share() const override {
    const InContext in(owner_.context);
    if (owner_.handle_type == fabric_handle) {
      std::string name(fabric_handle_bytes, '\0');
      check(driver().cuMemExportToShareableHandle(name.data(), handle_, fabric_handle, 0),
            "share GPU memory (across nodes it must be made with CU_MEM_HANDLE_TYPE_FABRIC)");
      return {{}, name};
    }
    int fd = -1;
    check(driver().cuMemExportToShareableHandle(&fd, handle_, owner_.handle_type, 0),
          "share GPU memory (it must be made with CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)");
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return {Fd(fd)};
  }

  void map(char* address) {
    check(driver().cuMemMap(on_gpu(address), bytes_, 0, handle_, 0), "map GPU memory");
    address_ = on_gpu(address);
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, owner_.device},
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    check(driver().cuMemSetAccess(address_, bytes_, &access, 1),
          "reach GPU memory (all PEs' GPUs must have peer access)");
  }

 protected:
  void unmap() {
    if (address_ != 0) driver().cuMemUnmap(std::exchange(address_, 0), bytes_);
  }

  VmmOwner owner_;
  Handle handle_;
  size_t bytes_;
  CUdeviceptr address_ = 0;
};

std::unique_ptr<Piece> mapped(const VmmOwner& owner, Handle handle, char* address, size_t bytes) {
  auto piece = std::make_unique<Vmm<Piece>>(owner, handle, bytes);
  piece->map(address);
  return piece;
}

}  // namespace

size_t CudaMemory::physical_bytes() const {
  size_t bytes = 0;
  check(driver().cuDeviceTotalMem(&bytes, owner_.device), "ask for the GPU's memory size");
  return bytes;
}

void CudaMemory::use_fabric(bool on) {
  owner_.handle_type = on ? fabric_handle : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
}

bool CudaMemory::suits_nics() const {
  return attribute_of(owner_.device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) !=
         0;
}

Fd CudaMemory::dma_buf(void* address, size_t bytes) const {
  const InContext in(owner_.context);
  int fd = -1;  // Without one, a plugin tries nvidia-peermem.
  driver().cuMemGetHandleForAddressRange(&fd, on_gpu(address), bytes,
                                         CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
  return Fd(fd);
}

Reservation CudaMemory::reserve(size_t bytes) {
  const InContext in(owner_.context);
  CUdeviceptr range = 0;
  check(driver().cuMemAddressReserve(&range, bytes, 0, 0, 0),
        fmt::format("reserve {} GiB of addresses (NVSHMEM_MAX_MEMORY_PER_GPU lowers that)",
                    bytes >> 30));
  return {reinterpret_cast<char*>(range), [context = owner_.context, bytes](char* start) {
            const InContext in(context);
            driver().cuMemAddressFree(on_gpu(start), bytes);
          }};
}

std::unique_ptr<Piece> CudaMemory::create(char* address, size_t bytes, size_t /*offset*/) {
  const InContext in(owner_.context);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = owner_.handle_type;
  properties.allocFlags.gpuDirectRDMACapable = suits_nics() ? 1 : 0;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, owner_.device};
  Handle handle = 0;
  check(driver().cuMemCreate(&handle, bytes, &properties, 0),
        fmt::format("allocate {} MiB on the GPU", bytes >> 20));
  return mapped(owner_, handle, address, bytes);
}

std::unique_ptr<Piece> CudaMemory::attach(char* address, size_t bytes, size_t /*offset*/,
                                          const Share& shared) {
  const InContext in(owner_.context);
  return mapped(owner_, import_handle(shared, owner_.handle_type), address, bytes);
}

std::unique_ptr<Piece> CudaMemory::adopt(char* address, size_t bytes, void* buffer) {
  const InContext in(owner_.context);
  CUdeviceptr start = 0;
  size_t size = 0;
  Handle handle = 0;
  if (driver().cuMemGetAddressRange(&start, &size, on_gpu(buffer)) != CUDA_SUCCESS ||
      start != on_gpu(buffer) || size != bytes ||
      driver().cuMemRetainAllocationHandle(&handle, buffer) != CUDA_SUCCESS) {
    fail(
        "the {} bytes at {} are not one whole VMM allocation; make it with cuMemCreate and "
        "cuMemMap",
        bytes, buffer);
  }
  return mapped(owner_, handle, address, bytes);
}

#if CUDA_VERSION >= 12010

namespace {

class VmmMulticast final : public Vmm<MulticastPiece> {
 public:
  using Vmm::Vmm;
  ~VmmMulticast() override {
    const InContext in(owner_.context);
    unmap();
    if (bound_) driver().cuMulticastUnbind(handle_, owner_.device, 0, bytes_);
  }

  void join() override {
    const InContext in(owner_.context);
    check(driver().cuMulticastAddDevice(handle_, owner_.device),
          "add the GPU to a multicast group");
  }

  void bind(const Piece& own, char* address, std::vector<char*> /*copies*/) override {
    const InContext in(owner_.context);
    check(driver().cuMulticastBindMem(handle_, 0, dynamic_cast<const Vmm<Piece>&>(own).handle(), 0,
                                      bytes_, 0),
          "bind memory to a multicast group");
    bound_ = true;
    map(address);
  }

 private:
  bool bound_ = false;
};

}  // namespace

bool CudaMemory::has_multicast() const {
  return attribute_of(owner_.device, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) != 0;
}

std::unique_ptr<MulticastPiece> CudaMemory::multicast(size_t members, size_t bytes,
                                                      const Share& shared) {
  const InContext in(owner_.context);
  const CUmulticastObjectProp properties{static_cast<unsigned>(members), bytes, owner_.handle_type,
                                         0};
  Handle handle = shared ? import_handle(shared, owner_.handle_type) : 0;
  if (!shared) check(driver().cuMulticastCreate(&handle, &properties), "create a multicast group");
  return std::make_unique<VmmMulticast>(owner_, handle, bytes);
}

#else

bool CudaMemory::has_multicast() const { return false; }

std::unique_ptr<MulticastPiece> CudaMemory::multicast(size_t, size_t, const Share&) {
  fail("multicast needs CUDA 12.1; rebuild Isomem with it");
}

#endif

}  // namespace isomem::host
