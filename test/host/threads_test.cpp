#include "host/threads.h"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "support/catch.h"

using isomem::host::is_running_in;

// The C++ library starts a thread, and so is among its callers. It stands in for CUDA's driver.
TEST_CASE("a running thread shows whose call it is in, and a sleeping one is left to sleep") {
  std::atomic<pid_t> id = 0;
  std::atomic<bool> spins = true;
  std::atomic<int> sleep_result = 1;
  const std::jthread thread([&] {
    for (id = gettid(); spins;) continue;
    sleep_result = usleep(500000);
  });
  while (id == 0) std::this_thread::yield();
  bool is_found = false;  // On a busy machine it may not answer in time.
  for (int tries = 0; tries < 100 && !is_found; ++tries) is_found = is_running_in(id, "libstdc++");
  CHECK(is_found);
  CHECK_FALSE(is_running_in(id, "libcuda.so"));

  spins = false;
  const auto sleeps = [&] {
    std::string name, state;
    std::ifstream("/proc/self/task/" + std::to_string(id) + "/stat") >> name >> name >> state;
    return state != "R";
  };
  while (!sleeps()) std::this_thread::yield();
  CHECK_FALSE(is_running_in(id, "libstdc++"));
  while (sleep_result == 1) usleep(1000);
  CHECK(sleep_result == 0);
}
