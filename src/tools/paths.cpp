#include <fmt/ranges.h>

#include "common/machine.h"
#include "host/call.h"
#include "tools/report.h"

namespace isomem::tools {
namespace {

using host::Call;
using host::Device;

std::string path_to(const Device& device, const bootstrap::Nodes& nodes, int pe) {
  if (!device.reach->maps(pe)) return device.network->description();
  if (nodes.of(pe) != nodes.of(device.state.my_pe)) return "multi-node NVLink";
  if (!device.backend->device()) return "shared memory";
  if (!device.reach->shares_gpu[pe]) return "peer-to-peer";
  return device.backend->has_mps() ? "same GPU" : "same GPU, without MPS";
}

/// A put, an atomic and a get, on the word that the peer keeps for this PE.
bool works(uint64_t* word, int pe) {
  const Call call("isomem-info");
  const uint64_t sent = uint64_t{0x150} << 32 | pe;
  call.put(word, &sent, 1, sizeof(sent), pe, true);
  call.quiet();
  return call.fetch<core::Amo::add>(word, uint64_t{1}, pe) == sent && call.g(word, pe) == sent + 1;
}

/// `0-3, 8`
std::string as_ranges(const std::vector<int>& pes) {
  std::vector<std::string> ranges;
  for (auto first = pes.begin(); first != pes.end();) {
    auto last = first;
    while (last + 1 != pes.end() && last[1] == *last + 1) ++last;
    ranges.push_back(first == last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = last + 1;
  }
  return fmt::format("{}", fmt::join(ranges, ", "));
}

/// As programs do: by the PE's rank on its node.
void choose_gpu() {
  int gpus = 0;
  if (host::runtime().settings().backend == host::BackendKind::cpu ||
      cudaGetDeviceCount(&gpus) != cudaSuccess)
    return;
  cudaSetDevice(host::place_in(NVSHMEMX_TEAM_NODE).rank % gpus);
}

}  // namespace

Json test_paths() {
  host::init({});
  choose_gpu();
  const Device& device = host::runtime().set_up_device();
  bootstrap::Control& control = host::runtime().control();
  const int me = control.rank();
  auto* const words = static_cast<uint64_t*>(
      device.heap->allocate(control.everyone().size() * sizeof(uint64_t), 1));

  Json row{{"name", fmt::format("PE {}", me)},
           {"host", control.nodes().host_of(me)},
           {"cores", to_string(allowed_cores())}};
  if (const std::string gpu = device.backend->pci_address(); !gpu.empty()) {
    row["gpu"] = gpu;
    if (const auto nic = Machine().nic_for(gpu, host::runtime().settings().nics))
      row["nic"] = nic->name;
  }
  std::map<std::string, std::vector<int>> peers;
  for (const int pe : control.everyone()) {
    if (pe != me)
      peers[works(words + me, pe) ? path_to(device, control.nodes(), pe) : "failed"].push_back(pe);
  }
  for (const auto& [path, pes] : peers) row[path] = "PE " + as_ranges(pes);

  Json rows;
  for (const std::string_view text : control.share(control.everyone(), row.dump())) {
    if (me == 0) rows.push_back(Json::parse(text));
  }
  host::finalize();
  return rows;
}

}  // namespace isomem::tools
