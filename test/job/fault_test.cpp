#include <sstream>

#include "job/fault_plan.h"
#include "job/scenario.h"

namespace {

/// Whether a line that starts with `start` goes on to name `pe`, alone or in a list.
bool names(const Outcome& job, const std::string& start, int pe) {
  std::istringstream lines(job.output);
  for (std::string line; std::getline(lines, line);) {
    const auto has = [&](const char* before) {
      return line.find(fmt::format("{}{}", before, pe), start.size()) != std::string::npos;
    };
    if (line.starts_with(start) && (has("PE ") || has(", "))) return true;
  }
  return false;
}

/// Runs the scenarios at once, since they mostly wait. Each line starts with its scenario's
/// argument.
Outcome side_by_side(const std::string& name, const std::string& arguments,
                     const std::string& settings) {
  Outcome outcome = shell(fmt::format(
      R"sh(for kind in {}; do {{ {} "$kind"; echo "status $?"; }} 2>&1 | sed "s/^/$kind: /" & done; wait)sh",
      arguments, scenario_command(3, name, settings)));
  UNSCOPED_INFO(outcome.output);
  return outcome;
}

const std::string in_kernel = " in block 0 of a kernel";

}  // namespace

// scripts/soak runs many more. FAULT_SEED=n FAULT_RUNS=1 repeats one.
TEST_CASE("a random fault leaves no hang, no wrong result, and no process or file",
          "[cpu][faults]") {
  const unsigned first = number_in("FAULT_SEED", 1);
  const unsigned seed = first + GENERATE(range(0U, number_in("FAULT_RUNS", 12)));
  const FaultPlan plan(seed);
  const Outcome job = shell(fmt::format(
      R"sh(export TMPDIR=$(mktemp -d); shared=$(ls /dev/shm)
      NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME=lo NVSHMEM_REMOTE_TRANSPORT={} ISOMEM_STAGED={:d} ISOMEM_TIMEOUT={} \
        isomem-run -n {} --cpu {} faulty {} "$TMPDIR"; status=$?; date +"the job is over at %s.%3N"
      pgrep -f "$TMPDIR" || ! rmdir "$TMPDIR" || [ "$shared" != "$(ls /dev/shm)" ] && echo LEFT; exit $status)sh",
      plan.transport, plan.staged, plan.fault == Fault::stop ? "2s" : "never", plan.pes,
      plan.outlives ? "--spare" : "", seed));
  CAPTURE(seed, plan.pes, plan.victim, plan.point, plan.fault, plan.outlives, plan.island,
          plan.transport, job.output);
  CHECK(job.status != 124);
  if (job.count("Assertion `(req->send.wireup.type == UCP_WIREUP_MSG_EP_REMOVED)") != 0) {
    CHECK(job.count("WRONG") + job.count("LEFT") == 0);
    fmt::print("Skipped the survivors of seed {}: UCX 1.13 aborted one while it connected.\n",
               seed);
    return;
  }
  CHECK(job.count("WRONG") + job.count("LEFT") + job.count("was killed by signal") ==
        job.count("signal 9 "));

  int done = 0;
  for (int pe = 0; pe < plan.pes; ++pe) {
    const bool is_done = job.count(fmt::format("PE {} is done", pe)) == 1;
    done += is_done ? 1 : 0;
    if (pe == plan.victim) continue;
    CAPTURE(pe);
    if (plan.outlives) {
      CHECK(is_done);
      CHECK(job.count(fmt::format("PE {} lost PE {}", pe, plan.victim)) ==
            (plan.point == FaultPlan::in_finalize ? 0 : 1));
    } else if (!is_done) {
      // On a slow machine the timeout may come first, or end a PE that waits for a stopped one's
      // neighbour.
      CHECK(job.count(fmt::format("isomem: PE {}: ", pe)) >= 1);
      if (plan.fault == Fault::stop) CHECK(job.count("was killed") == 0);
      if (plan.fault != Fault::stop)
        CHECK(names(job, fmt::format("isomem: PE {}: ", pe), plan.victim));
    }
  }
  if (done < plan.pes && !plan.outlives) CHECK(job.status != 0);
  // A stopped PE is first found by ISOMEM_TIMEOUT.
  if (is_timed() && !plan.outlives && done < plan.pes - 1 && job.count("the fault comes") != 0) {
    static double worst = 0;
    const double seconds = seconds_after_fault(job) - (plan.fault == Fault::stop ? 2 : 0);
    CHECK(seconds < 2);
    if (seconds > worst)
      fmt::print("the slowest end so far: {:.2f} s, by seed {}\n", worst = seconds, seed);
  }
}

