#include <fstream>

#include "support/catch.h"
#include "tools/report.h"

using isomem::tools::Json;
namespace fs = std::filesystem;

TEST_CASE("each finding about the platform comes with its remedy, and goes once that is applied") {
  const fs::path root = fs::temp_directory_path() / ("isomem-platform-" + std::to_string(getpid()));
  const auto write = [&](const std::string& file, const char* text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << "\n";
  };
  const Json inventory{{"gpus", {{{"pci", "0000:11:00.0"}, {"dma_buf", false}, {"cores", "4000"}}}},
                       {"nics", {{{"name", "mlx5_0:1"}}}}};
  const auto finding = [&](const char* name) {
    for (const Json& row : isomem::tools::check_platform(inventory, root)) {
      if (row["name"] == name) return row.value("value", "") + "; " + row.value("remedy", "");
    }
    return std::string();
  };
  const std::string cpu = "sys/devices/system/cpu/";
  write(cpu + "cpu3/cpufreq/scaling_governor", "powersave");
  write(cpu + "cpu0/cpuidle/state2/name", "C6");
  write(cpu + "cpu0/cpuidle/state2/latency", "170");
  write(cpu + "cpu0/cpuidle/state2/disable", "0");
  CHECK_THAT(finding("CPU governor"), ContainsSubstring("powersave; cpupower"));
  CHECK_THAT(finding("deep idle states"), ContainsSubstring("170 us to wake from C6; cpupower"));
  CHECK_THAT(finding("GPUDirect"), ContainsSubstring("modprobe nvidia-peermem"));
  CHECK_THAT(finding("core binding"), ContainsSubstring("far from any one GPU; use isomem-run"));

  write(cpu + "cpu3/cpufreq/scaling_governor", "performance");
  write(cpu + "cpu0/cpuidle/state2/disable", "1");
  write("sys/module/nvidia_peermem/version", "580");
  for (const char* name : {"CPU governor", "deep idle states", "GPUDirect"})
    CHECK(finding(name) == "ok; ");
  fs::remove_all(root);
}
