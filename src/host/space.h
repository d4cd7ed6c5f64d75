// One address range that holds every PE's symmetric memory, side by side at a fixed stride:
//
//     | PE 0: teams' scratch, heap ... | PE 1: teams' scratch, heap ... | ...
//
// It starts empty. Memory is put behind a part of it when that part is first needed.
#pragma once

#include <map>

#include "bootstrap/control.h"
#include "host/memory.h"

namespace isomem::host {

class Space {
 public:
  /// Every PE's memory starts at a multiple of this, so equal offsets are equally aligned.
  static constexpr size_t alignment = size_t{4} << 30;
  static constexpr size_t heap_offset = 2 * alignment;

  /// Collective. `heap_capacity` is the same on all PEs.
  Space(bootstrap::Control& control, Memory& memory, size_t heap_capacity);

  char* base() const { return base_; }
  ptrdiff_t stride() const { return stride_; }

  /// Collective over `members`: each gets memory of its own at `offset`, and maps that of all the
  /// others. If any cannot, all throw and nothing has changed.
  void provide(bootstrap::Members members, size_t offset, size_t bytes);

 private:
  char* address(int pe, size_t offset) const {
    return base_ + (pe - control_.rank()) * stride_ + offset;
  }

  bootstrap::Control& control_;
  Memory& memory_;
  ptrdiff_t stride_;
  char* base_ = nullptr;
  std::map<char*, std::unique_ptr<Piece>> pieces_;
};

}  // namespace isomem::host
