// These tests run within cluster.sh.
#pragma once

#include <fmt/format.h>

#include "support/catch.h"
#include "support/shell.h"

inline Outcome launch(const std::string& command) {
  REQUIRE(std::getenv("TEST_CLUSTER") != nullptr);
  Outcome outcome = shell(
      "export ISOMEM_BACKEND=cpu OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
      "OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl_tcp_if_exclude=lo,docker0; " +
      command);
  UNSCOPED_INFO(command << " printed:\n" << outcome.output);
  return outcome;
}

/// Whether it ended well, and each PE had `times` what its predecessor sent.
inline bool exchanged(const Outcome& job, int pes, size_t times = 1) {
  bool ok = job.status == 0;
  for (int pe = 0; pe < pes; ++pe)
    ok &= job.count(fmt::format("PE {} of {} got {}\n", pe, pes, (pe + pes - 1) % pes)) == times;
  return ok;
}

/// PyTorch 1.13 cannot read its own defaults for these two under Python 3.11.
inline const std::string torchrun_options =
    "--redirects 9:1 --tee 9:1 --monitor_interval .1 --no_python ";

inline bool has_torchrun() {
  if (shell("command -v torchrun").status == 0) return true;
  WARN("Skipped: torchrun is not installed.");
  return false;
}
