#include "host/buffers.h"

namespace isomem::host {

void* Buffers::add(void* buffer, size_t bytes) {
  control_.all_or_none(control_.everyone(), [&] {
    if (buffer == nullptr || bytes == 0)
      fail("the buffer is null or empty; give one from cuMemMap");
  });
  bytes = round_up(bytes, Memory::granule);
  const auto place = allocator_.allocate(bytes, Memory::granule);
  if (!place) {
    throw SharedError(
        NVSHMEMX_ERROR_OUT_OF_MEMORY,
        fmt::format("registered buffers may total {} bytes; unregister some", space_.capacity()));
  }
  const size_t offset = space_.buffers_offset() + *place;
  try {
    space_.provide(control_.everyone(), offset, bytes, buffer);
  } catch (const SharedError&) {
    allocator_.release(*place);
    throw;
  }
  const std::scoped_lock lock(mutex_);
  sizes_[space_.base() + offset] = bytes;
  return space_.base() + offset;
}

void Buffers::remove(const void* address) {
  const std::scoped_lock lock(mutex_);
  if (sizes_.erase(address) == 0)
    fail("{} is not a registered buffer; give what nvshmemx_buffer_register_symmetric returned",
         address);
  const size_t offset = static_cast<const char*>(address) - space_.base();
  space_.withdraw(offset);
  allocator_.release(offset - space_.buffers_offset());
}

bool Buffers::contains(const void* address, size_t bytes) const {
  const std::scoped_lock lock(mutex_);
  const auto below = sizes_.lower_bound(address);
  if (below == sizes_.end() || bytes > below->second) return false;
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(below->first) <=
         below->second - bytes;
}

}  // namespace isomem::host
