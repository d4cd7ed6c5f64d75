#include <sys/resource.h>

#include <fstream>
#include <ranges>

#include "common/machine.h"
#include "tools/report.h"

namespace isomem::tools {
namespace {

namespace fs = std::filesystem;

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

/// What is in a folder, if it exists.
fs::directory_iterator entries(const fs::path& folder) {
  std::error_code ignored;
  return {folder, ignored};
}

rlim_t soft_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

bool is_on_path(std::string_view program) {
  const char* const path = std::getenv("PATH");
  return std::ranges::any_of(
      std::views::split(std::string_view(path == nullptr ? "" : path), ':'), [&](auto folder) {
        return access((fs::path(folder.begin(), folder.end()) / program).c_str(), X_OK) == 0;
      });
}

// Each check returns what it finds, or nothing.

std::string slow_governor(const fs::path& root) {
  for (const auto& cpu : entries(root / "sys/devices/system/cpu")) {
    const std::string governor = first_word(cpu.path() / "cpufreq/scaling_governor");
    if (!governor.empty() && governor != "performance")
      return fmt::format("a core's governor is {}", governor);
  }
  return {};
}

std::string deep_idle(const fs::path& root) {
  constexpr int longest_wake_us = 10;
  for (const auto& state : entries(root / "sys/devices/system/cpu/cpu0/cpuidle")) {
    int latency = 0;
    std::ifstream(state.path() / "latency") >> latency;
    if (latency > longest_wake_us && first_word(state.path() / "disable") == "0")
      return fmt::format("a core takes {} us to wake from {}", latency,
                         first_word(state.path() / "name"));
  }
  return {};
}

std::string loose_binding(const Json& gpus) {
  const std::string allowed = to_string(allowed_cores());
  const auto is_near = [&](const Json& gpu) { return gpu.value("cores", allowed) == allowed; };
  return std::ranges::any_of(gpus, is_near)
             ? ""
             : fmt::format("this process may run on cores {}, some far from any one GPU", allowed);
}

}  // namespace

Json check_platform(const Json& inventory, const fs::path& root) {
  const Json& gpus = inventory["gpus"];
  const bool has_gpu =
      std::ranges::any_of(gpus, [](const Json& gpu) { return gpu.contains("pci"); });
  const bool has_rdma = !inventory["nics"].empty();
  const bool has_gpudirect =
      fs::exists(root / "sys/module/nvidia_peermem") ||
      std::ranges::all_of(gpus, [](const Json& gpu) { return gpu.value("dma_buf", false); });
  const rlim_t locked = soft_limit(RLIMIT_MEMLOCK);
  const rlim_t descriptors = soft_limit(RLIMIT_NOFILE);

  Json rows = Json::array();
  const auto note = [&](const char* name, const std::string& finding, const char* remedy) {
    rows.push_back(finding.empty() ? Json{{"name", name}, {"value", "ok"}}
                                   : Json{{"name", name}, {"value", finding}, {"remedy", remedy}});
  };
  note("CPU governor", slow_governor(root), "cpupower frequency-set -g performance");
  note("deep idle states", deep_idle(root), "cpupower idle-set -D 11");
  note("core binding", loose_binding(gpus),
       "use isomem-run, srun --cpu-bind=cores or mpirun --bind-to numa");
  note("locked memory",
       has_rdma && locked != RLIM_INFINITY
           ? fmt::format("a NIC may register only {} KiB", locked >> 10)
           : "",
       "ulimit -l unlimited, for which limits.conf and slurmd's LimitMEMLOCK must allow");
  note("descriptors", descriptors < 1024 ? fmt::format("only {} may be open", descriptors) : "",
       "ulimit -n 65536");
  note("GPUDirect", has_gpu && has_rdma && !has_gpudirect ? "NICs cannot reach GPU memory" : "",
       "modprobe nvidia-peermem, or install the open kernel driver, which has dma-buf");
  note("MPS",
       has_gpu && !is_on_path("nvidia-cuda-mps-control")
           ? "PEs that share a GPU will take turns on it"
           : "",
       "install nvidia-cuda-mps-control, which comes with the driver's compute utilities");
  return rows;
}

}  // namespace isomem::tools
