#include "job/scenario.h"

namespace {

const std::string apart = "NVSHMEM_DISABLE_P2P=1 ";
const std::string unruly =
    apart + "NVSHMEM_REMOTE_TRANSPORT=unruly UNRULY_WRAPS=$TEST_BIN/../lib/isomem/ucx.so ";

}  // namespace

TEST_CASE("32 PEs exchange data over UCX", "[cpu]") {
  const Outcome job =
      scenario(32, "everyone_to_everyone", "", apart + "NVSHMEM_REMOTE_TRANSPORT=ucx");
  CHECK(job.count("0 wrong\n") == 32);
  CHECK(job.output.size() == 32 * std::string("0 wrong\n").size());
}

TEST_CASE("a completion's error ends the job, with the peer and the status") {
  const Outcome job = scenario(2, "keep_counting", "", unruly + "UNRULY_FAIL_AFTER=9");
  CHECK(job.count("the network failed on the way to PE") == 2);
  CHECK(job.count("injected failure") == 2);
  CHECK(job.count("the count is") == 0);
  CHECK(job.status == 1);
}

TEST_CASE("an error ends the job also when its PE is waiting in finalize") {
  const Outcome job = scenario(2, "ask_a_leaver", "", unruly);
  CHECK(job.count("PE 1 failed: the network failed on the way to PE 0") == 1);
  CHECK(job.status == 1);
}

TEST_CASE("in a job that outlives PEs, an error waits for news of a loss", "[cpu]") {
  const Outcome loss = shell(scenario_command(2, "transport_knows_first dies", unruly, "--spare"));
  CAPTURE(loss.output);
  CHECK(loss.count("PE 0 of 1 got 0") == 1);
  CHECK(loss.status == 0);

  const Outcome job =
      scenario(2, "transport_knows_first", "", unruly + "ISOMEM_LINK_TIMEOUT=500ms");
  CHECK(job.count("the job ends in 3 s unless a PE turns out to be lost") == 1);
  CHECK(job.count("PE 0 failed: the network failed on the way to PE 1") == 1);
  CHECK(job.count("held up") == 0);
  CHECK(job.status == 1);
}

TEST_CASE("a proxy that is held up is reported, and the job goes on") {
  const Outcome job = scenario(2, "place", "", unruly + "ISOMEM_STAGED=1 UNRULY_HOLD_AT=1");
  CHECK(job.count("proxy has been held up in one call") == 2);
  CHECK(job.status == 0);
}

TEST_CASE("a transport that cannot be used is named, with the cause", "[cpu]") {
  const auto [setting, cause] = GENERATE(
      Pair{"NVSHMEM_REMOTE_TRANSPORT=None", "NVSHMEM_REMOTE_TRANSPORT is none; unset it"},
      Pair{"NVSHMEM_REMOTE_TRANSPORT=carrier", "carrier.so: cannot open shared object file"},
      Pair{"NVSHMEM_LIBFABRIC_PROVIDER=pigeon", "libfabric failed on PE 0"});
  const Outcome job = scenario(2, "place", "", apart + setting);
  CHECK(job.count(cause) == 2);
  CHECK(job.count("PE 1 on ") == 2);
}

TEST_CASE("a death or a failure is named across the network too", "[cpu]") {
  const std::string transport = apart + "NVSHMEM_REMOTE_TRANSPORT=" + GENERATE("ucx", "libfabric");
  CHECK(scenario(3, "one_goes", "killed", transport).count("ending because PE 2 died") == 2);
  CHECK(scenario(3, "one_goes", "fails", transport).count("PE 2 exited with status 3") == 3);
}

TEST_CASE("a kernel's collective across islands refuses a source that the proxy cannot copy",
          "[gpu]") {
  const Outcome job = scenario(2, "private_source", GENERATE("shared", "cudaMalloc"), apart);
  CHECK(job.count("has its source in shared, stack or cudaMalloc memory") >= 2);
  CHECK(job.status == 1);
}

TEST_CASE("a job with a network leaves quietly, with or without finalize") {
  const std::string transport = apart + "NVSHMEM_REMOTE_TRANSPORT=" + GENERATE("ucx", "libfabric");
  const Outcome job = scenario(3, "no_finalize", "", transport);
  CHECK(job.status == 0);
  CHECK(job.count("\n") == job.count("staged through host memory\n"));
  CHECK(
      scenario(2, "cycles", "6", transport).count("growth: 0 descriptors, 0 threads, 0 mappings") ==
      2);
}

TEST_CASE("a job that needs no proxy has none, and an idle one sleeps", "[cpu]") {
  CHECK(scenario(2, "idle").count("2 helpers, not napping") == 2);
  CHECK(scenario(2, "idle", "", apart).count("helpers, napping") == 2);
}
