#include "job/scenario.h"

TEST_CASE("init has two stages, is counted, and works from any thread") {
  const std::string how = GENERATE("plain", "chosen", "thread");
  const bool waits = how != "chosen";
  const Outcome job =
      scenario(2, "stages", how, waits && !testing_on_gpu() ? "NVSHMEM_BOOTSTRAP_TWO_STAGE=1" : "");
  CHECK(job.status == 0);
  CHECK(job.count("at first: status 0") == 2);
  CHECK(job.count(waits ? "after init: status 1" : "after init: status 2") == 2);
  CHECK(job.count("after malloc: status 2") == 2);
  CHECK(job.count("after the inner finalize: status 2") == 2);
  CHECK(job.count("PE 0 of 2 got 1") == 2);
  CHECK(job.count("at last: status 1") == 2);
}

TEST_CASE("init and finalize repeat, and leak nothing") {
  const Outcome job = scenario(3, "cycles", "200");
  CHECK(job.count("growth: 0 descriptors, 0 threads, 0 mappings, 0 bytes on the GPU") == 3);
  CHECK(job.count("private mappings are flat") == 3);
  CHECK(job.count("PE 0 of 3 got 2") == 200);
}

TEST_CASE("eight host threads call at once", "[threads]") {
  const Outcome job = scenario(2, "threads", "", GENERATE("", "NVSHMEM_DISABLE_P2P=1"));
  CHECK(job.count("0 results are wrong") == 2);
  CHECK(job.count("Sanitizer") == 0);
  CHECK(job.status == 0);
}

TEST_CASE("four PEs start again as two jobs of two") {
  const Outcome job = scenario(4, "regroup");
  CHECK(job.status == 0);
  CHECK(job.count("PE 0 of 2 got 1") == 2);
  CHECK(job.count("PE 1 of 2 got 0") == 2);
}

TEST_CASE("a nested init for another job is an error") {
  const Outcome job = scenario(4, "regroup", "nested");
  CHECK(job.status == 1);
  CHECK_THAT(job.output, ContainsSubstring("of a running job of 4 and cannot join another"));
}

TEST_CASE("a program started alone is a job of one, but not if it has lost its launcher", "[cpu]") {
  CHECK(shell("ISOMEM_BACKEND=cpu scenario stages").count("PE 0 of 1 got 0") == 2);
  const Outcome lost = shell("PMI_SIZE=4 PMI_FD=99 ISOMEM_BACKEND=cpu scenario stages");
  CHECK(lost.status == 1);
  CHECK_THAT(lost.output, ContainsSubstring("PMI_SIZE is 4, but this process has no connection"));
}

TEST_CASE("256 PEs start, exchange data and finalize", "[cpu]") {
  const Outcome job = scenario(256, "place");
  CHECK(job.status == 0);
  CHECK(job.count("of 256 got") == 256);
  CHECK(job.count("PE 0 of 256 got 255\n") == 1);
}

TEST_CASE("a misspelt setting is named once, with the nearest, and NVSHMEM's others are harmless") {
  const Outcome job = scenario(2, "place", "", "ISOMEM_INIT_TIMOUT=5 NVSHMEM_MAX_TEAMS=many");
  CHECK(job.status == 0);
  CHECK(job.count("isomem:") == 1);
  CHECK(
      job.count(
          "ISOMEM_INIT_TIMOUT is no setting, and is ignored; the nearest is ISOMEM_INIT_TIMEOUT") ==
      1);
}

TEST_CASE("when a stage of init fails on one PE, every PE reports that cause",
          "[cpu][address space]") {
  const auto [stage, cause] =
      GENERATE(Pair{"setting", "on PE 1: NVSHMEM_CUMEM_GRANULARITY is \"lots\""},
               Pair{"layout", "has kernels of layout version 999, but this library's is "},
               Pair{"gpu", "use isomem-run --cpu"}, Pair{"addresses", "on PE 1: cannot map"},
               Pair{"memory", "on PE 1: cannot grow the heap's file"});
  const Outcome job = scenario(3, "init_fails", stage);
  CHECK(job.count(cause) == 3);
  CHECK(job.count("init failed, status 0") == 3);
}

TEST_CASE("every PE hears that one has named a GPU that is not there", "[gpu]") {
  CHECK(scenario(2, "init_fails", "number").count("cuda_device_id is 99") == 2);
}

TEST_CASE("a PE that never calls init is named", "[cpu]") {
  CHECK(scenario(3, "init_fails", "absent", "ISOMEM_INIT_TIMEOUT=1s")
            .count("PE 1 did not call init within 1 s") == 2);
}

TEST_CASE("main may return without finalize while traffic is in flight") {
  const Outcome job = scenario(3, "no_finalize");
  CHECK(job.status == 0);
  CHECK(job.output.empty());
  CHECK(scenario(3, "stages").status == 0);  // It has not harmed an MPS server.
}

TEST_CASE("when growth fails on one PE all get null, and a smaller request works") {
  const Outcome job = scenario(3, "growth_fails");
  CHECK(job.status == 0);
  CHECK(job.count("large: null") == 3);
  CHECK(job.count("small: memory") == 3);
  CHECK(job.count("returning null for 104857600 bytes") == 1);
  CHECK(job.count("on PE 1: the lesser of its memory and NVSHMEM_MAX_MEMORY_PER_GPU is 73400320") ==
        1);
}

TEST_CASE("address space for 72 PEs takes no memory", "[cpu][address space]") {
  CHECK(scenario(72, "footprint").count("small") == 72);
}

TEST_CASE("no kernel of the library is loaded behind a waiting one", "[gpu]") {
  CHECK(scenario(2, "first_use").count("no error") == 2);
}

TEST_CASE("multicast follows the heap as it grows, unless sums must be in rank order", "[cpu]") {
  CHECK(scenario(3, "multicast", "", "ISOMEM_COLLECTIVES=multicast").count("by the switch") == 6);
  CHECK(scenario(3, "multicast", "", "ISOMEM_COLLECTIVES=multicast ISOMEM_RANK_ORDER=1")
            .count("in rank order") == 6);
}

TEST_CASE("when multicast fails on one PE, all fall back with one warning",
          "[cpu][address space]") {
  const Outcome job = scenario(3, "multicast", "fails",
                               "ISOMEM_COLLECTIVES=multicast NVSHMEM_MAX_MEMORY_PER_GPU=1G");
  CHECK(job.count("going on without multicast, which failed on PE 1") == 1);
  CHECK(job.count("in rank order") == 6);
  CHECK(job.status == 0);
}
