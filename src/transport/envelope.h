// The start of every message between proxies.
#pragma once

#include <cstdint>

namespace isomem::transport {

struct Envelope {
  int64_t from;
  uint64_t number;   ///< From 1. A bare envelope has none.
  uint64_t applied;  ///< How many of the receiver's messages the sender has carried out.
  uint64_t wanted;   ///< The sender wants to hear of each up to this one.
};

}  // namespace isomem::transport
