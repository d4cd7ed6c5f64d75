// The software NIC's DMA. It reaches a GPU's memory with a copy engine, which needs no SM.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

#include "soft_nic.h"

#define QUOTED(name) #name
#define DRIVER(name) reinterpret_cast<decltype(&name)>(dlsym(driver(), QUOTED(name)))

namespace soft_nic {
namespace {

void* driver() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return library;
}

class Gpu {
 public:
  /// Like a real NIC, it goes on while a first launch or a `cudaFree` holds up the program's
  /// context.
  Gpu() {
    CUdevice device = 0;
    check(DRIVER(cuCtxGetDevice)(&device));
#if CUDA_VERSION >= 13000
    check(DRIVER(cuCtxCreate)(&context_, nullptr, 0, device));
#else
    check(DRIVER(cuCtxCreate)(&context_, 0, device));
#endif
    check(DRIVER(cuStreamCreate)(&stream_, CU_STREAM_NON_BLOCKING));
    check(DRIVER(cuMemHostAlloc)(&bounce_, chunk, 0));
    check(DRIVER(cuCtxPopCurrent)(nullptr));
  }

  void copy(char* to, const char* from, size_t bytes, bool is_write) {
    static const auto queue = DRIVER(cuMemcpyAsync);
    static const auto finish = DRIVER(cuStreamSynchronize);
    // Set-up calls come here on the program's own thread, which must keep its context.
    static const auto enter = DRIVER(cuCtxPushCurrent);
    static const auto leave = DRIVER(cuCtxPopCurrent);
    static const auto exchange = DRIVER(cuThreadExchangeStreamCaptureMode);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    check(enter(context_));
    check(exchange(&mode));
    for (size_t done = 0; done < bytes; done += chunk) {
      const size_t part = std::min(chunk, bytes - done);
      const std::scoped_lock lock(mutex_);
      if (is_write) std::memcpy(bounce_, from + done, part);
      check(queue(reinterpret_cast<CUdeviceptr>(is_write ? to + done : bounce_),
                  reinterpret_cast<CUdeviceptr>(is_write ? bounce_ : from + done), part, stream_));
      check(finish(stream_));
      if (!is_write) std::memcpy(to + done, bounce_, part);
    }
    check(exchange(&mode));
    check(leave(nullptr));
  }

 private:
  static constexpr size_t chunk = 1 << 20;

  static void check(CUresult result) {
    if (result == CUDA_ERROR_DEINITIALIZED) pause();  // The process is exiting.
    if (result != CUDA_SUCCESS) fmt::print(stderr, "soft NIC: CUDA error {}\n", +result);
    DEMAND(result == CUDA_SUCCESS);
  }

  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  void* bounce_ = nullptr;
  std::mutex mutex_;
};

Gpu& gpu() {
  static Gpu& only = *new Gpu;
  return only;
}

/// In ascending order, with each byte written once and no aligned word torn.
template <class Word = uint64_t>
void copy_in_order(char* to, const char* from, size_t bytes) {
  if constexpr (sizeof(Word) > 1) {
    using Half = std::conditional_t<sizeof(Word) == 8, uint32_t,
                                    std::conditional_t<sizeof(Word) == 4, uint16_t, uint8_t>>;
    if ((reinterpret_cast<uintptr_t>(to) | bytes) % sizeof(Word) != 0)
      return copy_in_order<Half>(to, from, bytes);
  }
  for (size_t at = 0; at < bytes; at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, from + at, sizeof(word));
    __atomic_store_n(reinterpret_cast<Word*>(to + at), word, __ATOMIC_RELEASE);
  }
}

}  // namespace

Memory::Memory(void* start, size_t bytes) : start(static_cast<char*>(start)), bytes(bytes) {
  unsigned type = 0;
  if (driver() != nullptr)
    DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                  reinterpret_cast<CUdeviceptr>(start));
  on_gpu = type == CU_MEMORYTYPE_DEVICE;
  if (on_gpu) gpu();
}

void Memory::read(void* to) const {
  if (on_gpu) return gpu().copy(static_cast<char*>(to), start, bytes, false);
  std::memcpy(to, start, bytes);
  std::atomic_thread_fence(std::memory_order_acquire);
}

void Memory::write(const void* from) const {
  const auto* const source = static_cast<const char*>(from);
  on_gpu ? gpu().copy(start, source, bytes, true) : copy_in_order(start, source, bytes);
}

}  // namespace soft_nic
