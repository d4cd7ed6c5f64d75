// A team as the algorithms see it: who its members are, and the scratch memory that they share.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/state.h"

namespace isomem::core {

/// Each team owns this much symmetric memory, at `State::base + handle * team_scratch_bytes`.
inline constexpr size_t team_scratch_bytes = size_t{2} << 20;

struct Team {
  int size;
  int rank;
  char* scratch;

  ISOMEM_FN int pe(int member) const { return member; }
};

ISOMEM_FN Team world(const State& state) { return {state.n_pes, state.my_pe, state.base}; }

}  // namespace isomem::core
