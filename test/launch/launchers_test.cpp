#include "launch/launch.h"

namespace {

const std::string pmi2 = "srun --mpi=pmi2 -N1 -n4 ";
const std::string pmix = "srun --mpi=pmix -N1 -n4 ";
const std::string hydra = "mpiexec.hydra -n 4 ";
const std::string open_mpi = "mpirun.openmpi -n 4 ";
const std::string torchrun = "torchrun --nproc_per_node 4 " + torchrun_options;

}  // namespace

TEST_CASE("plain init finds each launcher, and can be repeated") {
  const std::string launcher = GENERATE(pmi2, pmix, hydra, open_mpi, torchrun);
  if (launcher == torchrun && !has_torchrun()) return;
  const Outcome job = launch(launcher + "scenario place twice");
  CHECK(exchanged(job, 4, 2));
  CHECK(job.count("isomem") == 0);
}

TEST_CASE("an MPI program starts from its world or by plain init, before or after MPI_Init") {
  const std::string program = GENERATE(hydra + "with-mpich ", open_mpi + "with-ompi ");
  CHECK(exchanged(launch(program + GENERATE("world", "plain", "first")), 4));
}

TEST_CASE("halves of an MPI job are jobs of their own, and a nested init must mean the same") {
  const std::string program = GENERATE(hydra + "with-mpich ", open_mpi + "with-ompi ");
  CHECK(exchanged(launch(program + "halves"), 2, 2));
  CHECK(launch(program + "crossed").count("cannot join another") > 0);
}

TEST_CASE("an OpenSHMEM program starts from its job") {
  // With its memory hooks, Open MPI 4.1 crashes in any program's shmem_finalize.
  CHECK(exchanged(launch("oshrun --mca memory ^patcher -n 3 with-shmem"), 3));
}

TEST_CASE("settings choose the bootstrap, and MPI is loaded only for them") {
  const std::string launcher = GENERATE(hydra, open_mpi);
  const auto loads_mpi = [&](const std::string& settings) {
    const Outcome job =
        launch("set -o pipefail; " + settings + launcher +
               "env LD_DEBUG=files scenario place 2>&1 | grep -E 'got|init: .*/libmpi'");
    CHECK(exchanged(job, 4));
    return job.count("/libmpi") > 0;
  };
  CHECK(loads_mpi("NVSHMEM_BOOTSTRAP=MPI "));
  CHECK_FALSE(loads_mpi(launcher == hydra ? "NVSHMEM_BOOTSTRAP_PMI=PMI-2 "
                                          : "NVSHMEM_BOOTSTRAP_PMI=pmix "));
  const std::string other = launcher == hydra ? "PMIX " : "PMI-2 ";
  CHECK(launch("NVSHMEM_BOOTSTRAP_PMI=" + other + launcher + "scenario place")
            .count("which the launcher does not offer") > 0);
}

TEST_CASE("Slurm's tasks with no PMI are an error, never jobs of one") {
  const Outcome job = launch(std::string("srun -K0 -n2 ") +
                             GENERATE("scenario place", "with-mpich plain", "with-mpich world"));
  CHECK(job.status != 0);
  CHECK(job.count("got") == 0);
  CHECK(job.count("--mpi=pmi2") > 0);
  CHECK(exchanged(launch("srun -n1 scenario place"), 1));
}

TEST_CASE("the innermost launcher counts") {
  CHECK(exchanged(launch("srun --mpi=pmix -n2 isomem-run -n 3 --cpu scenario place"), 3, 2));
  // Hydra 4.0 fails if its input ends just as its job does, which srun's pipe sometimes makes it
  // do.
  CHECK(exchanged(launch("srun --mpi=pmix -n1 sh -c 'exec mpiexec.hydra -launcher fork "
                         "-hosts localhost -n 3 scenario place </dev/null'"),
                  3));
  CHECK(exchanged(
      launch("RANK=0 WORLD_SIZE=4 MASTER_ADDR=a MASTER_PORT=29500 " + pmix + "scenario place"), 4));
  CHECK(exchanged(launch("TORCHELASTIC_RUN_ID=x isomem-run -n 3 --cpu scenario place"), 3));
}

TEST_CASE("under every launcher, a PE that never calls init is named") {
  const std::string launcher = GENERATE(pmi2, pmix, hydra, open_mpi, torchrun);
  if (launcher == torchrun && !has_torchrun()) return;
  const int absent = GENERATE(0, 2);  // A launcher that kills a job may drop its last output.
  const Outcome job = launch(fmt::format(
      "rm -f log; ISOMEM_INIT_TIMEOUT=1s {} sh -c 'exec scenario place {} 2>>log' || ! cat log",
      launcher, absent));
  CHECK(job.status != 0);
  CHECK(job.count(fmt::format("PE {} did not call init within 1 s", absent)) > 0);
}

TEST_CASE("a global exit with status 0 is no failure to the launcher") {
  const Outcome job =
      launch(GENERATE(pmi2, pmix, hydra, open_mpi) + "scenario one_goes 'clean exit'");
  CHECK(job.status == 0);
  CHECK(job.count("buffered output") == 4);
}
