// A private CUDA MPS daemon, so that PEs which share a GPU run side by side.
#pragma once

#include <sys/types.h>

#include "common/owned.h"

namespace isomem::tools {

class Mps {
 public:
  /// Starts a daemon if the PEs outnumber the GPUs and the user has not named one, and sets this
  /// process's environment for them.
  Mps(int pes, int gpus);
  Mps(const Mps&) = delete;
  Mps& operator=(const Mps&) = delete;
  ~Mps();

 private:
  void start_daemon();

  pid_t keeper_ = 0;
  Fd lifeline_;
};

}  // namespace isomem::tools
