#include "host/cuda_memory.h"

#include <fcntl.h>

namespace isomem::host {
namespace {

using Handle = CUmemGenericAllocationHandle;
constexpr auto handle_type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

Handle import_handle(const Fd& shared) {
  Handle handle = 0;
  check(driver().cuMemImportFromShareableHandle(
            &handle, reinterpret_cast<void*>(static_cast<intptr_t>(shared.get())), handle_type),
        "import a peer's GPU memory");
  return handle;
}

/// Owns a handle, and its mapping once there is one. `Base` is the kind of piece.
template <class Base>
class Vmm : public Base {
 public:
  Vmm(CUcontext context, CUdevice device, Handle handle, size_t bytes)
      : context_(context), device_(device), handle_(handle), bytes_(bytes) {}
  ~Vmm() override {
    const InContext in(context_);
    unmap();
    driver().cuMemRelease(handle_);
  }

  Handle handle() const { return handle_; }

  Fd share() const override {
    const InContext in(context_);
    int fd = -1;
    check(driver().cuMemExportToShareableHandle(&fd, handle_, handle_type, 0),
          "share GPU memory (it must be made with CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)");
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return Fd(fd);
  }

  void map(char* address) {
    check(driver().cuMemMap(on_gpu(address), bytes_, 0, handle_, 0), "map GPU memory");
    address_ = on_gpu(address);
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device_},
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    check(driver().cuMemSetAccess(address_, bytes_, &access, 1),
          "reach GPU memory (all PEs' GPUs must have peer access)");
  }

 protected:
  void unmap() {
    if (address_ != 0) driver().cuMemUnmap(std::exchange(address_, 0), bytes_);
  }

  CUcontext context_;
  CUdevice device_;
  Handle handle_;
  size_t bytes_;
  CUdeviceptr address_ = 0;
};

std::unique_ptr<Piece> mapped(CUcontext context, CUdevice device, Handle handle, char* address,
                              size_t bytes) {
  auto piece = std::make_unique<Vmm<Piece>>(context, device, handle, bytes);
  piece->map(address);
  return piece;
}

}  // namespace

size_t CudaMemory::physical_bytes() const {
  size_t bytes = 0;
  check(driver().cuDeviceTotalMem(&bytes, device_), "ask for the GPU's memory size");
  return bytes;
}

Reservation CudaMemory::reserve(size_t bytes) {
  const InContext in(context_);
  CUdeviceptr range = 0;
  check(driver().cuMemAddressReserve(&range, bytes, 0, 0, 0),
        fmt::format("reserve {} GiB of addresses (NVSHMEM_MAX_MEMORY_PER_GPU lowers that)",
                    bytes >> 30));
  return {reinterpret_cast<char*>(range), [context = context_, bytes](char* start) {
            const InContext in(context);
            driver().cuMemAddressFree(on_gpu(start), bytes);
          }};
}

std::unique_ptr<Piece> CudaMemory::create(char* address, size_t bytes, size_t /*offset*/) {
  const InContext in(context_);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = handle_type;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_};
  Handle handle = 0;
  check(driver().cuMemCreate(&handle, bytes, &properties, 0),
        fmt::format("allocate {} MiB on the GPU", bytes >> 20));
  return mapped(context_, device_, handle, address, bytes);
}

std::unique_ptr<Piece> CudaMemory::attach(char* address, size_t bytes, size_t /*offset*/,
                                          const Fd& shared) {
  const InContext in(context_);
  return mapped(context_, device_, import_handle(shared), address, bytes);
}

std::unique_ptr<Piece> CudaMemory::adopt(char* address, size_t bytes, void* buffer) {
  const InContext in(context_);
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
  return mapped(context_, device_, handle, address, bytes);
}

#if CUDA_VERSION >= 12010

namespace {

class VmmMulticast final : public Vmm<MulticastPiece> {
 public:
  using Vmm::Vmm;
  ~VmmMulticast() override {
    const InContext in(context_);
    unmap();
    if (bound_) driver().cuMulticastUnbind(handle_, device_, 0, bytes_);
  }

  void join() override {
    const InContext in(context_);
    check(driver().cuMulticastAddDevice(handle_, device_), "add the GPU to a multicast group");
  }

  void bind(const Piece& own, char* address, std::vector<char*> /*copies*/) override {
    const InContext in(context_);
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
  int supported = 0;
  driver().cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, device_);
  return supported != 0;
}

std::unique_ptr<MulticastPiece> CudaMemory::multicast(size_t members, size_t bytes,
                                                      const Fd& shared) {
  const InContext in(context_);
  const CUmulticastObjectProp properties{static_cast<unsigned>(members), bytes, handle_type, 0};
  Handle handle = shared ? import_handle(shared) : 0;
  if (!shared) check(driver().cuMulticastCreate(&handle, &properties), "create a multicast group");
  return std::make_unique<VmmMulticast>(context_, device_, handle, bytes);
}

#else

bool CudaMemory::has_multicast() const { return false; }

std::unique_ptr<MulticastPiece> CudaMemory::multicast(size_t, size_t, const Fd&) {
  fail("multicast needs CUDA 12.1; rebuild Isomem with it");
}

#endif

}  // namespace isomem::host
