#include "tools/mps.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

namespace isomem::tools {
namespace {

// The keeper prints the daemon's folder, and stops the daemon when its input closes. The kernel
// closes that however the launcher ends, so not even SIGKILL leaves a daemon or a file behind.
constexpr const char* keeper_script = R"(
trap '' HUP INT TERM PIPE
folder=$(mktemp -d -t isomem-mps.XXXXXX) || exit
export CUDA_MPS_PIPE_DIRECTORY="$folder" CUDA_MPS_LOG_DIRECTORY="$folder"
if nvidia-cuda-mps-control -d </dev/null >/dev/null 2>&1; then
  echo "$folder"
  read -r _
  echo quit -t 5 | nvidia-cuda-mps-control >/dev/null 2>&1
fi
rm -rf "$folder"
)";

}  // namespace

Mps::Mps(int pes, int gpus) {
  if (gpus == 0 || pes <= gpus) return;
  // With its own share of the SMs, no PE's waiting kernel can keep another's from starting.
  const int sharers = (pes + gpus - 1) / gpus;
  if (std::getenv("CUDA_MPS_PIPE_DIRECTORY") == nullptr) start_daemon();
  setenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", std::to_string(std::max(100 / sharers, 1)).c_str(),
         0);
}

void Mps::start_daemon() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "open a socket pair");
  lifeline_ = Fd(ends[0]);
  {
    const Fd keepers_end(ends[1]);
    keeper_ = checked(fork(), "fork");
    if (keeper_ == 0) {
      setsid();
      dup2(keepers_end.get(), STDIN_FILENO);
      dup2(keepers_end.get(), STDOUT_FILENO);
      execl("/bin/sh", "sh", "-c", keeper_script, nullptr);
      _exit(EXIT_FAILURE);
    }
  }
  std::string folder;
  for (char c = 0; read(lifeline_.get(), &c, 1) == 1 && c != '\n';) folder += c;
  if (folder.empty()) {
    fmt::print(
        stderr,
        "isomem-run: nvidia-cuda-mps-control did not start, so PEs will take turns on the GPU\n");
    return;
  }
  setenv("CUDA_MPS_PIPE_DIRECTORY", folder.c_str(), 1);
  // The daemon has applied it, and numbers the remaining GPUs from 0 for its clients.
  unsetenv("CUDA_VISIBLE_DEVICES");
}

Mps::~Mps() {
  lifeline_ = {};
  if (keeper_ != 0) waitpid(keeper_, nullptr, 0);
}

}  // namespace isomem::tools