TEST_CASE("a stall says who waits for what, and ISOMEM_TIMEOUT ends it") {
  const Outcome jobs = side_by_side("stall", "variable any barrier stream engines busy",
                                    testing_on_gpu() ? "ISOMEM_TIMEOUT=8s" : "ISOMEM_TIMEOUT=3s");
  const auto has = [&](const std::string& kind, const std::string& subject,
                       const std::string& rest) {
    CAPTURE(kind, jobs.output);
    CHECK(jobs.count(subject + " has waited ") >= 1);
    CHECK(jobs.count(rest) >= 1);
    CHECK(jobs.count(kind + ": status 1\n") == 1);
  };
  const bool gpu = testing_on_gpu();
  has("variable", gpu ? "wait_until in block 2 of a kernel" : "nvshmem_int_wait_until",
      "for offset 8 of the allocation of 40 bytes at 0x");
  CHECK(jobs.count(" to be <= -7, and it is 5") >= 1);
  has("any", "nvshmem_uint64_wait_until_any", " to be == 18446744073709551615, and it is 0");
  has("barrier", "nvshmem_barrier_all", "for the other PEs; not arrived: PE 1, 2 is in no call;");
  has("stream", gpu ? "the reduce" + in_kernel : "nvshmemx_int_sum_reduce_on_stream",
      "for team 0; not arrived: PE 2 is in no call");
  has("engines", "a collective by copy engines", "for team 0; not arrived: PE 1 is in no call");
  CHECK(jobs.count("busy: ") == 1);
  CHECK(jobs.count("busy: status 0") == 1);
  CHECK(jobs.count("the wait returned") == 0);
}

TEST_CASE("a stall is reported at doubling intervals, and the wait goes on") {
  const Outcome job = scenario(2, "stall", "ends", "ISOMEM_STALL_REPORT=500ms");
  CHECK(job.count("PE 0: nvshmem_int_wait_until has waited ") >= 2);
  CHECK(job.count("PE 0: nvshmem_int_wait_until has waited ") <= std::log2(job.seconds / 0.25));
  CHECK(job.count("the wait returned") == 1);
  CHECK(job.status == 0);
}

TEST_CASE("by default, the first report comes after 30 s", "[.][cpu][slow]") {
  const Outcome job = scenario(2, "stall", "long");
  CHECK(job.count("nvshmem_int_wait_until has waited") == 1);
  CHECK(job.count("nvshmem_int_wait_until has waited 30 s") == 1);
  CHECK(job.status == 0);
}

TEST_CASE("a stall is reported while kernels hold every SM", "[gpu]") {
  const Outcome job = scenario(1, "stall", "full", "ISOMEM_STALL_REPORT=500ms ISOMEM_TIMEOUT=3s");
  CHECK(job.count("of a kernel has waited ") >= 3);
  CHECK(job.count("ISOMEM_TIMEOUT ends the job") == 1);
  CHECK(job.status == 1);
}

TEST_CASE("across the network, a stall names a member that is late, and one that is stopped",
          "[cpu]") {
  const Outcome jobs =
      side_by_side("stall", "stream stopped", "NVSHMEM_DISABLE_P2P=1 ISOMEM_TIMEOUT=3s");
  CAPTURE(jobs.output);
  CHECK(jobs.count("for team 0; not arrived: PE 2 is in no call; the host is in "
                   "nvshmemx_int_sum_reduce_on_stream") >= 1);
  CHECK(jobs.count("for the network; PE 1 does not answer; the host is in nvshmem_int_g") >= 1);
  CHECK(jobs.count(": status 1\n") == 2);
}

TEST_CASE("survivors' waits return, and they keep their heaps and form a smaller job, twice") {
  const std::string network = GENERATE("", "NVSHMEM_DISABLE_P2P=1");
  const Outcome job = shell(scenario_command(4, "outlive", network, "--spare"));
  CAPTURE(network, job.output);
  CHECK(job.count("PE 0 died; 3 of 4 PEs go on") == 1);
  CHECK(job.count("status 0, then 1; numbers -1 0 1 2; the old heap is kept\n") == 3);
  CHECK(job.count("PE 1 died; 2 of 3 PEs go on") == 1);
  CHECK(job.count("status 0, then 1; numbers 0 -1 1; the old heap is kept\n") == 2);
  CHECK(job.count("PE 0 of 2 got 1") == 1);
  CHECK(job.status == 0);
}

TEST_CASE("a job that outlives PEs still ends for a wrong call, such as a shrink with no loss") {
  const Outcome job = shell(scenario_command(3, "outlive", "", "--spare") + " early");
  CAPTURE(job.output);
  CHECK(job.count("isomem_shrink: the job has lost no PE") == 3);
  CHECK(job.status == 1);
}

TEST_CASE("the recovery example reaches the same answer with fewer PEs") {
  const int victim = GENERATE(0, 3);
  const Outcome job = shell(fmt::format("isomem-run -n 4 --spare {} recovery {}",
                                        testing_on_gpu() ? "" : "--cpu", victim));
  CAPTURE(job.output);
  CHECK(job.count(fmt::format("PE {} is lost; replaying from step 500", victim)) == 1);
  CHECK(job.count("of 3 has the right answer") == 3);
  CHECK(job.status == 0);
}
