// The topologies describe two-socket servers with 8 GPUs, 8 NICs and 16 cores of two threads. They
// are written after such servers' layouts, not captured from one.
#include <fmt/format.h>

#include "common/machine.h"
#include "support/catch.h"

using namespace isomem;
using Texts = std::vector<std::string>;

namespace {

/// Two GPUs and two NICs on each PCIe switch. Socket 0 has cores 0 to 7.
Machine two_per_switch() { return Machine(SOURCE_DIR "/test/host/topologies/two-per-switch.xml"); }
/// Socket 0 has the even cores, and the last NIC is down.
Machine one_per_switch() { return Machine(SOURCE_DIR "/test/host/topologies/one-per-switch.xml"); }

std::string gpu(int number) { return fmt::format("0000:{:02X}:00.0", 16 * number + 17); }

Texts cores_for(const Machine& machine, const std::vector<int>& gpus, uint32_t mask = ~0U) {
  cpu_set_t allowed{};
  for (int core = 0; core < 32; ++core) {
    if ((mask >> core & 1) != 0) CPU_SET(core, &allowed);
  }
  Texts addresses;
  for (const int number : gpus) addresses.push_back(number < 0 ? "" : gpu(number));
  Texts shares;
  for (const cpu_set_t& share : machine.share_cores(addresses, allowed))
    shares.push_back(to_string(share));
  return shares;
}

/// The number of the NIC that each GPU's own job takes.
std::string nics_of(const Machine& machine, const Texts& wanted = {}) {
  std::string numbers;
  for (int number = 0; number < 8; ++number)
    numbers += machine.nic_for(gpu(number), NameFilter(wanted))->name[5];
  return numbers;
}

}  // namespace

TEST_CASE("PEs share out whole cores of their GPU's socket") {
  CHECK(cores_for(two_per_switch(), {0, 1, 2, 3, 4, 5, 6, 7}) ==
        Texts{"0-1,16-17", "2-3,18-19", "4-5,20-21", "6-7,22-23", "8-9,24-25", "10-11,26-27",
              "12-13,28-29", "14-15,30-31"});
  CHECK(cores_for(two_per_switch(), {7, 0, 5, 6}) ==
        Texts{"8-9,24-25", "0-7,16-23", "10-12,26-28", "13-15,29-31"});
  CHECK(cores_for(one_per_switch(), {4, 5}) ==
        Texts{"1,3,5,7,17,19,21,23", "9,11,13,15,25,27,29,31"});
  CHECK(cores_for(two_per_switch(), {-1, -1}) == Texts{"0-7,16-23", "8-15,24-31"});
}

TEST_CASE("an outer binding is kept, even if it is far from the GPU or has too few cores") {
  CHECK(cores_for(two_per_switch(), {0, 4}, 0x0f0f) == Texts{"0-3", "8-11"});
  CHECK(cores_for(two_per_switch(), {0, 4}, 0x000f) == Texts{"0-1", "2-3"});
  CHECK(cores_for(two_per_switch(), {0, 1, 2}, 0x0003) == Texts(3, "0-1"));
}

TEST_CASE("eight separate jobs take eight NICs") { CHECK(nics_of(two_per_switch()) == "01234567"); }

TEST_CASE("a GPU whose NIC is down or unwanted takes one of its socket") {
  CHECK(nics_of(one_per_switch()) == "01234564");
  CHECK(nics_of(two_per_switch(), {"mlx5_0:1", "mlx5_1", "mlx5_6"}) == "01016666");
  CHECK(nics_of(two_per_switch(), {"^mlx5_2"}) == "01334567");
  CHECK_THROWS_WITH(nics_of(one_per_switch(), {"mlx5_7"}),
                    ContainsSubstring("name one of mlx5_0:1, mlx5_1:1"));
}
