#include "common/cuda_driver.h"

#include <dlfcn.h>

#include <array>

#include "common/error.h"

namespace isomem {
namespace {

[[noreturn]] void fail_without_gpu(std::string_view why) {
  throw Error(NVSHMEMX_ERROR_GPU_NOT_SELECTED,
              fmt::format("there is no usable GPU ({}); to run without one, use isomem-run --cpu "
                          "or set ISOMEM_BACKEND=cpu",
                          why));
}

const char* describe(const Driver& calls, CUresult result) {
  const char* text = "unknown CUDA error";
  calls.cuGetErrorString(result, &text);
  return text == nullptr ? "unknown CUDA error" : text;
}

Driver load_driver() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) fail_without_gpu(dlerror());
  bool required = true;
  const auto find = [&](const char* name) {
    void* const symbol = dlsym(library, name);
    if (symbol == nullptr && required)
      fail_without_gpu(fmt::format("the driver is too old to have {}", name));
    return symbol;
  };
  Driver calls{};
  // The second macro lets cuda.h turn a name into its versioned symbol first.
#define ISOMEM_QUOTE(symbol) #symbol
#define ISOMEM_LOAD(name) \
  calls.name = reinterpret_cast<decltype(calls.name)>(find(ISOMEM_QUOTE(name)));
  ISOMEM_DRIVER_CALLS(ISOMEM_LOAD)
  required = false;
  ISOMEM_OPTIONAL_DRIVER_CALLS(ISOMEM_LOAD)
  if (const CUresult result = calls.cuInit(0)) fail_without_gpu(describe(calls, result));
  return calls;
}

}  // namespace

const Driver& driver() {
  static const Driver calls = load_driver();
  return calls;
}

void check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  throw Error(
      result == CUDA_ERROR_OUT_OF_MEMORY ? NVSHMEMX_ERROR_OUT_OF_MEMORY : NVSHMEMX_ERROR_INTERNAL,
      fmt::format("cannot {}: {}", action, describe(driver(), result)));
}

int attribute_of(CUdevice device, int attribute) {
  int value = 0;
  driver().cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(attribute), device);
  return value;
}

std::string pci_address_of(CUdevice device) {
  std::array<char, 32> address{};
  driver().cuDeviceGetPCIBusId(address.data(), address.size(), device);
  return address.data();
}

}  // namespace isomem
