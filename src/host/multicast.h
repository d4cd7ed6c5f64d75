// A multicast alias of symmetric memory for one set of PEs (NVLink SHARP).
#pragma once

#include "host/backend.h"
#include "host/space.h"

namespace isomem::host {

/// Every call is collective over the members, and throws a SharedError on all or on none.
class MulticastAlias {
 public:
  MulticastAlias(bootstrap::Control& control, Memory& memory, const Space& space,
                 std::vector<int> members);

  MulticastAlias(const MulticastAlias&) = delete;
  MulticastAlias& operator=(const MulticastAlias&) = delete;
  ~MulticastAlias();

  /// Adds the piece of the space at `offset`.
  void cover(size_t offset, size_t bytes);

  /// From a local address to its alias.
  ptrdiff_t distance() const { return range_.get() - space_.base(); }
  /// The offset at which the last covered piece ends.
  size_t end() const { return end_; }

 private:
  bootstrap::Control& control_;
  Memory& memory_;
  const Space& space_;
  std::vector<int> members_;
  Reservation range_;
  size_t end_ = 0;
  std::vector<std::unique_ptr<MulticastPiece>> pieces_;
};

/// Collective over the island. Proves on the piece at offset 0, which it leaves dirty, that
/// multicast gives right results in good time. Throws a SharedError if not.
void check_multicast(bootstrap::Control& control, Backend& backend, const Space& space,
                     const core::State& state, bootstrap::Members island, size_t piece_bytes);

}  // namespace isomem::host
