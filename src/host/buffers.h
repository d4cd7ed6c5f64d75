// Users' own VMM buffers, mapped a second time at symmetric addresses.
#pragma once

#include <map>
#include <mutex>

#include "host/allocator.h"
#include "host/space.h"

namespace isomem::host {

class Buffers {
 public:
  Buffers(bootstrap::Control& control, Space& space)
      : control_(control), space_(space), allocator_(space.capacity()) {}

  /// Every PE makes the same calls. A failure of `add` on any is a SharedError on all.
  void* add(void* buffer, size_t bytes);
  void remove(const void* address);

  /// Safe while another thread adds.
  bool contains(const void* address, size_t bytes) const;

 private:
  bootstrap::Control& control_;
  Space& space_;
  Allocator allocator_;
  mutable std::mutex mutex_;
  std::map<const void*, size_t, std::greater<>> sizes_;
};

}  // namespace isomem::host
