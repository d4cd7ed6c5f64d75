// One address range that holds the symmetric memory of an island's PEs, side by side at a fixed
// stride:
//
//     | slot 0: teams' scratch, heap, registered buffers | slot 1: the same | ...
//
// It starts empty. Memory is put behind a part of it when that part is first needed.
#pragma once

#include <map>

#include "bootstrap/control.h"
#include "host/network.h"
#include "isomem/core/team.h"

namespace isomem::host {

class Space {
 public:
  /// Every PE's memory starts at a multiple of this, so equal offsets are equally aligned.
  static constexpr size_t alignment = size_t{4} << 30;
  static constexpr size_t heap_offset = core::most_teams * core::team_bytes;

  /// Collective. `capacity`, of the heap and again of the buffers, is the same on all PEs.
  Space(bootstrap::Control& control, Memory& memory, const Reach& reach, size_t capacity);

  /// From now on the heap and the buffers are exposed to it.
  void connect(Network& network) { network_ = &network; }

  char* base() const { return base_; }
  ptrdiff_t stride() const { return stride_; }
  size_t buffers_offset() const { return heap_offset + capacity_; }
  size_t capacity() const { return capacity_; }

  char* address(int pe, size_t offset) const {
    return base_ + (reach_.slots[pe] - reach_.slots[control_.rank()]) * stride_ + offset;
  }
  const Piece& own_piece(size_t offset) const { return *pieces_.at(base_ + offset); }

  /// Collective over `members`: each gets memory of its own at `offset`, new or its `buffer`, and
  /// maps that of the others on its island, unless it already has. If any cannot, all throw and
  /// nothing has changed.
  void provide(bootstrap::Members members, size_t offset, size_t bytes, void* buffer = nullptr);

  /// Unmaps every PE's piece at `offset`.
  void withdraw(size_t offset);

 private:
  bootstrap::Control& control_;
  Memory& memory_;
  const Reach& reach_;
  Network* network_ = nullptr;
  size_t capacity_;
  ptrdiff_t stride_;
  Reservation range_;
  char* base_ = nullptr;
  std::map<char*, std::unique_ptr<Piece>> pieces_;
};

}  // namespace isomem::host
