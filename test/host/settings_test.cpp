#include "host/settings.h"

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
    CHECK(with("ISOMEM_INIT_TIMEOUT", time).start.patience == 90s);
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

TEST_CASE("launchers are named as NVSHMEM's users name them") {
  using isomem::bootstrap::Launcher;
  for (const char* typed : {"PMI-2", "pmi2", "PMI_2 ", "PMI"})
    CHECK(with("NVSHMEM_BOOTSTRAP_PMI", typed).start.pmi == Launcher::pmi2);
  CHECK(with("NVSHMEM_BOOTSTRAP", "mpi\r").start.bootstrap == Launcher::mpi);
  CHECK(with("NVSHMEM_BOOTSTRAP_PLUGIN", "/a.b/nvshmem_bootstrap_pmix.so.3").start.plugin ==
        Launcher::pmix);
  CHECK_THROWS_WITH(with("NVSHMEM_BOOTSTRAP", "Slurm"),
                    ContainsSubstring("is \"Slurm\"; give one of pmi, mpi, shmem"));
  CHECK_THROWS_WITH(with("ISOMEM_PORT", "70000"), ContainsSubstring("from 1 to 65535"));
}

TEST_CASE("lists of devices take prefixes, whole names and exclusions") {
  const auto [typed, admitted] =
      GENERATE(table<const char*, std::string>({{"", "mlx5_1:1 mlx5_1:2 mlx5_10:1 ibP0:1 "},
                                                {"MLX5", "mlx5_1:1 mlx5_1:2 mlx5_10:1 "},
                                                {"mlx5_1", "mlx5_1:1 mlx5_1:2 "},
                                                {" mlx5_1:2 , ibp,", "mlx5_1:2 ibP0:1 "},
                                                {"^mlx5_1,ib", "mlx5_10:1 "},
                                                {"mlx5,^mlx5_10", "mlx5_1:1 mlx5_1:2 "},
                                                {"=mlx5,ibp0", "ibP0:1 "}}));
  std::string seen;
  for (const std::string name : {"mlx5_1:1", "mlx5_1:2", "mlx5_10:1", "ibP0:1"})
    seen += with("NVSHMEM_HCA_LIST", typed).nics.admits(name) ? name + " " : "";
  CHECK(seen == admitted);
}
