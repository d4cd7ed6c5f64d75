#include "host/local_buffers.h"

#include "host/device.h"

namespace isomem::host {

void LocalBuffers::add(void* buffer, size_t bytes) {
  if (buffer == nullptr || bytes == 0) fail("the buffer is null or empty; give one that is not");
  char* const start = static_cast<char*>(buffer);
  const std::scoped_lock lock(mutex_);
  const auto next = buffers_.lower_bound(start + bytes);
  const bool overlaps =
      next != buffers_.begin() && std::prev(next)->first + std::prev(next)->second.bytes > start;
  if (overlaps || device_.is_symmetric(start, 1)) {
    fail(
        "the {} bytes at {} are symmetric, or overlap a registered buffer; register each byte once",
        bytes, buffer);
  }
  buffers_[start] = {bytes, device_.backend->make_reachable(buffer, bytes)};
  if (device_.network) device_.network->add_local(buffer, bytes);
}

void LocalBuffers::remove(void* buffer) {
  const std::scoped_lock lock(mutex_);
  const auto found = buffers_.find(static_cast<char*>(buffer));
  if (found == buffers_.end())
    fail("{} is not a registered buffer; give what nvshmemx_buffer_register was given", buffer);
  device_.complete_all();
  if (device_.network) device_.network->remove(buffer);
  buffers_.erase(found);
}

void LocalBuffers::remove_all() {
  const std::scoped_lock lock(mutex_);
  while (!buffers_.empty()) remove(buffers_.begin()->first);
}

}  // namespace isomem::host
