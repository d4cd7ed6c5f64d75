// Users' buffers that are only ever the local side of a transfer. Any buffer may be that; one that
// is registered can be reached by kernels, and by the NIC.
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace isomem::host {

struct Device;

class LocalBuffers {
 public:
  explicit LocalBuffers(const Device& device) : device_(device) {}

  void add(void* buffer, size_t bytes);
  /// These first complete what may still be using the buffer.
  void remove(void* buffer);
  void remove_all();

 private:
  struct Buffer {
    size_t bytes;
    std::shared_ptr<void> pinned;
  };

  const Device& device_;
  std::recursive_mutex mutex_;
  std::map<char*, Buffer> buffers_;
};

}  // namespace isomem::host
