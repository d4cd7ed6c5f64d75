#include "host/checks.h"

namespace isomem::host {

size_t checked_bytes(size_t count, size_t width) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, width, &bytes) || bytes > PTRDIFF_MAX) {
    fail("{} elements of {} bytes are more than memory can hold; check for a negative count", count,
         width);
  }
  return bytes;
}

void check_pe(const Device& device, int pe) {
  if (pe < 0 || pe >= device.state.n_pes) {
    fail("there is no PE {}; give one from 0 to {}", pe, device.state.n_pes - 1);
  }
}

void check_aligned(const char* name, const void* address, size_t width) {
  if (reinterpret_cast<uintptr_t>(address) % width != 0) {
    fail("{} ({}) is misaligned; give a multiple of {} bytes", name, address, width);
  }
}

void check_symmetric(const Device& device, const char* name, const void* address, size_t bytes) {
  if (bytes == 0 || device.is_symmetric(address, bytes)) return;
  if (device.is_symmetric(address, 1)) {
    fail("the {} bytes at {} ({}) run past the end of symmetric memory; check the count", bytes,
         name, address);
  }
  fail("{} ({}) is not symmetric; give this PE's own address of memory from nvshmem_malloc", name,
       address);
}

void check_local(const char* name, const void* address, size_t bytes) {
  if (bytes != 0 && address == nullptr)
    fail("{} is null; give {} bytes of local memory", name, bytes);
}

void check_reachable(const Device& device, const char* name, const void* address) {
  if (address != nullptr && !device.reaches(address)) {
    fail("the GPU cannot reach {} ({}); put it in device or pinned memory", name, address);
  }
}

void check_words(const Device& device, const char* name, const void* address, size_t count,
                 size_t width) {
  check_symmetric(device, name, address, checked_bytes(count, width));
  check_aligned(name, address, width);
}

void check_compare(core::Compare compare) {
  if (compare < core::Compare::eq || compare > core::Compare::ge) {
    fail("{} is no comparison; give NVSHMEM_CMP_EQ, _NE, _GT, _LE, _LT or _GE",
         static_cast<int>(compare));
  }
}

void check_signal_op(int op) {
  if (op != NVSHMEM_SIGNAL_SET && op != NVSHMEM_SIGNAL_ADD && op != ISOMEM_TORCH_SIGNAL_SET &&
      op != ISOMEM_TORCH_SIGNAL_ADD) {
    fail("{} is no signal operation; give NVSHMEM_SIGNAL_SET or NVSHMEM_SIGNAL_ADD", op);
  }
}

}  // namespace isomem::host
