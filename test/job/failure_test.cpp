#include "job/scenario.h"

TEST_CASE("mismatched collective calls name the PEs and values") {
  const auto [kind, cause] =
      GENERATE(Pair{"size", "200 on PE 1"}, Pair{"free", "the heap offset is"},
               Pair{"call", "PE 1 is in nvshmem_barrier_all"},
               Pair{"exit", "PE 1 has exited without nvshmem_finalize"},
               Pair{"stream", " waits for PE 1, which has called nvshmem_finalize"});
  const Outcome job = scenario(3, "mismatch", kind);
  CHECK(job.count(cause) >= 3);
  CHECK(job.status == 1);
  CHECK(job.count("went on") == 0);
}

TEST_CASE("a bad host call names the PE, the call, the cause and the remedy") {
  const auto [kind, cause] = GENERATE(
      Pair{"pe", "nvshmem_int_p: there is no PE 7; give one from 0 to 1"},
      Pair{"address", ") is not symmetric; give this PE's own address"},
      Pair{"peer address", "nvshmem_int_g: source (0x"},
      Pair{"length", "run past the end of its allocation"},
      Pair{"count", "check for a negative count"}, Pair{"null", "nvshmem_int_put: source is null"},
      Pair{"stride", "nvshmem_int_iput: a stride is 0"},
      Pair{"misaligned", "is misaligned; give a multiple of 8"},
      Pair{"compare", "nvshmem_int_test: 17 is no comparison"},
      Pair{"signal", "3 is no signal operation"},
      Pair{"alignment", "nvshmem_align: the alignment is 48"});
  const Outcome job = scenario(2, "bad_call", kind);
  CHECK(job.count(cause) == 2);
  CHECK(job.status == 1);
  CHECK(job.count("isomem: PE 1: nvshmem") == 1);
  CHECK(job.count("isomem: PE 0: ending because PE 1 failed") == 1);
  CHECK(job.count("earlier output") == 1);
}

TEST_CASE("a double free and a call before init are errors") {
  CHECK(scenario(2, "bad_call", "double free").count("is not a live allocation") == 2);
  CHECK(scenario(2, "bad_call", "before init").count("nvshmem_barrier_all: no job is running") ==
        2);
}

TEST_CASE("when a PE is killed, the others say so and end", "[cpu]") {
  const Outcome job = scenario(12, "one_goes", "killed");
  CHECK(job.count("ending because PE 11 died (pending: nvshmem_") == 11);
  CHECK(job.status == 128 + SIGKILL);
  CHECK(job.count("the wait returned") == 0);
}

// Not under isomem-run, which would kill the child. Its input ends only after PE 0 has.
TEST_CASE("a forked child does not hide its PE's death", "[cpu]") {
  const auto [kind, result] =
      GENERATE(Pair{"end", "ending because PE 1 died"}, Pair{"outlive", "PE 0 of 1 got 0"});
  const Outcome job = shell(fmt::format(
      R"sh(export ISOMEM_BACKEND=cpu WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=29500 TORCHELASTIC_RUN_ID=$$
      {{ RANK=0 timeout 20 scenario leave_a_child {0} >&2; true; }} | RANK=1 scenario leave_a_child {0})sh",
      kind));
  CAPTURE(job.output);
  CHECK(job.count(result) == 1);
}

TEST_CASE("a PE that fails gives one that is late some time to hear of it", "[cpu]") {
  const Outcome job = shell(scenario_command(3, "fail_unheard", "") + GENERATE(" exit", " error") +
                            R"(; date +"the job is over at %s.%3N")");
  CAPTURE(job.output);
  CHECK(job.count("ending because PE 0 ") == 2);
  CHECK(seconds_after_fault(job) >= 0.29);
}

TEST_CASE("when a PE fails, the others end before their waits return, and lose no output") {
  const Outcome job = scenario(3, "one_goes", "fails");
  CHECK(job.count("ending because PE 2 exited with status 3") == 2);
  CHECK(job.status == 3);
  CHECK(job.count("buffered output") == 3);
  CHECK(job.count("the wait returned") == 0);
}

TEST_CASE("a wait that outlasts a PE says so, and goes on") {
  const Outcome job = scenario(2, "late_signal");
  CHECK(job.count("to be != 0, and it is 0; PE 1 has called nvshmem_finalize, and if it was to "
                  "write there") == 1);
  CHECK(job.count("the wait returned") == 1);
  CHECK(job.status == 0);
}

TEST_CASE("waits that a second thread may yet end outlast a PE that has exited") {
  const Outcome job = scenario(3, "late_signal", "returns");
  CHECK(job.count("the wait returned") == 2);
  CHECK(job.status == 0);
}

TEST_CASE("a wait that no PE is left to end does end the job") {
  const Outcome job = scenario(3, "one_goes", "returns", GENERATE("", "NVSHMEM_DISABLE_P2P=1"));
  CHECK(
      job.count(
          "to be != 0, and it is 0; PE 2 has exited without nvshmem_finalize, and no PE is left") >=
      2);
  CHECK(job.status == 1);
  CHECK(job.count("the wait returned") == 0);
}

