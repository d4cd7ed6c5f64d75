#include "host/settings.h"

#include <fstream>

#include "support/catch.h"

using namespace isomem::host;
using namespace std::chrono_literals;

namespace {

Settings with(const char* name, const char* value) {
  const std::unique_ptr<const char, decltype([](const char* set) { unsetenv(set); })> restore(name);
  setenv(name, value, 1);
  Settings settings = Settings::defaults();
  settings.read_environment();
  return settings;
}

}  // namespace

TEST_CASE("sizes are read as people type them") {
  const char* const typed = GENERATE("2G", "2g", "2GiB", "2 GB", " 2G\r", "\"2G\"", "2048m",
                                     "2147483648", "0.001953125T");
  CHECK(with("NVSHMEM_MAX_MEMORY_PER_GPU", typed).heap_limit == size_t{2} << 30);
}

TEST_CASE("an unclear size names its variable") {
  const char* const typed = GENERATE("G", "1,5G", "2X", "2G5", "-1", "0", "1e30", "nan", "0x10");
  CHECK_THROWS_WITH(with("NVSHMEM_CUMEM_GRANULARITY", typed),
                    ContainsSubstring("NVSHMEM_CUMEM_GRANULARITY"));
}

TEST_CASE("switches, choices and times are read as people type them") {
  for (const char* yes : {"1", "true", "Yes", "ON"})
    CHECK(with("NVSHMEM_VERSION", yes).print_version);
  for (const char* no : {"0", "False", " no", "OFF", ""})
    CHECK_FALSE(with("NVSHMEM_VERSION", no).print_version);
  CHECK(with("ISOMEM_BACKEND", "CPU\r\n").backend == BackendKind::cpu);
  CHECK_THROWS_WITH(with("ISOMEM_BACKEND", "gpu"), ContainsSubstring("one of cuda, cpu"));
  for (const char* time : {"90", "90 s", "1.5min", "90000MS"})
    CHECK(with("ISOMEM_INIT_TIMEOUT", time).init_timeout == 90s);
  CHECK_THROWS(with("ISOMEM_INIT_TIMEOUT", "soon"));
}

TEST_CASE("one setting forces an algorithm, a number of blocks, or both") {
  const Forced both = with("ISOMEM_COLLECTIVES", "Direct, 8").forced;
  CHECK(both.algorithm == isomem::core::Algorithm::direct);
  CHECK(both.blocks == 8);
  CHECK(with("ISOMEM_COLLECTIVES", "4").forced.algorithm == isomem::core::Algorithm::automatic);
  CHECK_THROWS_WITH(with("ISOMEM_COLLECTIVES", "ring"), ContainsSubstring("one of auto, packets"));
  CHECK_THROWS_WITH(with("ISOMEM_COLLECTIVES", "33"), ContainsSubstring("from 1 to 32 blocks"));
}

TEST_CASE("the manual has every row of the table of settings") {
  std::ifstream file(SOURCE_DIR "/docs/settings.md");
  const std::string manual(std::istreambuf_iterator<char>(file), {});
  for (const Setting& setting : all_settings()) {
    CHECK_THAT(manual, ContainsSubstring(std::string("| `") + setting.name + "` | `" +
                                         setting.fallback + "` | " + setting.meaning + " |"));
  }
}
