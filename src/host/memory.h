// Address space, and memory that other processes can map into theirs.
#pragma once

#include <memory>

#include "common/owned.h"

namespace isomem::host {

/// Memory that is mapped at an address until this is destroyed.
class Piece {
 public:
  virtual ~Piece() = default;

  /// A descriptor from which a peer can `attach` it.
  virtual Fd share() const = 0;
};

class Memory {
 public:
  /// Addresses and sizes are multiples of this.
  static constexpr size_t granule = size_t{2} << 20;

  virtual ~Memory() = default;

  /// No heap could be larger than this.
  virtual size_t physical_bytes() const = 0;

  /// Called once. Takes no memory.
  virtual char* reserve(size_t bytes) = 0;

  /// In both, `offset` is the place of the piece in its owner's symmetric memory.
  virtual std::unique_ptr<Piece> create(char* address, size_t bytes, size_t offset) = 0;
  virtual std::unique_ptr<Piece> attach(char* address, size_t bytes, size_t offset,
                                        const Fd& shared) = 0;
};

}  // namespace isomem::host