/// Each survivor gives the cause, or repeats it beside its own pending call.
static void check_end_for_leaver(const std::string& kind, const std::string& cause,
                                 const std::string& settings = "") {
  const Outcome job = shell(scenario_command(3, "needs_a_leaver " + kind, settings) +
                            R"(; echo "status $?"; date +"the job is over at %s.%3N")");
  CAPTURE(kind, settings, job.output);
  CHECK(job.count(cause) == 3);
  CHECK(job.count("\nstatus 1\n") == 1);
  CHECK(job.count("the wait returned") == 0);
  if (is_timed()) CHECK(seconds_after_fault(job) < 2);
}

TEST_CASE(
    "a PE that has exited ends a host barrier that lacks another too, and copy engines' waits",
    "[leaver]") {
  check_end_for_leaver("hosts", "PE 2 has exited without nvshmem_finalize");
  check_end_for_leaver("engines", "by copy engines waits for PE 2, which has exited");
}

TEST_CASE("a kernel that waits for a PE that has exited ends the job from cudaDeviceSynchronize",
          "[gpu][leaver]") {
  const std::string network = GENERATE("", "NVSHMEM_DISABLE_P2P=1");
  check_end_for_leaver("variable", "PE 2 has exited without nvshmem_finalize, and no PE", network);
  check_end_for_leaver("barrier", " waits for PE 2, which has exited", network);
  check_end_for_leaver("reduce", " waits for PE 2, which has exited", network);
}

TEST_CASE("a kernel that waits for its own host outlasts a PE that has exited", "[gpu][leaver]") {
  const Outcome job = scenario(2, "own_signal");
  CHECK(job.count("if it was to write there") == 1);
  CHECK(job.count("cut short") == 0);
  CHECK(job.count("the wait returned") == 1);
  CHECK(job.status == 0);
}

TEST_CASE("a kernel that waits on a killed PE is named, and ends", "[gpu]") {
  const Outcome job = scenario(3, "one_goes", "killed");
  CHECK(job.count("ending because PE 2 died (pending: wait_until in block") == 2);
  CHECK(job.status == 128 + SIGKILL);
  CHECK(job.count("the wait returned") == 0);
}

TEST_CASE("a static destructor that frees does not hang a failing PE") {
  CHECK(scenario(2, "one_goes", "fails with an owner").status == 3);
}

TEST_CASE("global exit from the host ends every PE with its status") {
  const Outcome job = scenario(3, "one_goes", "host exit");
  CHECK(job.count("PE 2 called nvshmem_global_exit(5)") == 2);
  CHECK(job.status == 5);
  CHECK(job.count("buffered output") == 3);

  const Outcome clean = scenario(3, "one_goes", "clean exit");
  CHECK(clean.output == "buffered output\nbuffered output\nbuffered output\n");
  CHECK(clean.status == 0);
}

TEST_CASE("global exit from a kernel ends every PE with its status", "[gpu]") {
  const Outcome job = scenario(3, "one_goes", "kernel exit");
  CHECK(job.count("PE 2 called nvshmem_global_exit(5)") == 2);
  CHECK(job.status == 5);
  CHECK(job.count("a kernel's last words") == 1);
  CHECK(job.count("the wait returned") == 0);
}

TEST_CASE("under MPS, SIGTERM lets a PE's kernels end first", "[gpu]") {
  const Outcome job = scenario(3, "one_goes", "terminated");
  CHECK(job.count("ending because PE 2 failed: got signal 15") == 2);
  CHECK(job.status == 128 + SIGTERM);
  CHECK(scenario(3, "stages").status == 0);
}

TEST_CASE("a collective with a bad argument says so and returns an error, and the job goes on") {
  const auto [kind, cause] =
      GENERATE(Pair{"team", "nvshmem_int_sum_reduce: this PE has no team 17"},
               Pair{"root", "the root is 2; give a rank in the team, from 0 to 1"},
               Pair{"overlap", "dest and source overlap"},
               Pair{"split", "gave start 1, stride 1 and size 2"},
               Pair{"groups", "but PE 0 of that group gave others"});
  const Outcome job = scenario(2, "bad_collective", kind);
  CHECK(job.count(cause) == 2);
  CHECK(job.count("refused") == 2);
  CHECK(job.status == 0);
}

TEST_CASE("a kernel's bad collective is reported by the host", "[gpu]") {
  CHECK(scenario(2, "bad_collective", "kernel")
            .count("a kernel's broadcast did nothing, because its root is 9") == 2);
}

TEST_CASE("unequal counts, and destroying the world, end the job") {
  CHECK(scenario(2, "bad_collective", "count").count("the count is") == 2);
  CHECK(scenario(2, "bad_collective", "predefined").count("team 0 is predefined") == 2);
}
